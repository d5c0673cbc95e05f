//! The ways of running a region that are weighed against each other: the search's best for a few shapes, each with its
//! vector plan and its estimate.

use std::rc::Rc;

use super::heat;
use super::nest::{Refusal, Stages};
use super::reserves::draw;
use super::weighing::Weighing;
use crate::codegen;
use crate::dispatch::Instructions;
use crate::estimate::{Cycles, Estimate, Setting};
use crate::guard::{self, Guard};
use crate::isl::Solver;
use crate::math::Polyhedron;
use crate::schedule::script::steps::Vectors;
use crate::schedule::script::{Settings, Version};
use crate::schedule::{Dimension, Goal, Guesses, Offer, Proposer, Schedule, Space};
use crate::scop::Scop;
use crate::target::Target;
use crate::vectorize::Plan;

const MOST_SERIAL_VERSIONS: usize = 3;
/// For a set beyond the function's own, whose versions have those of other sets beside them.
const MOST_WIDER_VERSIONS: usize = 2;
const SURPRISING_FACTOR: f64 = 2.0;
const LONGEST_MEASURED_LENGTH: u64 = 1 << 28;

pub struct Candidate {
    pub schedule: Schedule,
    pub idle: Vec<Polyhedron>,
    pub plan: Plan,
    /// Its steps and settings, for all sizes.
    pub version: Version,
    pub estimate: Estimate,
}

/// A region with the ways that are known of running it.
pub struct Field<'a> {
    pub stages: &'a Stages<'a>,
    pub scop: &'a Scop,
    pub space: Space,
    pub typical: Guesses,
    pub proposer: Rc<Proposer<'a>>,
    pub setting: Setting<'a>,
    /// The first is the search's for the typical sizes.
    pub candidates: Vec<Candidate>,
    /// The first one's, if it has any. Those of the others differ only in their tests of size.
    pub guard: Guard,
    /// Whether the region has been decided on for another instruction set.
    pub is_further: bool,
    /// What the search for the typical sizes has taken.
    pub first_operations: u64,
    bits: Option<u32>,
}

/// The source's loops as LLVM compiles them.
pub struct Baseline {
    pub schedule: Schedule,
    estimate: Estimate,
    target: Target,
}

impl Baseline {
    pub fn cycles(&self, setting: Setting, sizes: &[Guesses]) -> Vec<Cycles> {
        let setting = Setting { target: &self.target, ..setting };
        self.estimate.cycles(&self.schedule, setting, sizes).into_iter().flatten().collect()
    }
}

impl Candidate {
    /// Nothing at the sizes that it leaves to the original loops in any case.
    pub fn cycles(&self, setting: Setting, sizes: &[Guesses]) -> Vec<Option<Cycles>> {
        let is_idle = |sizes: &Guesses| self.idle.iter().any(|idle| idle.contains(&|var| sizes.value(var)));
        let all = self.estimate.cycles(&self.schedule, setting, sizes).into_iter().zip(sizes);
        all.map(|(cycles, sizes)| cycles.filter(|_| !is_idle(sizes))).collect()
    }

    pub fn settings(&self) -> Settings {
        self.version.settings()
    }

    /// Whether it is what LLVM would get anyway.
    pub fn is_futile(&self) -> bool {
        let Schedule { tree, model, .. } = &self.schedule;
        self.plan.deepest_kernels().is_empty() && tree.has_source_loops(model) && !self.plan.fetches_columns(model)
    }

    pub fn has_threads(&self) -> bool {
        self.schedule.has_threads()
    }
}

impl<'a> Field<'a> {
    pub fn new(stages: &'a Stages<'a>, scop: &'a Scop, solver: &Solver) -> Result<Self, Refusal> {
        let (options, before) = (stages.options, solver.remaining());
        let mut proposer = Proposer::new(scop, options, solver).map_err(Refusal::of_whole)?;
        proposer.is_cold = heat::runs_once(stages.analyses.handles.block(scop.region.entry));
        let field = Self::with(stages, scop, Rc::new(proposer), solver)?;
        Ok(Self { first_operations: before - solver.remaining(), ..field })
    }

