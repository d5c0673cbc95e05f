//! Strip-mines the loops between which an expanded scalar is passed, so that it needs only a tile's worth of copies.
//!
//! Tiles along axes that no dependence runs against can go around any legal tree, so nothing is searched again.

use std::ops::Range;

use super::{Candidate, Search};
use crate::schedule::cost::Scratch;
use crate::schedule::lifetime::copy_counters;
use crate::schedule::script::{Cursor, Draft};
use crate::schedule::tree::{Axis, BandKind, Placement};
use crate::scop::{Access, ArrayId, StmtId};

/// From a long piece of one loop, by a square that suits a product, down to a few rows that have to stay whole.
const TILE_SIZES: [i64; 5] = [1536, 192, 48, 16, 8];

impl Search<'_> {
    /// The draft, with tiles around each run of its parts that passes on a bulky variable, where that pays.
    pub(super) fn confined(&self, scope: &Cursor, candidate: Candidate) -> Candidate {
        let bulky = Scratch::of(&self.model, candidate.draft.tree(), &scope.bands).bulky;
        if bulky.is_empty() || self.blocks.is_some() {
            return candidate;
        }
        let mut parts = candidate.draft.into_parts();
        for run in self.runs(&parts, &bulky).into_iter().rev() {
            let whole = Draft::sequence(parts.drain(run.clone()));
            parts.insert(run.start, self.tiled(&scope.only(&whole.tree().statements()), whole, &bulky));
        }
        self.costed(scope, Draft::sequence(parts))
    }

    fn uses_of(&self, statement: StmtId, variable: ArrayId) -> impl Iterator<Item = &Access> {
        self.scop[statement].body.accesses().map(|(_, access)| access).filter(move |access| access.array == variable)
    }

    /// The disjoint runs of parts, in order, each of which holds all uses of some variables.
    fn runs(&self, parts: &[Draft], variables: &[ArrayId]) -> Vec<Range<usize>> {
        let run = |&variable: &ArrayId| {
            let uses =
                |part: &Draft| part.tree().statements().into_iter().any(|own| self.uses_of(own, variable).count() > 0);
            Some(parts.iter().position(uses)?..parts.iter().rposition(uses)? + 1)
        };
        let mut runs: Vec<_> = variables.iter().filter_map(run).collect();
        runs.sort_by_key(|run| run.start);
        runs.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            earlier.end = earlier.end.max(if overlaps { later.end } else { 0 });
            overlaps
        });
        runs
    }

    fn tiled(&self, scope: &Cursor, draft: Draft, variables: &[ArrayId]) -> Draft {
        let picks_copy = |axis: &Axis| {
            variables.iter().any(|&variable| {
                let uses = |user| self.uses_of(user, variable).map(move |access| (user, access));
                let uses: Vec<_> = scope.statements().flat_map(uses).collect();
                let counters = if uses.is_empty() { Vec::new() } else { copy_counters(&uses) };
                counters.into_iter().any(|counter| uses.iter().all(|&(user, _)| axis.of(user).counter == Some(counter)))
            })
        };
        // A tile that cut through a register tile would leave it only its slow edge version.
        let whole_strips = |axis: &Axis, size: i64| {
            let is_along =
                |place: &Placement| place.counter.is_some() && place.counter == axis.of(place.statement).counter;
            let strips =
                draft.tree().bands().into_iter().filter(|band| band.is_strip() && band.axis.0.iter().any(is_along));
            let widest = strips.map(|strip| strip.step).max().unwrap_or(1);
            (size / widest).max(1) * widest
        };
        let axes: Vec<_> = self.axes(scope).into_iter().filter(|axis| picks_copy(axis) && scope.allows(axis)).collect();
        let mut best = Some(self.costed(scope, draft.clone()));
        for count in (1..=axes.len()).rev() {
            for size in TILE_SIZES {
                let tile = |outer: Cursor, axis| self.enter(&outer, axis, whole_strips(axis, size), BandKind::Tile);
                let inner = axes[..count].iter().try_fold(scope.clone(), tile);
                let inner = inner.and_then(|inner| inner.with_axes_of(self.subject, scope).ok());
                let tiled = inner.and_then(|inner| self.wrap(scope, &inner, draft.clone()));
                let fits = |tiled: &Draft| Scratch::of(&self.model, tiled.tree(), &scope.bands).fits();
                self.consider(scope, &mut best, tiled.filter(fits));
            }
        }
        best.map_or_else(|| draft.clone(), |best| best.draft)
    }
}
