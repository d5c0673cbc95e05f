//! The scripts that the tuner might time for a nest, in the cost model's order: what further searches find, and variations
//! of the best so far.

use rustc_hash::FxHashMap;

use super::nest::Stages;
use crate::dispatch::Instructions;
use crate::estimate::{Estimate, Setting};
use crate::isl::Solver;
use crate::schedule::script::steps::Threads;
use crate::schedule::script::{Declared, Line, Names, Version, hash, variations};
use crate::schedule::{self, Goal, Guesses, Offer, Proposer};
use crate::scop::Scop;
use crate::target::Target;
use crate::trials::{Candidate, Lineup, Wish};

/// Estimates are off by about a quarter, so they count by this power against measured times.
const TRUST: f64 = 0.5;
/// A script that is estimated to take this much longer than its parent is not worth a run.
const HOPELESS: f64 = 3.0;
/// Another order may open a family of better scripts, which a variation does not.
const NOVELTY: f64 = 0.85;
/// If no change to a block moves the estimate by this much, its statements take little of the time, and go to the back.
const NOTICEABLE: f64 = 1.04;
const BACK: f64 = 1.3;
/// Each place in a build comes with the budget of a nest, over this, for variations, and with as much for searches.
const PLACES_PER_BUDGET: u64 = 2;
const SEARCHES_IN_A_BUILD: u32 = 10;
/// The first searches have other ideas of the machine, and the later ones misjudge each draft at random.
const CACHE_FACTORS: [f64; 3] = [1.0, 0.25, 4.0];
const UNFUSED_SEARCH: u32 = 3;
const NARROW_SEARCH: u32 = 4;
const SEARCHES: u32 = 60;
const ESTIMATED_THREADS: u32 = 2;

pub struct Prospects<'a> {
    pub stages: &'a Stages<'a>,
    /// The one that searches are for.
    pub set: Instructions,
    pub scop: &'a Scop,
    pub sizes: &'a Guesses,
    /// The version that runs at those sizes by default.
    pub usual: Option<&'a Version>,
    pub lineup: &'a mut Lineup,
}

