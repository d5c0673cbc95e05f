//! Weighs the candidates of a region against what would run without them, at whichever sizes the rules ask about.

use super::candidates::{Baseline, Candidate, Field};
use crate::estimate::{Cycles, Setting};
use crate::math::Constraint;
use crate::schedule::Guesses;
use crate::schedule::script::LARGEST_VOLUME;
use crate::versions::{self, Oracle, Problem, Range, Rule};

/// The share of all weight that goes to the typical sizes, where those are guessed and where a profile has measured them.
const GUESSED_TRUST: f64 = 0.15;
const MEASURED_TRUST: f64 = 0.8;
/// The logarithm of the mean gain that repays a version, and each of its instructions, for the time of compiling it.
const VERSION_PRICE: f64 = 0.015;
const INSTRUCTION_PRICE: f64 = 1.5e-5;
/// The price of a version where nothing gains this much at the typical sizes. Most loops of most programs are such.
const UNUSUAL_PRICE: f64 = 0.05;
const THREADED_PRICE_SHARE: f64 = 0.05;
const USUAL_GAIN: f64 = 1.15;
/// The counts of threads that a version may ask for, and one at which starting them costs the most.
const THREAD_COUNTS: [u32; 4] = [2, 4, 8, 16];
const MANY_THREADS: u32 = 64;
/// A version asks for as many threads as it needs to gain this much at the typical sizes.
const WORTHWHILE_THREAD_GAIN: f64 = 1.2;

pub struct Weighing<'a> {
    field: &'a Field<'a>,
    baseline: &'a Baseline,
    /// The versions for a narrower instruction set, which run where these do not.
    narrower: Option<(&'a Field<'a>, &'a [Rule])>,
    /// While versions with threads are weighed: the serial rules, and the threads that each candidate asks for.
    serial: &'a [Rule],
    least_threads: Vec<u32>,
    known: Known,
}

/// The points that were last asked about.
#[derive(Default)]
struct Known {
    points: Vec<Vec<i64>>,
    sizes: Vec<Guesses>,
    guards: Vec<f64>,
    rivals: Vec<Cycles>,
}

impl<'a> Weighing<'a> {
    pub fn new(field: &'a Field<'a>, baseline: &'a Baseline) -> Self {
        Self { field, baseline, narrower: None, serial: &[], least_threads: Vec::new(), known: Known::default() }
    }