    /// The same region for another instruction set.
    pub fn again(&self, stages: &'a Stages<'a>, solver: &Solver) -> Result<Self, Refusal> {
        Ok(Self { is_further: true, ..Self::with(stages, self.scop, self.proposer.clone(), solver)? })
    }

    fn with(
        stages: &'a Stages<'a>,
        scop: &'a Scop,
        proposer: Rc<Proposer<'a>>,
        solver: &Solver,
    ) -> Result<Self, Refusal> {
        let (options, is_cold) = (stages.options, proposer.is_cold);
        let (space, setting) = (Space::new(scop, false), Setting { target: stages.target, is_cold, threads: 1 });
        let mut field = Self {
            stages,
            scop,
            typical: space.at(scop, &space.typical()),
            space,
            proposer,
            setting,
            candidates: Vec::new(),
            guard: Guard::default(),
            is_further: false,
            first_operations: 0,
            bits: None,
        };
        let widest = field.first(None, solver)?;
        field.guard = guard::plan(&widest.schedule.program, &Solver::new(options.budget)).unwrap_or_default();
        // Narrower vectors make smaller register tiles and transposes, so they are tried where the code is too large.
        let is_too_large = options.vector_width.is_none() && field.size(&widest).is_none();
        let widths = stages.target.narrower_bits().filter(|_| is_too_large);
        let mut narrower = widths.filter_map(|bits| Some((bits, field.first(Some(bits), solver).ok()?)));
        let (bits, first) = match narrower.find(|(_, candidate)| field.size(candidate).is_some()) {
            Some((bits, mut candidate)) => {
                candidate.plan.add_note("wider vectors would need more code than the budget allows".into());
                (Some(bits), candidate)
            }
            None => (None, widest),
        };
        drop(narrower);
        let is_hopeless = is_too_large && bits.is_none();
        (field.bits, field.candidates) = (bits, vec![first]);
        // What is forced has no rivals, so it takes the source's order, which needs the least code.
        if let Some(Ok(unchanged)) = (is_hopeless && options.force).then(|| field.unchanged(solver)) {
            field.add(unchanged, solver);
            field.candidates.drain(..field.candidates.len() - 1);
        }
        Ok(field)
    }

    fn first(&self, bits: Option<u32>, solver: &Solver) -> Result<Candidate, Refusal> {
        let Stages { target, options, .. } = self.stages;
        let offer = self.proposer.first(&target.limited(bits, false), options.parallel && options.force, solver);
        self.candidate(offer.map_err(Refusal::of_whole)?, self.stages.vectors(bits), solver)
    }

    fn candidate(
        &self,
        Offer { schedule, idle }: Offer,
        vectors: Vectors,
        solver: &Solver,
    ) -> Result<Candidate, Refusal> {
        let plan = self.stages.vector_plan(&schedule, vectors, solver).map_err(Refusal::of_whole)?;
        let estimate = Estimate::of_plan(&schedule, &plan, self.stages.target);
        Ok(Candidate { version: self.stages.version_of(&schedule, vectors), schedule, idle, plan, estimate })
    }

    /// Its machine instructions, roughly, unless they are more than the budget allows.
    pub fn size(&self, candidate: &Candidate) -> Option<usize> {
        let setting = self.stages.setting(&candidate.settings(), false, self.stages.target, &[]);
        codegen::size(&candidate.plan, &self.guard, &setting).ok()
    }

    /// What a call pays before it reaches a candidate's loops.
    pub fn guard_cycles(&self, sizes: &Guesses) -> f64 {
        let prices = &self.stages.target.prices;
        let tests = if self.space.dimensions.is_empty() { 0.0 } else { prices.family.overheads.size_tests };
        tests + self.guard.cycles(&|var| sizes.value(var), prices)
    }

    /// The most serial versions that it may get.
    pub fn most_versions(&self) -> usize {
        match self.stages.target.extension {
            _ if !self.stages.reserves.has_room() => 1,
            Some(_) => MOST_WIDER_VERSIONS,
            None => MOST_SERIAL_VERSIONS,
        }
    }

