//! Finishes a draft by rule, keeping the remaining loops in the source's order.

use num_rational::Rational64;

use super::Search;
use super::axes::skewed;
use crate::schedule::cost::spacing;
use crate::schedule::scope::{Link, Scope};
use crate::schedule::script::{Cursor, Draft};
use crate::schedule::tree::{Axis, BandKind};
use crate::scop::StmtId;

impl Search<'_> {
    /// The loops exactly as the source has them.
    pub(super) fn source_order(&self, scope: &Cursor) -> Option<Draft> {
        if scope.main().free.is_empty() {
            return scope.bare_in(self.subject, &scope.statements().collect::<Vec<_>>());
        }
        let runs = scope.parts.chunk_by(|a, b| !a.free.is_empty() && a.free.first() == b.free.first()).map(|run| {
            let scope = scope.only(&run.iter().map(|part| part.statement).collect::<Vec<_>>());
            let Some(axis) = scope.source_axis() else { return scope.bare(self.subject) };
            let inner = self.enter_each(&scope, &[&axis])?;
            self.wrap(&scope, &inner, self.source_order(&inner)?)
        });
        Some(Draft::sequence(runs.collect::<Option<Vec<_>>>()?))
    }

    /// The source's loops, distributed where the statements in them differ in extent or in taking vectors.
    pub(super) fn plain(&self, scope: &Cursor) -> Option<Draft> {
        let mut groups: Vec<Vec<StmtId>> = Vec::new();
        for component in scope.components() {
            match groups.last_mut() {
                Some(last) if self.belong_together(scope, last, &component) => last.extend(component),
                _ => groups.push(component),
            }
        }
        let drafts = groups.iter().map(|group| self.plain_group(&scope.only(group)));
        Some(Draft::sequence(drafts.collect::<Option<Vec<_>>>()?))
    }

    fn belong_together(&self, scope: &Scope, first: &[StmtId], second: &[StmtId]) -> bool {
        let (both, first, second) = (scope.only(&[first, second].concat()), scope.only(first), scope.only(second));
        let Some(axis) = both.source_axis() else { return both.main().free.is_empty() };
        // Statements at different fixed places, as on opposite borders, never run in the same iteration.
        let are_apart = scope.bands.iter().any(|band| {
            let [own, other] = [&first, &second].map(|side| band.axis.of(side.main().statement));
            (own.counter.is_none() || other.counter.is_none()) && own.position != other.position
        });
        if are_apart || !both.allows(&axis) {
            return false;
        }
        if both.main().free.len() > 1 {
            return true;
        }
        let takes_vectors =
            |scope: &Scope| self.subject.can_widen(scope, &axis, &scope.statements().collect::<Vec<_>>());
        let is_variable = |array: crate::scop::ArrayId| self.scop[array].dims.is_empty();
        let passes_scalar = both
            .links
            .iter()
            .any(|link| link.source != link.sink && is_variable(self.subject.dependences[link.dependence].array));
        first.main().instances == second.main().instances
            && (scope.vector_strip().is_some()
                || passes_scalar
                || takes_vectors(&both) == (takes_vectors(&first) || takes_vectors(&second)))
    }

    fn plain_group(&self, scope: &Cursor) -> Option<Draft> {
        if scope.main().free.is_empty() {
            return scope.bare(self.subject);
        }
        let mut axis = scope.source_axis()?;
        let is_last = scope.main().free.len() == 1;
        let jam = scope.strips().find(|strip| strip.kind == BandKind::Jam);
        let trailing = jam.or(scope.vector_strip()).filter(|strip| !strip.is_independent);
        if let Some(strip) = trailing.filter(|_| !scope.is_independent(&axis)) {
            // Each lane trails the one before, so that no lane waits for its neighbour within an iteration.
            let is_waiting = |link: &Link, axis: &Axis| link.along(&strip.axis).most > 0 && link.along(axis).least == 0;
            axis = skewed(scope, &axis, &strip.axis)?;
            if scope.links.iter().any(|link| is_waiting(link, &axis)) && scope.strips().count() == 1 {
                axis = axis.skewed(&strip.axis, 1);
            }
        }
        // A skew above may have turned the loop around, as `i + k` does to `k`.
        let backwards = axis.map(|place| -&place.position);
        let axis = [axis, backwards].into_iter().find(|axis| scope.allows(axis))?;
        if is_last && scope.strips().next().is_none() {
            return self.innermost(scope, &axis);
        }
        let lanes = self.lanes_along(scope, &axis);
        let (step, kind) = match scope.vector_strip() {
            None if is_last && lanes > 1 && scope.is_independent(&axis) && self.is_contiguous(scope, &axis) => {
                (lanes, BandKind::Vector { lanes })
            }
            Some(vector) if is_last && jam.is_none() && self.wants_transposing(scope, &vector.axis, &axis) => {
                let BandKind::Vector { lanes } = vector.kind else { return None };
                (self.transposed_columns(scope, lanes), BandKind::Jam)
            }
            _ => (1, BandKind::Serial),
        };
        self.then_plain(scope, self.enter(scope, &axis, step, kind))
    }

    /// The last loop of statements that are in no strip.
    pub(super) fn innermost(&self, scope: &Cursor, axis: &Axis) -> Option<Draft> {
        let inner = self.enter_each(scope, &[axis])?;
        self.wrap(scope, &inner, inner.bare(self.subject)?)
    }

    /// The lanes of one register, or 1 where these statements take no vectors.
    pub(super) fn lanes(&self, scope: &Scope) -> i64 {
        self.subject.register_lanes(scope).map_or(1, |lanes| self.options.vector_width.map_or(lanes, i64::from))
    }

    /// The lanes of a vector strip along an axis, within the limit that a pragma sets; 1 where there may be none.
    pub(super) fn lanes_along(&self, scope: &Scope, axis: &Axis) -> i64 {
        let lanes = self.lanes(scope);
        let asked = scope.statements().filter_map(|own| self.scop[axis.of(own).counter?].hints.fixed_lanes());
        asked.min().filter(|_| lanes > 1).map_or(lanes, i64::from)
    }

    /// For each access of the scope, its step along an axis in elements of its own size.
    pub(super) fn spacings<'s>(&'s self, scope: &'s Scope, axis: &'s Axis) -> impl Iterator<Item = Rational64> + 's {
        scope.statements().flat_map(move |statement| {
            let (body, counter) = (&self.scop[statement].body, axis.of(statement).counter);
            let in_memory = body.accesses().filter(|(_, access)| !self.scop[access.array].dims.is_empty());
            in_memory.map(move |(id, _)| counter.map_or(0.into(), |counter| spacing(&self.model, &body[id], counter)))
        })
    }

    pub(super) fn is_contiguous(&self, scope: &Scope, axis: &Axis) -> bool {
        self.spacings(scope, axis).all(|spacing| spacing <= 1.into())
    }

    /// Whether some access has its rows along `inner` and its columns along the vector.
    fn wants_transposing(&self, scope: &Scope, vector: &Axis, inner: &Axis) -> bool {
        self.spacings(scope, vector)
            .zip(self.spacings(scope, inner))
            .any(|(across, along)| across > 4.into() && along == 1.into())
    }
}