    pub fn against(self, narrower: Option<(&'a Field<'a>, &'a [Rule])>) -> Self {
        Self { narrower, ..self }
    }

    pub fn serial_rules(mut self) -> Vec<Rule> {
        let typical = self.field.measured_lengths().unwrap_or_else(|| self.field.space.typical());
        self.rules(&typical, self.field.most_versions(), |_, candidate| !candidate.has_threads())
    }

    /// What the best serial candidate gains on the data that suit it least, at the typical lengths or the nearest possible ones.
    pub fn best_gain(mut self) -> Option<(f64, Vec<i64>)> {
        let field = self.field;
        let lengths = self.nearest_possible(&field.measured_lengths().unwrap_or_else(|| field.space.typical()));
        self.learn(std::slice::from_ref(&lengths));
        let rivals = field.candidates.iter().filter(|it| !it.is_futile() && !it.has_threads());
        let least = rivals.filter_map(|it| self.gains_on(it, 1).concat().into_iter().reduce(f64::min));
        Some((least.filter(|gain| gain.is_finite()).reduce(f64::max)?, lengths))
    }

    pub fn gains_usually(self) -> bool {
        self.best_gain().is_some_and(|(gain, _)| gain >= USUAL_GAIN)
    }

    /// The possible lengths nearest to the typical ones at which a rule holds.
    pub fn nearest_admitted(&self, rules: &[Rule], typical: &[i64]) -> Option<Vec<i64>> {
        let is_admitted = |lengths: &[i64]| versions::chosen(rules, lengths).is_some();
        if is_admitted(typical) && (rules[0].limits.is_empty() || self.possible(typical).is_some()) {
            return Some(typical.to_vec());
        }
        versions::nearest_admitted(rules, &ranges(self.field, &self.nearest_possible(typical)), self)
    }

    /// The sizes at which one candidate is worth a version.
    pub fn rules_of(mut self, only: usize) -> Vec<Rule> {
        let typical = self.field.measured_lengths().unwrap_or_else(|| self.field.space.typical());
        self.rules(&typical, 1, |at, _| at == only)
    }

    /// The rules of a version that beats the serial ones where it gets so many threads.
    pub fn threaded_rules(mut self, serial: &'a [Rule]) -> Option<(Vec<Rule>, u32)> {
        let Field { scop, space, candidates, .. } = self.field;
        let typical = self.field.measured_lengths().unwrap_or_else(|| space.lengths(&Guesses::new(scop, true)));
        self.serial = serial;
        self.learn(std::slice::from_ref(&typical));
        let least = |candidate: &Candidate| {
            let pays = |&threads: &u32| {
                self.gains_on(candidate, threads)[0].iter().all(|&gain| gain >= WORTHWHILE_THREAD_GAIN)
            };
            THREAD_COUNTS.into_iter().find(pays).unwrap_or(THREAD_COUNTS[0])
        };
        let least: Vec<_> = candidates.iter().map(|it| if it.has_threads() { least(it) } else { u32::MAX }).collect();
        // One that needs more threads than another would leave smaller machines with none.
        let fewest = least.iter().copied().min().filter(|&fewest| fewest < u32::MAX)?;
        self.least_threads = vec![fewest; least.len()];
        let rules = self.rules(&typical, 1, |at, _| least[at] == fewest);
        (!rules.is_empty()).then_some((rules, fewest))
    }

    fn rules(
        &mut self,
        typical: &[i64],
        most_versions: usize,
        competes: impl Fn(usize, &Candidate) -> bool,
    ) -> Vec<Rule> {
        let field = self.field;
        // One that is too large stays in the race, so that the verdict can say what has stopped it.
        let typical = self.nearest_possible(typical);
        let mut gains = |at| self.gains(at, std::slice::from_ref(&typical)).concat();
        let mut rivals = field.candidates.iter().enumerate().filter(|&(at, candidate)| competes(at, candidate));
        let is_usual = rivals.any(|(at, _)| gains(at).iter().all(|&gain| gain >= USUAL_GAIN));
        let base = if is_usual { VERSION_PRICE } else { UNUSUAL_PRICE };
        // Whoever asks for threads has large sizes in mind, and takes their code.
        let share = if self.least_threads.is_empty() { 1.0 } else { THREADED_PRICE_SHARE };
        let price = |(at, candidate): (usize, &Candidate)| {
            let instructions = || field.size(candidate).map_or(0, |size| size - field.guard.size()) as f64;
            (competes(at, candidate) && !candidate.is_futile())
                .then(|| share * (base + field.surcharge(candidate) + INSTRUCTION_PRICE * instructions()))
        };
        // Only starting threads takes a volume to repay that is past what a condition can hold.
        let has_blocks = !self.least_threads.is_empty();
        let prices = &field.candidates.iter().enumerate().map(price).collect::<Vec<_>>();
        let trust = if field.measured_lengths().is_some() { MEASURED_TRUST } else { GUESSED_TRUST };
        let ranges = &ranges(field, &typical);
        versions::choose(
            &Problem { ranges, trust, prices, most_versions, largest_volume: LARGEST_VOLUME, has_blocks },
            self,
        )
    }

    /// Arrays whose rows have a constant length may not leave room for the typical lengths.
    fn nearest_possible(&self, typical: &[i64]) -> Vec<i64> {
        let shorter = |lengths: &Vec<i64>| {
            let longest = lengths.iter().copied().max().filter(|&longest| longest > 1)?;
            Some(lengths.iter().map(|&length| length.min(longest * 3 / 4)).collect())
        };
        std::iter::successors(Some(typical.to_vec()), shorter)
            .find_map(|it| self.possible(&it))
            .unwrap_or_else(|| typical.to_vec())
    }

    fn learn(&mut self, points: &[Vec<i64>]) {
        let Field { scop, space, setting, .. } = self.field;
        if self.known.points == points {
            return;
        }
        let sizes: Vec<_> = points.iter().map(|lengths| space.at(scop, lengths)).collect();
        let guard = |sizes: &Guesses| self.field.guard_cycles(sizes);
        let guards: Vec<_> = sizes.iter().map(guard).collect();
        // Each point is estimated only for what runs there.
        let mut rivals: Vec<Option<Cycles>> = vec![None; points.len()];
        let open = |rivals: &[Option<Cycles>], runs: &dyn Fn(usize) -> bool| -> (Vec<_>, Vec<_>) {
            (0..points.len()).filter(|&at| rivals[at].is_none() && runs(at)).map(|at| (at, sizes[at].clone())).unzip()
        };
        for (field, all) in [(self.field, self.serial)].into_iter().chain(self.narrower) {
            for candidate in all.chunk_by(|a, b| a.candidate == b.candidate).map(|rules| rules[0].candidate) {
                let (places, sizes) = open(&rivals, &|at| versions::chosen(all, &points[at]) == Some(candidate));
                for (at, cycles) in places.into_iter().zip(field.candidates[candidate].cycles(field.setting, &sizes)) {
                    rivals[at] = cycles.map(|cycles| cycles.map(|cycles| cycles + guards[at]));
                }
            }
        }
        let mut original = self.baseline.cycles(*setting, &open(&rivals, &|_| true).1).into_iter();
        let rivals = rivals.into_iter().filter_map(|known| known.or_else(|| original.next())).collect();
        self.known = Known { points: points.to_vec(), sizes, guards, rivals };
    }

    /// At the known points.
    fn gains_on(&self, candidate: &Candidate, threads: u32) -> Vec<Vec<f64>> {
        let Known { sizes, guards, rivals, .. } = &self.known;
        let all = candidate
            .cycles(Setting { threads, ..self.field.setting }, sizes)
            .into_iter()
            .zip(rivals.iter().zip(guards));
        all.map(|(new, (old, guard))| {
            old.iter().zip(new.unwrap_or(*old)).map(|(old, new)| old / (new + guard)).collect()
        })
        .collect()
    }
}

impl Oracle for Weighing<'_> {
    fn possible(&self, lengths: &[i64]) -> Option<Vec<i64>> {
        let Field { scop, space, .. } = self.field;
        let sizes = space.at(scop, lengths);
        let holds = |sizes: &Guesses, each: &Constraint| each.expression().evaluate(&|var| sizes.value(var)) >= 0;
        // What the typical sizes break is about parameters that no length decides.
        let is_possible =
            scop.context.constraints().iter().all(|each| holds(&sizes, each) || !holds(&self.field.typical, each));
        let is_possible =
            is_possible && !self.field.guard.rules_out(&|var| space.decides(var).then(|| sizes.value(var)));
        Some(space.lengths(&sizes)).filter(|lengths| is_possible && lengths.iter().all(|&length| length > 0))
    }

    fn gains(&mut self, candidate: usize, points: &[Vec<i64>]) -> Vec<Vec<f64>> {
        self.learn(points);
        let (own, least) = (&self.field.candidates[candidate], self.least_threads.get(candidate));
        let mut gains = self.gains_on(own, least.copied().unwrap_or(1));
        if least.is_some() {
            // More threads may not lose either, but they are no reason to take a version.
            for (few, many) in gains.iter_mut().zip(self.gains_on(own, MANY_THREADS)) {
                few.iter_mut().zip(many).for_each(|(few, many)| *few = few.min(many));
            }
        }
        gains
    }
}

fn ranges(field: &Field, typical: &[i64]) -> Vec<Range> {
    let both = field.space.dimensions.iter().zip(typical);
    both.map(|(own, &typical)| Range { typical, greatest: own.greatest.max(typical), pitch: own.pitch(field.scop) })
        .collect()
}
