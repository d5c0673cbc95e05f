//! Puts a model's assumptions in the order in which a guard can check them.

use super::memory::Memory;
use super::mentions::Mentions;
use super::planner::Planner;
use super::{Guard, Refusal, text};
use crate::isl::Solver;
use crate::math::ParamId;
use crate::program::Program;
use crate::scop::{Assumption, Hazard, Scop, Stage};

pub fn plan(Program { scop, items }: &Program, solver: &Solver) -> Result<Guard, Refusal> {
    plan_mentioned(scop, Mentions::of_program(scop, items), solver)
}

/// The same checks, and a value for each parameter of the model's trace too.
pub fn plan_for_trace(Program { scop, items }: &Program, solver: &Solver) -> Result<Guard, Refusal> {
    let mut mentions = Mentions::of_program(scop, items);
    mentions.all.extend(Mentions::of(|all| all.trace(scop)).all);
    plan_mentioned(scop, mentions, solver)
}

/// Computes each of these parameters as early as is safe, as far as that takes no loop. It admits no new code.
pub fn plan_for_values(scop: &Scop, wanted: &[ParamId], solver: &Solver) -> Guard {
    let mut memory = Memory::new(Planner::new(scop, Mentions::of_program(scop, &[]).in_affines, solver));
    let (mut floating, mut missing) = (context(scop), wanted.to_vec());
    let mut rest = scop.stages.split_inclusive(|stage| matches!(stage, Stage::Load(_)));
    let mut advance = || {
        let ready: Vec<_> = missing.extract_if(.., |param| memory.planner.are_at_hand([*param].into())).collect();
        memory.planner.compute_all(ready.into_iter().collect()).ok()?;
        let stages = rest.next().filter(|_| !missing.is_empty())?;
        let Some(Stage::Load(param)) = stages.last() else { return None };
        assume_before_load(&mut memory, &mut floating, stages).ok()?;
        memory.planner.load(*param).ok()
    };
    while advance().is_some() {}
    let mut guard = memory.planner.guard;
    guard.steps.truncate(guard.steps.iter().position(|step| guard.walks(step)).unwrap_or(usize::MAX));
    guard
}

/// The context may rest on the stages, so it is checked rather than trusted. Knowing it early simplifies the rest.
fn context(scop: &Scop) -> Vec<Assumption> {
    let failures = scop.context.constraints().iter().map(|constraint| [constraint.negated()].into_iter().collect());
    failures.map(|set| Assumption::Never { set, what: Hazard::OtherPath }).collect()
}

fn plan_mentioned(scop: &Scop, mentions: Mentions, solver: &Solver) -> Result<Guard, Refusal> {
    let mut memory = Memory::new(Planner::new(scop, mentions.in_affines, solver));
    let mut floating = context(scop);
    floating.splice(0..0, assumptions(&scop.stages).filter(|assumption| is_about_work(assumption)).cloned());

    for stages in scop.stages.split_inclusive(|stage| matches!(stage, Stage::Load(_))) {
        assume_before_load(&mut memory, &mut floating, stages)?;
        if let Some(Stage::Load(param)) = stages.last() {
            memory.planner.load(*param)?;
        }
    }
    assume_before_load(&mut memory, &mut floating, &[])?;
    let mut planner = memory.planner;
    for assumption in &floating {
        planner.assume_together(vec![assumption])?;
    }
    planner.compute_all(mentions.all)?;
    planner.guard.notes = text::notes(&planner.guard, scop);
    Ok(planner.guard)
}

fn assumptions(stages: &[Stage]) -> impl Iterator<Item = &Assumption> {
    stages.iter().filter_map(|stage| if let Stage::Assume(assumption) = stage { Some(assumption) } else { None })
}

fn is_about_work(assumption: &Assumption) -> bool {
    let (Assumption::Never { what, .. } | Assumption::NonNegative { what, .. }) = assumption else { return false };
    *what == Hazard::TooLittleWork
}

/// Checks the assumptions between two loads, and those among `floating` whose parameters are at hand.
fn assume_before_load(memory: &mut Memory, floating: &mut Vec<Assumption>, stages: &[Stage]) -> Result<(), Refusal> {
    let planner = &mut memory.planner;
    let is_ready = |assumption: &mut Assumption| {
        planner.are_at_hand(Mentions::of(|all| all.assumption(planner.scop, assumption)).all)
    };
    let ready: Vec<_> = floating.extract_if(.., is_ready).collect();
    let (work, context): (Vec<_>, Vec<_>) = ready.iter().partition(|assumption| is_about_work(assumption));
    let staged = assumptions(stages).filter(|assumption| !is_about_work(assumption));
    let (about_memory, about_integers): (Vec<_>, Vec<_>) = staged.partition(|it| it.is_about_memory());
    // Small sizes leave first. Addresses come last, when the domains are known to be what the region runs.
    planner.assume_together(work)?;
    planner.assume_together(context.into_iter().chain(about_integers).collect())?;
    memory.separate(&about_memory)
}
