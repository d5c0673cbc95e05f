//! Finds the ranges of a loop in which each guard holds for all lanes or for none, and removes the decided guards.

use super::Planner;
use super::scope::{Scope, belongs_to, between, live_runs, loops};
use crate::isl::Failure;
use crate::math::{Affine, Bound, Constraint, Polyhedron, Var};
use crate::program::{Item, Loop, LoopKind};

/// A range gets its own copy of a loop's body only if it can hold this many positions.
const SHORTEST_RANGE: i64 = 4;

/// The constraints of one run that a loop can decide, each for all lanes.
struct Choice {
    /// Together they switch the run on.
    on: Vec<Constraint>,
    /// Any one of them switches it off.
    off: Vec<Constraint>,
    /// An equality holds only now and then.
    is_rare: bool,
}

/// A constraint that bounds `counter` from above ends a range; the others are tested on entry.
pub fn entry_and_limit(range: &Polyhedron, counter: Var, upper: Bound) -> (Polyhedron, Bound) {
    let entry = range.constraints().iter().filter(|constraint| constraint.upper_bound(counter).is_none());
    let ends = range.upper_bounds(counter).into_iter().map(Bound::from);
    (entry.cloned().collect(), Bound::min(ends.chain([upper])))
}

/// Whether guarded iterations may come before some range.
pub fn start_late(ranges: &[Polyhedron], counter: Var) -> bool {
    ranges.iter().any(|range| !range.lower_bounds(counter).is_empty())
}

impl Planner<'_> {
    /// What every run in a loop needs, and the loop does not change.
    pub(super) fn common_guard(&self, of: &Loop, scope: &Scope) -> Polyhedron {
        let runs = live_runs(&of.body);
        let inner = [vec![of], loops(&of.body)].concat();
        let changes = |variable| {
            inner.iter().any(|inner| belongs_to(variable, inner.coord))
                || scope.open_pieces().any(|piece| variable == Var::Lane(piece.coord) && piece.shape.width > 1)
        };
        let candidates = runs.iter().take(1).flat_map(|(run, _)| run.guard.constraints());
        let common = candidates.filter(|constraint| runs.iter().all(|(run, _)| run.guard.plainly_implies(constraint)));
        let fixed =
            common.map(|constraint| scope.constraint(constraint)).filter(|each| !each.expression().any_var(&changes));
        fixed.filter_map(|constraint| scope.in_all_lanes(&constraint)).collect()
    }

    /// One or two sets of conditions on `counter` and what lies outside, each worth a copy of the body without guards.
    /// The first has no constraint if there is nothing to decide.
    pub(super) fn fast_ranges(
        &self,
        of: &Loop,
        scope: &Scope,
        counter: Var,
        width: i64,
    ) -> Result<Vec<Polyhedron>, Failure> {
        let choices = choices(of, scope, counter);
        let is_long = |range: &Polyhedron| {
            let here = scope.known.intersect(range);
            let later = range.substitute(counter, &(Affine::from(counter) + (SHORTEST_RANGE - width).max(0)));
            self.solver.is_empty(&here.intersect(&later)).map(|is_empty| !is_empty)
        };
        // Also gives what would have had to hold for the runs that are switched off.
        let grow = |mut range: Polyhedron| -> Result<(Polyhedron, Vec<Polyhedron>), Failure> {
            let mut missed = Vec::new();
            for choice in &choices {
                let on = Polyhedron::from_iter(choice.on.iter().cloned());
                let off = choice.off.iter().map(|constraint| Polyhedron::from_iter([constraint.clone()]));
                let mut options: Vec<_> = [on.clone()].into_iter().chain(off).collect();
                options.rotate_left(choice.is_rare.into());
                for option in &options {
                    if is_long(&range.intersect(option))? {
                        range = range.intersect(option);
                        missed.extend(options.iter().filter(|&other| *option != on && other != option).cloned());
                        break;
                    }
                }
            }
            Ok((range, missed))
        };
        let (first, missed) = grow(Polyhedron::default())?;
        for seed in missed {
            if is_long(&seed)? && self.solver.is_empty(&scope.known.intersect(&first).intersect(&seed))? {
                return Ok(vec![first, grow(seed)?.0]);
            }
        }
        Ok(vec![first])
    }

    /// The same items, without the constraints that hold throughout the scope, and with a false guard on the runs that
    /// never happen in it.
    pub(super) fn decide_guards(&self, items: &[Item], scope: &Scope) -> Result<Vec<Item>, Failure> {
        let mut items = items.to_vec();
        self.decide_in_place(&mut items, scope)?;
        Ok(items)
    }

    fn decide_in_place(&self, items: &mut [Item], scope: &Scope) -> Result<(), Failure> {
        for item in items {
            match item {
                Item::Lanes { body, .. } => self.decide_in_place(body, scope)?,
                Item::Loop(inner) => {
                    let mut inside = scope.inside(inner);
                    if let LoopKind::Strip { .. } = inner.kind {
                        let start = Affine::from(Var::Coord(inner.coord));
                        let end = Bound::min([(&start + (inner.step - 1)).into(), scope.bound(&inner.upper)]);
                        inside.known.extend(between(&start.into(), Var::Lane(inner.coord), &end));
                    }
                    self.decide_in_place(&mut inner.body, &inside)?;
                }
                Item::Run(run) => run.guard = self.undecided(&run.guard, scope)?,
            }
        }
        Ok(())
    }

    fn undecided(&self, guard: &Polyhedron, scope: &Scope) -> Result<Polyhedron, Failure> {
        let (mut left, mut here) = (Polyhedron::default(), scope.known.clone());
        for constraint in guard.constraints() {
            let applied = scope.constraint(constraint);
            if !scope.known.plainly_implies(&applied) && !self.solver.implies(&scope.known, &applied)? {
                left.add(constraint.clone());
                here.add(applied);
            }
        }
        if !left.constraints().is_empty() && self.solver.is_empty(&here)? {
            left.add(Constraint::less(0, 0));
        }
        Ok(left)
    }
}