    pub fn surcharge(&self, candidate: &Candidate) -> f64 {
        self.stages.surcharge(self, candidate)
    }

    fn goal<'g>(&self, sizes: &'g Guesses, solver: &'g Solver) -> Goal<'g>
    where
        'a: 'g,
    {
        Goal { target: self.stages.target, sizes, has_threads: false, fuses: true, most_cycles: f64::INFINITY, solver }
    }

    pub fn unchanged(&self, solver: &Solver) -> Result<Offer, Refusal> {
        let first = &self.candidates[0];
        if first.schedule.model == *self.scop
            && first.schedule.tree.has_source_loops(self.scop)
            && first.schedule.tree.statements().is_sorted()
        {
            return Ok(Offer { schedule: first.schedule.clone(), idle: first.idle.clone() });
        }
        let (target, sizes) = (&self.stages.target.limited(self.bits, false), &self.typical);
        self.proposer.unchanged(Goal { target, ..self.goal(sizes, solver) }).map_err(Refusal::of_whole)
    }

    pub fn baseline(&self, schedule: Schedule, solver: &Solver) -> Result<Baseline, Refusal> {
        let scalars = Vectors { lanes: Some(1), ..Vectors::default() };
        let own = self.stages.using(Instructions::Base);
        let plan = own.vector_plan(&schedule, scalars, solver).map_err(Refusal::of_whole)?;
        let Stages { analyses, target, .. } = own;
        let (forecast, divisions) = (self.scop.forecast(analyses), self.scop.spared_divisions(analyses));
        let estimate = Estimate::of_original(&schedule, &plan, &forecast, &divisions, target);
        Ok(Baseline { schedule, estimate, target: target.clone() })
    }

    /// Adds all serial candidates. Returns the baseline, if one of them has needed it.
    pub fn gather(&mut self, unchanged: Offer, solver: &Solver) -> Result<Option<Baseline>, Refusal> {
        let source = unchanged.schedule.clone();
        self.add_rivals(unchanged, solver);
        let is_futile = self.candidates.iter().all(Candidate::is_futile);
        let baseline = (!is_futile).then(|| self.baseline(source, solver)).transpose()?;
        self.search_other_shapes(baseline.as_ref().is_some_and(|it| Weighing::new(self, it).gains_usually()));
        Ok(baseline)
    }

    /// Adds the source's order, and the other serial candidates for the typical sizes.
    pub fn add_rivals(&mut self, unchanged: Offer, solver: &Solver) {
        self.add(unchanged, solver);
        self.add_outright(solver);
        self.add_lines(solver);
        self.search_without_fusion();
        self.search_in_blocks(false);
    }

    pub fn add_threaded(&mut self) {
        self.search_with_threads();
        self.search_in_blocks(true);
    }

    /// Adds a candidate unless it is known, too large, or has a model of its own for which there is no guard.
    fn add(&mut self, offer: Offer, solver: &Solver) {
        let Schedule { model, lines, program, .. } = &offer.schedule;
        let has_guard = || {
            let mut known = self.candidates.iter().map(|it| &it.schedule.model).chain([self.scop]);
            known.any(|other| other == model) || guard::plan(program, &Solver::new(self.stages.options.budget)).is_ok()
        };
        if self.candidates.iter().all(|known| known.schedule.lines != *lines) && has_guard() {
            let candidate = self.candidate(offer, self.stages.vectors(self.bits), solver).ok();
            self.candidates.extend(candidate.filter(|candidate| self.size(candidate).is_some()));
        }
    }

    /// Adds what the search finds for some sizes, if that promises so much over every candidate at hand.
    pub fn search(&mut self, sizes: &Guesses, least_gain: f64, solver: &Solver) {
        let target = &self.stages.target.limited(self.bits, false);
        let rivals = self.candidates.iter().map(|candidate| candidate.schedule.rough_cycles(target, sizes));
        let most_cycles = rivals.fold(f64::INFINITY, f64::min) / least_gain;
        let offer = self.proposer.search(Goal { target, most_cycles, ..self.goal(sizes, solver) });
        offer.ok().flatten().into_iter().for_each(|offer| self.add(offer, solver));
    }