impl Prospects<'_> {
    /// Leaves the lineup's waiting list with the most promising first.
    pub fn gather(&mut self, wish: &Wish) {
        let budget = self.stages.options.budget.saturating_mul(wish.places as u64) / PLACES_PER_BUDGET;
        let usual = self.usual.map(|usual| Candidate { steps: usual.steps(), share: 1.0 });
        usual.iter().for_each(|usual| _ = self.is_new(&usual.steps));
        self.lineup.next_search = wish.next_search.and_then(|first| self.search(first, &Solver::new(budget)));
        let solver = &Solver::new(budget);
        let is_done =
            |parent: &&Option<Candidate>| parent.as_ref().or(usual.as_ref()).is_none_or(|it| self.vary(it, solver));
        self.lineup.varied = wish.parents.iter().take_while(is_done).count();
        self.lineup.waiting.sort_by(|one, other| one.share.total_cmp(&other.share));
    }

    fn is_new(&mut self, steps: &str) -> bool {
        let (known, own) = (&mut self.lineup.known, hash(steps));
        let is_new = !known.contains(&own);
        known.extend(is_new.then_some(own));
        is_new
    }

    /// Nothing for steps that cannot be followed. The work is charged to `account`, which cannot cut it short.
    fn cycles(&self, version: &Version, account: &Solver) -> Option<f64> {
        let stages = &self.stages.using(version.settings().set());
        let (budget, vectors) = (stages.options.budget, version.settings().vectors);
        let (solver, target) = (&Solver::new(budget), &stages.target.limited(vectors.bits, vectors.fixed));
        let schedule = schedule::follow(self.scop, &Declared::default(), &version.lines, target, solver).ok();
        let plan = schedule.as_ref().and_then(|schedule| stages.vector_plan(schedule, vectors, solver).ok());
        _ = account.charge((budget - solver.remaining()) as usize);
        let (schedule, plan) = schedule.zip(plan)?;
        let setting = Setting { target: stages.target, is_cold: false, threads: ESTIMATED_THREADS };
        let estimate = Estimate::of_plan(&schedule, &plan, stages.target);
        let cycles = estimate.cycles(&schedule, setting, std::slice::from_ref(self.sizes))[0]?;
        Some(cycles.iter().sum::<f64>().max(1.0))
    }

    /// Returns whether the budget has sufficed.
    fn vary(&mut self, parent: &Candidate, solver: &Solver) -> bool {
        let Some(version) = Version::from_steps(&parent.steps) else { return true };
        let Some(own) = self.cycles(&version, solver) else { return true };
        let arrays = Names::new(self.scop, self.scop, &Declared::default()).declared().arrays;
        let (mut found, mut effects) = (Vec::new(), FxHashMap::<_, f64>::default());
        for variation in variations(&version.lines, &arrays).into_iter().take_while(|_| solver.remaining() > 0) {
            let version = Version { lines: variation.lines, ..Version::default() };
            let steps = version.steps();
            let Some(cycles) = self.is_new(&steps).then(|| self.cycles(&version, solver)).flatten() else { continue };
            let effect = effects.entry(variation.block.clone()).or_insert(1.0);
            *effect = effect.max(cycles / own).max(own / cycles);
            found.push((steps, cycles / own, variation.block));
        }
        for (steps, ratio, block) in found.into_iter().filter(|&(_, ratio, _)| ratio < HOPELESS) {
            let share = parent.share * ratio.powf(TRUST) * if effects[&block] < NOTICEABLE { BACK } else { 1.0 };
            self.lineup.waiting.push(Candidate { steps, share });
        }
        solver.remaining() > 0
    }

    /// Returns the number of the next search, unless there is none or these have found nothing new.
    fn search(&mut self, first: u32, account: &Solver) -> Option<u32> {
        let Stages { options, .. } = self.stages;
        let mut proposer = Proposer::new(self.scop, options, &Solver::new(options.budget)).ok()?;
        let (mut next, mut found) = (first, Vec::new());
        while next < SEARCHES.min(first + SEARCHES_IN_A_BUILD) && account.remaining() > 0 {
            proposer.whim = next.saturating_sub(NARROW_SEARCH).into();
            for version in self.results(&proposer, next, account) {
                let steps = version.steps();
                found.extend(self.is_new(&steps).then(|| Some((steps, self.cycles(&version, account)?))).flatten());
            }
            next += 1;
        }
        let is_dry = found.is_empty() && next - first == SEARCHES_IN_A_BUILD;
        let usual = self.usual.and_then(|usual| self.cycles(usual, account));
        let best = found.iter().map(|&(_, cycles)| cycles).chain(usual).fold(f64::INFINITY, f64::min);
        for (steps, cycles) in found.into_iter().filter(|&(_, cycles)| cycles < HOPELESS * best) {
            let share = NOVELTY * (cycles / usual.unwrap_or(best)).powf(TRUST);
            self.lineup.waiting.push(Candidate { steps, share });
        }
        (next < SEARCHES && !is_dry).then_some(next)
    }

    fn results(&self, proposer: &Proposer, search: u32, account: &Solver) -> Vec<Version> {
        let stages = &self.stages.using(self.set);
        let Stages { options, target, .. } = stages;
        let bits = target.narrower_bits().next().filter(|_| search == NARROW_SEARCH);
        let factor = CACHE_FACTORS.get(search as usize).unwrap_or(&1.0);
        let caches = target.caches.map(|bytes| (bytes as f64 * factor) as i64);
        let target = &Target { caches, ..target.limited(bits, false) };
        let (has_threads, fuses) = (options.parallel && target.has_threads, search != UNFUSED_SEARCH);
        let with_budget = |work: &dyn Fn(Goal) -> Vec<Offer>| {
            let solver = &Solver::new(options.budget);
            let offers =
                work(Goal { target, sizes: self.sizes, has_threads, fuses, most_cycles: f64::INFINITY, solver });
            _ = account.charge((options.budget - solver.remaining()) as usize);
            offers
        };
        let mut offers = with_budget(&|goal| proposer.search(goal).into_iter().flatten().collect());
        if search == 0 || bits.is_some() {
            offers.extend(with_budget(&|goal| proposer.search_in_blocks(goal).into_iter().flatten().collect()));
            offers.extend(with_budget(&|goal| proposer.abreast(goal, true)));
            offers.extend(with_budget(&|goal| {
                proposer.outright(goal).into_iter().chain(proposer.unchanged(goal)).collect()
            }));
        }
        let version = |Offer { schedule, .. }| {
            let mut version = stages.version_of(&schedule, stages.vectors(bits));
            if schedule.has_threads() {
                version.lines.insert(0, Line::new(Threads { least: ESTIMATED_THREADS.into() }));
            }
            version
        };
        offers.into_iter().map(version).collect()
    }
}
