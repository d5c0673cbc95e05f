//! Gives a region versions for the instruction sets that its program may meet.
//!
//! One set, the narrowest that nearly every processor has, gets the whole search and decides whether the region gains at
//! all. Each other set gets one search for the typical sizes and one version, if that repays its code.

use std::rc::Rc;

use super::candidates::{Baseline, Candidate, Field};
use super::choice::{Decision, propose};
use super::nest::{Build, Proposal, Refusal, Stages};
use super::reserves::Reserves;
use super::weighing::Weighing;
use crate::dispatch::Instructions::{self, Avx2, Base};
use crate::isl::Solver;
use crate::schedule::script::{Line, Version, steps};
use crate::schedule::{Guesses, Schedule};
use crate::scop::Scop;
use crate::versions::{self, Rule};

/// Few processors lack AVX2, so below this gain the original loops are good enough for them.
const WORTHWHILE_BASE_GAIN: f64 = 2.5;
/// With AVX2 such a nest gains at least this much, so no other is searched again.
const PROMISING_GAIN: f64 = 3.0;
/// What AVX-512 must gain over AVX2 at the typical sizes. Many processors run it on units half as wide.
const WORTHWHILE_WIDER_GAIN: f64 = 1.25;
/// The logarithm of the mean gain that repays a set's one version, on top of the price of any version.
const FURTHER_SET_PRICE: f64 = 0.04;
/// The same for loops that LLVM vectorizes too, and that only get wider. Most of those that no loop is around never get hot.
const WIDER_LOOPS_PRICE: f64 = 0.04;
const WIDER_LONE_LOOP_PRICE: f64 = 0.3;

impl Build {
    /// The bits of a register that it fills.
    fn used_bits(&self, stages: &Stages) -> i64 {
        i64::from(self.plan.widest_vector_bits()).min(8 * stages.using(self.settings.set()).target.vector_bytes)
    }
}

impl Proposal {
    /// Those that its builds use, the widest first.
    pub fn sets(&self) -> Vec<Instructions> {
        let is_used = |set: &Instructions| self.builds.iter().any(|build| build.settings.set() == *set);
        Instructions::ALL.into_iter().rev().filter(is_used).collect()
    }

    /// Takes in the search's versions for another set. The widest go first, but threads gain more than any set.
    pub(super) fn join(mut self, other: Self) -> Self {
        let has_threads = |proposal: &Self| proposal.builds[0].settings.least_threads.is_some();
        let at = match other.main().settings.set() > self.main().settings.set() {
            true => usize::from(has_threads(&self) && !has_threads(&other)),
            false => self.builds.len(),
        };
        self.main += if at <= self.main { other.builds.len() } else { 0 };
        self.builds.splice(at..at, other.builds);
        self.versions.splice(at..at, other.versions);
        self
    }
}

