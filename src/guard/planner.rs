//! Adds steps to a guard: computes parameters, and reduces assumptions about integers to conditions on them.

use std::collections::BTreeSet;

use super::extent::{Extent, Ruler, collected};
use super::facts::Facts;
use super::formula::Condition;
use super::interval::Interval;
use super::mentions::Mentions;
use super::{Guard, MOST_INSTRUCTIONS, Reason, Refusal, Step, text};
use crate::isl::Solver;
use crate::math::{Affine, Bound, Constraint, ParamId, Polyhedron, Var};
use crate::scop::{Assumption, Hazard, Scop, Source};

pub(super) struct Planner<'a> {
    pub scop: &'a Scop,
    pub facts: Facts<'a>,
    pub guard: Guard,
    size: usize,
    limited: BTreeSet<ParamId>,
    /// The parameters that may be had only at their `Stage::Load`.
    preloaded: BTreeSet<ParamId>,
    computed: BTreeSet<ParamId>,
}

impl<'a> Planner<'a> {
    /// `limited` are the parameters that `PARAM_LIMIT` applies to.
    pub fn new(scop: &'a Scop, limited: BTreeSet<ParamId>, solver: &'a Solver) -> Self {
        let guard = Guard { ranges: vec![Interval::WORD; scop.params.len()], ..Guard::default() };
        let (facts, preloaded) = (Facts::new(solver), scop.preloaded().collect());
        Self { scop, facts, guard, size: 0, limited, preloaded, computed: BTreeSet::new() }
    }

    pub fn push(&mut self, step: Step) -> Result<(), Refusal> {
        if !self.guard.steps.contains(&step) {
            self.size += self.guard.step_size(&step);
            self.guard.steps.push(step);
        }
        if self.size > MOST_INSTRUCTIONS { Err(Refusal::TooLarge) } else { Ok(()) }
    }

    /// Checks single comparisons first, since knowing them often decides the alternatives of the others.
    pub fn assume_together(&mut self, assumptions: Vec<&Assumption>) -> Result<(), Refusal> {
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

    pub fn are_at_hand(&self, params: BTreeSet<ParamId>) -> bool {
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

    pub fn load(&mut self, param: ParamId) -> Result<(), Refusal> {
        if self.computed.contains(&param) {
            return Ok(());
        }
        self.compute_all(self.inputs(param))?;
        self.define(param)
    }

    fn define(&mut self, param: ParamId) -> Result<(), Refusal> {
        self.computed.insert(param);
        if let Source::Greatest(entries) = &self.scop[param].source {
            let extent = Extent::along(&entries.domain, Var::Iter(entries.loops[0]));
            self.push(Step::FindGreatest(param, extent.ok_or(Refusal::UnknownExtent)?))?;
        }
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