/// The choices that a loop has, for the runs that take most time first.
fn choices(of: &Loop, scope: &Scope, counter: Var) -> Vec<Choice> {
    let inner = loops(&of.body);
    let is_decidable = |constraint: &Constraint| {
        let expression = constraint.expression();
        // An outer loop gains nothing from deciding what an inner one decides as cheaply.
        let is_own = expression.any_var(&|variable| belongs_to(variable, of.coord));
        // A piece that has a mask anyway is there to run the lanes that differ.
        let is_masked =
            scope.open_pieces().any(|piece| piece.shape.is_masked && expression.mentions(Var::Lane(piece.coord)));
        (is_own || inner.is_empty() && !is_masked)
            && expression.slope(counter).is_some()
            && !expression.any_var(&|variable| inner.iter().any(|inner| belongs_to(variable, inner.coord)))
    };
    let mut runs = live_runs(&of.body);
    runs.sort_by_key(|&(run, depth)| std::cmp::Reverse((depth, run.body.nodes.len())));
    let choice = |guard: &Polyhedron| {
        let applied = guard.constraints().iter().map(|constraint| scope.constraint(constraint));
        let decidable: Polyhedron = applied.filter(is_decidable).collect();
        let for_all = |change: fn(&Constraint) -> Constraint| -> Vec<_> {
            let each = decidable.constraints().iter().filter_map(|constraint| scope.in_all_lanes(&change(constraint)));
            each.filter(|constraint| constraint.expression().slope(counter).is_some()).collect()
        };
        let is_rare = decidable.equalities().next().is_some();
        Choice { on: for_all(Constraint::clone), off: for_all(Constraint::negated), is_rare }
    };
    runs.iter().map(|(run, _)| choice(&run.guard)).filter(|choice| !choice.on.is_empty()).collect()
}