impl Stages<'_> {
    /// The same stages for another instruction set.
    pub(super) fn using(&self, set: Instructions) -> Stages<'_> {
        Stages { target: self.dispatch.target(set, self.analyses, self.options, self.own_target), ..self.clone() }
    }

    /// The sets beyond the function's own that a region may use, the narrowest first.
    pub(super) fn wider_sets(&self, scop: &Scop) -> Vec<Instructions> {
        if self.options.no_dispatch { Vec::new() } else { self.dispatch.sets_for(scop) }
    }

    /// The one that gets the whole search.
    pub(super) fn main_set(&self, scop: &Scop) -> Instructions {
        if self.wider_sets(scop).contains(&Avx2) { Avx2 } else { Base }
    }

    pub(super) fn choose_for_processors(&self, scop: &Scop, solver: &Solver) -> Result<Proposal, Refusal> {
        let main = self.main_set(scop);
        let mut others = [self.wider_sets(scop), vec![Base]].concat();
        others.retain(|&set| set != main && (self.options.force || self.reserves.has_room()));
        let mut proposal = self.using(main).choose(scop, &others, solver)?;
        // A script that names no set would be built for each.
        if proposal.sets() == [Base] && !self.dispatch.sets_for(scop).is_empty() {
            proposal.versions.iter_mut().for_each(|it| it.lines.insert(0, Line::new(steps::Instructions(Base))));
        }
        Ok(proposal)
    }

    /// For a set whose searches are to leave the function's reserves to later nests.
    fn afresh(&self, set: Instructions) -> Stages<'_> {
        Stages { reserves: Rc::new(Reserves::new(self.options.budget)), ..self.using(set) }
    }

    /// The versions for another set, beside those that have been decided on.
    pub(super) fn further(
        &self,
        set: Instructions,
        (main, decided): (&Field, &Decision),
        baseline: Option<&Baseline>,
    ) -> Option<Proposal> {
        let (stages, solver) = (self.afresh(set), &Solver::new(self.options.budget));
        let judging = &Solver::new(self.options.budget);
        if self.options.force {
            return propose(main.again(&stages, solver).ok()?, None, decided, judging).ok();
        }
        let (baseline, has_threads) = (baseline?, decided.threaded.is_some());
        let usual = Usual::of(main, baseline, &decided.serial);
        let usual = usual.filter(|usual| set != Base || usual.original >= PROMISING_GAIN * usual.cycles);
        if usual.is_none() && !(set == Base && has_threads) {
            return None;
        }
        let mut field = main.again(&stages, solver).ok()?;
        if usual.as_ref().is_some_and(|usual| usual.candidate != 0) {
            field.add_rivals(field.unchanged(judging).ok()?, judging);
        }
        // Weighing takes longer than searching, so only the best at those sizes is weighed at the others.
        let best = usual.and_then(|Usual { sizes, original, cycles, .. }| {
            let all = (0..field.candidates.len()).filter_map(|at| Some((at, cycles_at(&field, at, &sizes)?)));
            let most = if set == Base { original / WORTHWHILE_BASE_GAIN } else { cycles / WORTHWHILE_WIDER_GAIN };
            all.filter(|&(_, cycles)| cycles <= most).min_by(|a, b| a.1.total_cmp(&b.1))
        });
        // A wider set takes sizes from the main one. The base instructions have their processors to themselves.
        let rival = (set != Base).then_some((main, &decided.serial[..]));
        let rules = |(candidate, _)| Weighing::new(&field, baseline).against(rival).rules_of(candidate);
        let serial = best.map(rules).unwrap_or_default();
        let mut threaded = None;
        if has_threads && (set == Base || !serial.is_empty()) {
            field.add_threaded();
            threaded = Weighing::new(&field, baseline).against(rival).threaded_rules(&serial);
        }
        if serial.is_empty() && threaded.is_none() {
            return None;
        }
        propose(field, None, &Decision { threaded, serial }, judging).ok()
    }

    /// What a user's steps become in the function's own set, after the same in each set that widens their vectors.
    pub(super) fn in_each_set(
        &self,
        scop: &Scop,
        build: impl Fn(&Stages) -> Result<Build, String>,
    ) -> Result<Vec<Build>, String> {
        let mut builds = vec![build(self)?];
        for set in self.wider_sets(scop) {
            let narrower = builds[0].used_bits(self);
            // Wider vectors may break a dependence, and narrow ones that leave a register unfilled stay as they are.
            let is_filled = narrower >= 8 * self.using(builds[0].settings.set()).target.vector_bytes;
            let Some(wider) = is_filled.then(|| build(&self.using(set)).ok()).flatten() else { break };
            if wider.used_bits(self) > narrower && self.build_size(&wider, true).is_some() {
                builds.insert(0, wider);
            }
        }
        Ok(builds)
    }

    /// The set that a version of a script is built for, unless the flags or the options rule that out.
    pub(super) fn set_of(&self, version: &Version, scop: &Scop) -> Option<Instructions> {
        let set = self.dispatch.beyond_own(version.settings().set());
        (set == Base || self.wider_sets(scop).contains(&set)).then_some(set)
    }

    /// What a candidate of this set must gain beyond the price of any version.
    pub(super) fn surcharge(&self, field: &Field, candidate: &Candidate) -> f64 {
        let (scop, analyses) = (field.scop, self.analyses);
        let is_vectorized =
            || scop.forecast(analyses).into_iter().flatten().all(|it| it.lanes > 1 && !it.needs_unit_stride);
        let Schedule { tree, model, .. } = &candidate.schedule;
        let only_widens = self.target.extension.is_some()
            && tree.has_source_loops(model)
            && !tree.bands().iter().any(|band| band.is_strip())
            && is_vectorized();
        let is_lone = scop.statements.iter().all(|statement| statement.loops.len() <= 1)
            && analyses.loop_of(analyses.handles.block(scop.region.entry)).is_none();
        let widening = if is_lone { WIDER_LONE_LOOP_PRICE } else { WIDER_LOOPS_PRICE };
        f64::from(u8::from(only_widens)) * widening + if field.is_further { FURTHER_SET_PRICE } else { 0.0 }
    }
}

/// The typical sizes, or else the nearest at which a candidate runs, with its cycles and those of the original loops.
struct Usual {
    sizes: Guesses,
    candidate: usize,
    cycles: f64,
    original: f64,
}

impl Usual {
    fn of(field: &Field, baseline: &Baseline, rules: &[Rule]) -> Option<Self> {
        let typical = field.measured_lengths().unwrap_or_else(|| field.space.typical());
        let lengths = Weighing::new(field, baseline).nearest_admitted(rules, &typical)?;
        let (candidate, sizes) = (versions::chosen(rules, &lengths)?, field.space.at(field.scop, &lengths));
        let original = baseline.cycles(field.setting, std::slice::from_ref(&sizes))[0][0];
        Some(Self { cycles: cycles_at(field, candidate, &sizes)?, sizes, candidate, original })
    }
}

fn cycles_at(field: &Field, candidate: usize, sizes: &Guesses) -> Option<f64> {
    field.candidates[candidate].cycles(field.setting, std::slice::from_ref(sizes))[0].map(|cycles| cycles[0])
}
