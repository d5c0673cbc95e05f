//! Lines up the loops of different statements, so that they can share bands.

use super::Search;
use crate::math::{Affine, LoopId, Var};
use crate::schedule::scope::{Distance, Part, Scope};
use crate::schedule::tree::{Axis, Placement};

/// Shifting a statement further than this no longer keeps its data near the others'.
const LONGEST_SHIFT: i64 = 32;
const SAME_LOOP_VOTES: usize = 1000;

impl Search<'_> {
    /// One axis for each free counter of the main statement, outermost first. Dependences may run against them.
    pub(super) fn axes(&self, scope: &Scope) -> Vec<Axis> {
        let main = scope.main();
        let along = |part: &Part, counter| Placement {
            statement: part.statement,
            position: Var::Iter(counter).into(),
            counter: Some(counter),
        };
        let mut axes: Vec<Vec<Placement>> = main.free.iter().map(|&counter| vec![along(main, counter)]).collect();
        let mut others: Vec<_> = scope.parts.iter().filter(|part| part.statement != main.statement).collect();
        others.sort_by_key(|part| std::cmp::Reverse(part.free.len()));
        for part in others {
            let mut matches: Vec<_> = (0..axes.len())
                .flat_map(|axis| part.free.iter().map(move |&counter| (axis, counter)))
                .map(|(axis, counter)| {
                    let votes = self.votes(&axes[axis], part, counter);
                    let is_feasible =
                        votes >= SAME_LOOP_VOTES || self.is_feasible(scope, &axes[axis], &along(part, counter));
                    (is_feasible, votes, axis, counter)
                })
                .collect();
            matches.sort_by_key(|&(is_feasible, votes, ..)| std::cmp::Reverse((is_feasible, votes)));
            let (placed, mut used) = (axes[0].len(), Vec::new());
            for &(is_feasible, _, axis, counter) in &matches {
                if is_feasible && axes[axis].len() == placed && !used.contains(&counter) {
                    axes[axis].push(along(part, counter));
                    used.push(counter);
                }
            }
            // Along the other axes the statement has no loop, and sits wherever its dependences put it.
            for (at, axis) in axes.iter_mut().enumerate().filter(|(_, axis)| axis.len() == placed) {
                let counters =
                    matches.iter().filter(|found| found.2 == at).map(|found| Affine::from(Var::Iter(found.3)));
                let var = Var::Iter(main.free[at]);
                let ends = main.instances.lower_bounds(var).into_iter().chain(main.instances.upper_bounds(var));
                let positions = ends.filter(Affine::is_invariant).chain(counters).chain(self.meetings(axis, part));
                let place = |position| Placement { statement: part.statement, position, counter: None };
                let feasible = positions.map(place).filter(|place| self.is_feasible(scope, axis, place));
                let found = feasible
                    .min_by_key(|place| distances(scope, axis, place).filter(|&gap| gap != Distance::ZERO).count());
                axis.push(found.unwrap_or_else(|| place(0.into())));
            }
        }
        axes.into_iter().map(|axis| Axis(axis.into())).collect()
    }

    /// The positions at which the statements on an axis pass the fixed rows that another touches.
    fn meetings(&self, axis: &[Placement], part: &Part) -> Vec<Affine> {
        let mut positions = Vec::new();
        for place in axis.iter().filter(|place| place.counter.is_some()) {
            for (_, theirs) in self.scop[place.statement].body.stores() {
                let own = self.scop[part.statement].body.accesses().filter(|(_, mine)| mine.array == theirs.array);
                for (fixed, moving) in own.flat_map(|(_, mine)| mine.subscripts.iter().zip(&theirs.subscripts)) {
                    let position = fixed - moving + &place.position;
                    if fixed.is_invariant() && position.is_invariant() && !positions.contains(&position) {
                        positions.push(position);
                    }
                }
            }
        }
        positions
    }

    /// Axes that may go in any order, with the longest strides first. Nests that differ only in the order of such loops
    /// then get the same candidates.
    pub(super) fn normalized(&self, scope: &Scope, mut axes: Vec<Axis>) -> Vec<Axis> {
        axes.sort_by_cached_key(|axis| {
            let far = self.spacings(scope, axis).filter(|spacing| *spacing > 1.into());
            let longest = self.spacings(scope, axis).max();
            std::cmp::Reverse((far.count(), longest, scope.is_independent(axis)))
        });
        axes
    }

    /// How strongly a counter resembles those already on an axis: it is the same loop, or moves the same subscripts.
    fn votes(&self, axis: &[Placement], part: &Part, counter: LoopId) -> usize {
        let own = &self.scop[part.statement].body;
        let is_summed = |body: &crate::scop::Body, counter| {
            body.stores()
                .all(|(_, access)| access.subscripts.iter().all(|subscript| !subscript.mentions(Var::Iter(counter))))
        };
        let mut votes = 0;
        for (other, other_counter) in
            axis.iter().filter_map(|place| Some((&self.scop[place.statement].body, place.counter?)))
        {
            votes += usize::from(other_counter == counter) * SAME_LOOP_VOTES;
            votes += usize::from(is_summed(own, counter) && is_summed(other, other_counter));
            for (a, mine) in own.accesses() {
                for (b, theirs) in other.accesses().filter(|(_, theirs)| theirs.array == mine.array) {
                    let slopes = mine.subscripts.iter().zip(&theirs.subscripts);
                    let slopes = slopes.map(|(mine, theirs)| {
                        (mine.coefficient(Var::Iter(counter)), theirs.coefficient(Var::Iter(other_counter)))
                    });
                    let weight = mine.subscripts.len() * if own[a].is_store() && other[b].is_store() { 4 } else { 1 };
                    votes += weight * slopes.filter(|&(mine, theirs)| mine != 0 && mine == theirs).count();
                }
            }
        }
        votes
    }

    /// Whether no dependence with the statements on the axis runs arbitrarily far backwards.
    fn is_feasible(&self, scope: &Scope, axis: &[Placement], new: &Placement) -> bool {
        distances(scope, axis, new).all(|distance| distance.least >= -LONGEST_SHIFT)
    }
}

