//! Cuts off the thin edges in which other statements stand in for the main one, as clamped subscripts make them.

use super::Search;
use crate::math::{Affine, Var};
use crate::schedule::scope::Part;
use crate::schedule::script::{Cursor, Draft};
use crate::schedule::tree::Axis;

/// A statement of the main one's depth with less than this share of its instances may be an edge's.
pub(super) const SLIVER_SHARE: f64 = 0.1;
/// An edge takes at most this share of its axis.
const EDGE_SHARE: f64 = 0.15;

impl Search<'_> {
    /// One edge in the source's order, and the rest searched again. `axes` are those that the scope allows.
    pub(super) fn without_border(&self, scope: &Cursor, axes: &[Axis]) -> Option<Draft> {
        let main = scope.main();
        let is_sliver =
            |part: &&Part| part.free.len() == main.free.len() && part.shape.count < SLIVER_SHARE * main.shape.count;
        let slivers: Vec<_> = scope.parts.iter().filter(is_sliver).collect();
        let (axis, last, is_leading) = axes.iter().filter(|axis| scope.is_independent(axis)).find_map(|axis| {
            let edge = |is_leading| Some((axis, self.widest_edge(main, &slivers, axis, is_leading)?, is_leading));
            edge(true).or_else(|| edge(false))
        })?;
        let (inner, fork) = scope.fork(self.subject, axis, &last)?;
        let (edge, rest) = (&fork.sides[usize::from(!is_leading)], &fork.sides[usize::from(is_leading)]);
        (rest.parts.len() < scope.parts.len()).then_some(())?;
        let (edge, rest) = (self.source_order(edge)?, self.schedule(rest)?.draft);
        self.wrap(scope, &inner, fork.join(if is_leading { [edge, rest] } else { [rest, edge] }))
    }

    /// The last position before the cut that leaves the most slivers at one end of an axis.
    fn widest_edge(&self, main: &Part, slivers: &[&Part], axis: &Axis, is_leading: bool) -> Option<Affine> {
        let guess = |bound: &Affine| bound.evaluate(&|var| self.model.guesses.value(var));
        let ends = |part: &Part| {
            let (lowers, uppers) = part.instances.range(axis.position(part.statement), &Var::is_param);
            lowers.into_iter().max_by_key(guess).zip(uppers.into_iter().min_by_key(guess))
        };
        let (first, last) = slivers.first().and_then(|_| ends(main)).map(|ends| (guess(&ends.0), guess(&ends.1)))?;
        let depth = |cut: &Affine| if is_leading { guess(cut) - first + 1 } else { last - guess(cut) };
        let cuts =
            slivers.iter().filter_map(|part| ends(part)).map(|(low, high)| if is_leading { high } else { low - 1 });
        cuts.filter(|cut| depth(cut) as f64 <= EDGE_SHARE * (last - first) as f64).max_by_key(depth)
    }
}