    /// Adds the ways of running whole lines side by side, which take no search.
    fn add_lines(&mut self, solver: &Solver) {
        let (target, sizes) = (&self.stages.target.limited(self.bits, false), &self.typical.clone());
        let is_cut_short = self.candidates[0].schedule.note.is_some();
        let offers = self.proposer.abreast(Goal { target, ..self.goal(sizes, solver) }, is_cut_short);
        offers.into_iter().for_each(|offer| self.add(offer, solver));
    }

    /// Statements that share loops may make each other scan positions that they lack, which only the plan shows. So where
    /// that is much slower than the search has thought, they get loops of their own too.
    fn search_without_fusion(&mut self) {
        let (target, sizes) = (&self.stages.target.limited(self.bits, false), &self.typical.clone());
        let first = &self.candidates[0];
        let cycles = first.cycles(self.setting, std::slice::from_ref(sizes))[0].map_or(0.0, |cycles| cycles[0]);
        if self.scop.statements.len() > 2 && cycles > SURPRISING_FACTOR * first.schedule.rough_cycles(target, sizes) {
            draw(&self.stages.reserves.shapes, self.stages.options.budget, |solver| {
                let offer = self.proposer.search(Goal { target, fuses: false, ..self.goal(sizes, solver) });
                offer.ok().flatten().into_iter().for_each(|offer| self.add(offer, solver));
            });
        }
    }

    /// Blocks of pivots take many more statements, and pay only on large arrays. So they are one candidate more.
    fn search_in_blocks(&mut self, has_threads: bool) {
        let Stages { target, reserves, options, .. } = self.stages;
        let sizes = &if has_threads { Guesses::new(self.scop, true) } else { self.typical.clone() };
        let target = &target.limited(self.bits, false);
        draw(if has_threads { &reserves.threads } else { &reserves.shapes }, options.budget, |solver| {
            let offer = self.proposer.search_in_blocks(Goal { target, has_threads, ..self.goal(sizes, solver) });
            offer.ok().flatten().into_iter().for_each(|offer| self.add(offer, solver));
        });
    }

    fn add_outright(&mut self, solver: &Solver) {
        let (target, sizes) = (&self.stages.target.limited(self.bits, false), &self.typical.clone());
        let offers = self.proposer.outright(Goal { target, ..self.goal(sizes, solver) });
        offers.into_iter().for_each(|offer| self.add(offer, solver));
    }

    /// Adds the search's best where loops may run on threads, and the source's loops on threads.
    fn search_with_threads(&mut self) {
        let target = &self.stages.target.limited(self.bits, false);
        let sizes =
            &self.measured_lengths().map_or_else(|| Guesses::new(self.scop, true), |it| self.space.at(self.scop, &it));
        draw(&self.stages.reserves.threads, self.stages.options.budget, |solver| {
            let goal = Goal { target, has_threads: true, ..self.goal(sizes, solver) };
            let offers = [self.proposer.search(goal).ok().flatten(), self.proposer.unchanged(goal).ok()];
            let has_threads = |offer: &Offer| offer.schedule.has_threads();
            let offers = offers.into_iter().flatten().chain(self.proposer.abreast(goal, false));
            offers.filter(has_threads).for_each(|offer| self.add(offer, solver));
        });
    }

    /// The lengths that a profile has seen, if it has seen any.
    pub fn measured_lengths(&self) -> Option<Vec<i64>> {
        let measured = |own: &Dimension| {
            self.scop[own.counter].typical_trips.map(|trips| trips.clamp(1, LONGEST_MEASURED_LENGTH) as i64)
        };
        let all = &self.space.dimensions;
        all.iter()
            .any(|own| measured(own).is_some())
            .then(|| all.iter().map(|own| measured(own).unwrap_or(own.typical)).collect())
    }
}