/// How far the dependences between a new statement and those on an axis would reach along it.
fn distances<'a>(scope: &'a Scope, axis: &'a [Placement], new: &'a Placement) -> impl Iterator<Item = Distance> + 'a {
    let position = move |statement| {
        axis.iter().chain([new]).find(|place| place.statement == statement).map(|place| &place.position)
    };
    let touching = scope.ordered_links().filter(|link| (link.source == new.statement) != (link.sink == new.statement));
    touching.filter_map(move |link| Some(link.between(position(link.source)?, position(link.sink)?)))
}

/// The axis with each statement delayed just enough that no dependence runs backwards, if that is possible.
pub fn shifted(scope: &Scope, axis: &Axis) -> Option<Axis> {
    let place = |statement| scope.place(statement);
    let needs: Vec<_> =
        scope.ordered_links().map(|link| (place(link.source), place(link.sink), link.along(axis).least)).collect();
    let mut delays = vec![0i64; scope.parts.len()];
    loop {
        let mut is_settled = true;
        for &(source, sink, least) in &needs {
            let needed = delays[source].saturating_sub(least);
            if needed > LONGEST_SHIFT {
                return None;
            }
            if needed > delays[sink] {
                (delays[sink], is_settled) = (needed, false);
            }
        }
        if is_settled {
            return Some(axis.map(|own| &own.position + delays[place(own.statement)]));
        }
    }
}

/// The axis, skewed by another as little as possible and shifted, so that no dependence runs backwards.
pub fn skewed(scope: &Scope, axis: &Axis, by: &Axis) -> Option<Axis> {
    const STEEPEST: i64 = 4;
    (0..=STEEPEST).find_map(|factor| shifted(scope, &axis.skewed(by, factor)))
}
