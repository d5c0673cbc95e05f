//! Orders the steps of a guard, and reduces assumptions about integers to conditions on parameters.

use std::collections::BTreeSet;

use super::extent::{Ruler, collected};
use super::facts::Facts;
use super::formula::Condition;
use super::interval::Interval;
use super::memory::Memory;
use super::mentions::Mentions;
use super::{Guard, MOST_INSTRUCTIONS, Reason, Refusal, Step, text};
use crate::isl::Solver;
use crate::math::{Affine, Bound, Constraint, ParamId, Polyhedron, Var};
use crate::program::Program;
use crate::scop::{Assumption, Hazard, Scop, Source, Stage};

pub fn plan(Program { scop, items }: &Program, solver: &Solver) -> Result<Guard, Refusal> {
    plan_mentioned(scop, Mentions::of_program(scop, items), solver)
}

/// The same checks, and a value for each parameter of the model's trace too.
pub fn plan_for_trace(Program { scop, items }: &Program, solver: &Solver) -> Result<Guard, Refusal> {
    let mut mentions = Mentions::of_program(scop, items);
    mentions.all.extend(Mentions::of(|all| all.trace(scop)).all);
    plan_mentioned(scop, mentions, solver)
}

fn plan_mentioned(scop: &Scop, mentions: Mentions, solver: &Solver) -> Result<Guard, Refusal> {
    let guard = Guard { ranges: vec![Interval::WORD; scop.params.len()], ..Guard::default() };
    let (computed, memory) = Default::default();
    let (facts, limited, preloaded) = (Facts::new(solver), mentions.in_affines, scop.preloaded().collect());
    let mut planner = Planner { scop, facts, guard, size: 0, limited, preloaded, computed, memory };

    // The context may rest on the stages, so it is checked rather than trusted. Knowing it early simplifies the rest.
    let mut floating: Vec<_> = scop
        .context
        .constraints()
        .iter()
        .map(|constraint| Assumption::Never {
            set: [constraint.negated()].into_iter().collect(),
            what: Hazard::OtherPath,
        })
        .collect();
    floating.splice(0..0, assumptions(&scop.stages).filter(|assumption| is_about_work(assumption)).cloned());

    for stages in scop.stages.split_inclusive(|stage| matches!(stage, Stage::Load(_))) {
        planner.assume_before_load(&mut floating, stages)?;
        if let Some(Stage::Load(param)) = stages.last() {
            planner.load(*param)?;
        }
    }
    planner.assume_before_load(&mut floating, &[])?;
    for assumption in &floating {
        planner.assume(assumption)?;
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

pub(super) struct Planner<'a> {
    pub scop: &'a Scop,
    pub facts: Facts<'a>,
    pub guard: Guard,
    size: usize,
    limited: BTreeSet<ParamId>,
    /// The parameters that may be had only at their `Stage::Load`.
    preloaded: BTreeSet<ParamId>,
    computed: BTreeSet<ParamId>,
    pub memory: Memory,
}

impl Planner<'_> {
    pub fn push(&mut self, step: Step) -> Result<(), Refusal> {
        if !self.guard.steps.contains(&step) {
            self.size += self.guard.step_size(&step);
            self.guard.steps.push(step);
        }
        if self.size > MOST_INSTRUCTIONS { Err(Refusal::TooLarge) } else { Ok(()) }
    }

    /// Checks the assumptions between two loads, and those among `floating` whose parameters are at hand.
    fn assume_before_load(&mut self, floating: &mut Vec<Assumption>, stages: &[Stage]) -> Result<(), Refusal> {
        let is_ready = |assumption: &mut Assumption| {
            self.are_at_hand(Mentions::of(|all| all.assumption(self.scop, assumption)).all)
        };
        let ready: Vec<_> = floating.extract_if(.., is_ready).collect();
        let (work, context): (Vec<_>, Vec<_>) = ready.iter().partition(|assumption| is_about_work(assumption));
        let staged = assumptions(stages).filter(|assumption| !is_about_work(assumption));
        let (about_memory, about_integers): (Vec<_>, Vec<_>) = staged.partition(|it| it.is_about_memory());
        // Small sizes leave first. Addresses come last, when the domains are known to be what the region runs.
        self.assume_together(work)?;
        self.assume_together(context.into_iter().chain(about_integers).collect())?;
        self.separate(&about_memory)
    }

    fn assume(&mut self, assumption: &Assumption) -> Result<(), Refusal> {
        self.assume_together(vec![assumption])
    }

    /// Checks single comparisons first, since knowing them often decides the alternatives of the others.
    fn assume_together(&mut self, assumptions: Vec<&Assumption>) -> Result<(), Refusal> {
        let (mut comparisons, mut others) = (Vec::new(), Vec::new());
        for assumption in assumptions {
            self.compute_all(Mentions::of(|all| all.assumption(self.scop, assumption)).all)?;
            let (condition, reason) = self.condition(assumption)?;
            match condition.as_constraint() {
                Some(constraint) => {
                    // Of two parallel comparisons, only the tighter stays.
                    let tighter: Polyhedron = [constraint.clone()].into_iter().collect();
                    comparisons.retain(|(other, _)| !tighter.plainly_implies(other));
                    comparisons.push((constraint.clone(), reason));
                    self.facts.learn(constraint);
                }
                None if condition.truth() == Some(true) => {}
                None => others.push((condition, reason)),
            }
        }
        for (constraint, reason) in comparisons {
            self.push(Step::Check((&constraint).into(), reason))?;
        }
        others.into_iter().try_for_each(|(condition, reason)| self.check(&condition, reason))
    }

    pub fn check(&mut self, condition: &Condition, reason: Reason) -> Result<(), Refusal> {
        let condition = self.facts.simplify(condition)?;
        if condition.truth() == Some(false) {
            return Err(Refusal::NeverPasses(text::purpose(reason, self.scop)));
        }
        for part in if let Condition::All(parts) = condition { parts } else { vec![condition] } {
            if let Some(constraint) = part.as_constraint() {
                self.facts.learn(constraint);
            }
            self.push(Step::Check(part, reason))?;
        }
        Ok(())
    }

    fn condition(&self, assumption: &Assumption) -> Result<(Condition, Reason), Refusal> {
        let (condition, hazard) = match assumption {
            Assumption::Never { set, what } => (self.never(set)?, *what),
            Assumption::NonNegative { domain, products, what } => (self.non_negative(domain, products)?, *what),
            Assumption::Same(left, right) => (Condition::Same(*left, *right), Hazard::OtherPath),
            _ => unreachable!("assumptions about memory have steps of their own"),
        };
        Ok((condition, Reason::Hazard(hazard)))
    }

    fn never(&self, set: &Polyhedron) -> Result<Condition, Refusal> {
        let Some(domain) = Ruler::new(&self.facts).domain(set)? else { return Ok(true.into()) };
        // A projection may add points, as it does to a set that only parity makes empty.
        let is_empty = set.vars().iter().any(|var| !var.is_param()) && self.facts.rules_out(set)?;
        Ok(if is_empty { true.into() } else { Condition::outside(&domain.when) })
    }

    fn non_negative(&self, points: &Polyhedron, products: &[(Affine, Affine)]) -> Result<Condition, Refusal> {
        if let [(_, linear)] = &collected(products)[..] {
            return self.never(&points.with([Constraint::less(linear, 0)]));
        }
        let ruler = Ruler::new(&self.facts);
        let Some(domain) = ruler.domain(points)? else { return Ok(true.into()) };
        let least = ruler.extent_of_sum(&domain, products)?.low;
        Ok(Condition::any([Condition::outside(&domain.when), Condition::at_most(0.into(), least)]))
    }

    fn inputs(&self, param: ParamId) -> BTreeSet<ParamId> {
        Mentions::of(|all| all.source(self.scop, &self.scop[param].source)).all
    }

    /// The parameters that are still to be computed for `params`, each after its inputs.
    fn missing(&self, mut params: BTreeSet<ParamId>) -> Vec<ParamId> {
        let mut missing = Vec::new();
        while let Some(param) = params.pop_last() {
            if !self.computed.contains(&param) {
                missing.push(param);
                params.extend(self.inputs(param).into_iter().filter(|&input| input < param));
            }
        }
        missing.reverse();
        missing
    }

    fn are_at_hand(&self, params: BTreeSet<ParamId>) -> bool {
        !self.missing(params).into_iter().any(|param| self.preloaded.contains(&param))
    }

    pub fn compute_all(&mut self, params: BTreeSet<ParamId>) -> Result<(), Refusal> {
        for param in self.missing(params) {
            if self.preloaded.contains(&param) {
                return Err(Refusal::ReadTooEarly(self.scop[param].name.clone()));
            }
            self.define(param)?;
        }
        Ok(())
    }

    fn load(&mut self, param: ParamId) -> Result<(), Refusal> {
        if self.computed.contains(&param) {
            return Ok(());
        }
        self.compute_all(self.inputs(param))?;
        self.define(param)
    }

    fn define(&mut self, param: ParamId) -> Result<(), Refusal> {
        self.computed.insert(param);
        self.push(Step::Compute(param))?;
        let fixed = |var| if let Var::Param(ParamId(at)) = var { self.guard.ranges[at] } else { Interval::WORD };
        let source = &self.scop[param].source;
        let mut range = Interval::of_source(self.scop, source, &fixed);
        if self.limited.contains(&param) && !Interval::LIMITED.contains(range) {
            range = range.intersect(Interval::LIMITED);
            if range.low > range.high {
                return Err(Refusal::NeverPasses(text::purpose(Reason::Hazard(Hazard::Wrap), self.scop)));
            }
            self.push(Step::Limit(param))?;
        }
        self.guard.ranges[param.0] = range;
        let learned = Interval::of_source(self.scop, source, &|var| self.facts.range(var));
        self.facts.narrow(Var::Param(param), range.intersect(learned));
        if let Source::Extremum(bound @ (Bound::Min(parts) | Bound::Max(parts))) = source {
            let sign = if matches!(bound, Bound::Min(_)) { 1 } else { -1 };
            for part in parts.iter().filter_map(|part| if let Bound::Affine(part) = part { Some(part) } else { None }) {
                self.facts.learn(Constraint::non_negative((part - Var::Param(param)) * sign));
            }
        }
        Ok(())
    }
}
