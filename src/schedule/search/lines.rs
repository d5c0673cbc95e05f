//! Runs whole lines side by side: vectors along an outer loop, around all that one of its iterations does.
//!
//! This takes no search, so it suits bodies of any size.

use super::Search;
use crate::schedule::scope::Scope;
use crate::schedule::script::{Cursor, Draft};
use crate::schedule::tree::{Axis, BandKind};
use crate::scop::StmtId;

/// The components of a region of single loops, with the statements between those put off until something needs them.
/// Only neighbours are fused.
pub fn with_loops_adjacent(scope: &Scope, components: Vec<Vec<StmtId>>) -> Vec<Vec<StmtId>> {
    if !scope.bands.is_empty() || scope.main().free.len() > 1 {
        return components;
    }
    let (mut ordered, mut waiting) = (Vec::new(), Vec::<Vec<StmtId>>::new());
    for component in components {
        if component.iter().all(|&own| scope.parts[scope.place(own)].free.is_empty()) {
            waiting.push(component);
            continue;
        }
        let feeds = |earlier: &Vec<StmtId>| {
            scope.links.iter().any(|link| earlier.contains(&link.source) && component.contains(&link.sink))
        };
        let needed = waiting.iter().rposition(feeds).map_or(0, |last| last + 1);
        ordered.extend(waiting.drain(..needed).chain([component]));
    }
    [ordered, waiting].concat()
}

impl Search<'_> {
    /// The source's loops, with so many registers of iterations of the one that suits that best, if any does.
    pub fn abreast(&self, registers: i64) -> Option<Draft> {
        self.lines(&self.root, registers).filter(|draft| draft.tree().bands().iter().any(|band| band.is_strip()))
    }

    fn lines(&self, scope: &Cursor, registers: i64) -> Option<Draft> {
        if scope.main().free.len() < 2 {
            return self.plain(scope);
        }
        let runs = scope.parts.chunk_by(|a, b| !a.free.is_empty() && a.free.first() == b.free.first()).map(|run| {
            let scope = scope.only(&run.iter().map(|part| part.statement).collect::<Vec<_>>());
            let Some(axis) = scope.source_axis().filter(|_| scope.main().free.len() > 1) else {
                return self.plain(&scope);
            };
            let inner = self.enter_each(&scope, &[&axis])?;
            let further = std::iter::successors(Some(inner.clone()), |at| self.enter_each(at, &[&at.source_axis()?]));
            let nearest = further.filter_map(|at| self.lane_distance(&at, &at.source_axis()?)).reduce(f64::min);
            if self.lane_distance(&scope, &axis).is_none_or(|own| nearest.is_some_and(|nearest| nearest <= own)) {
                return self.wrap(&scope, &inner, self.lines(&inner, registers)?);
            }
            let lanes = self.lanes_along(&scope, &axis);
            self.then_plain(&scope, self.enter(&scope, &axis, lanes * registers, BandKind::Vector { lanes }))
        });
        Some(Draft::sequence(runs.collect::<Option<Vec<_>>>()?))
    }

    /// How far apart in memory the lanes of a loop would be, on a logarithmic scale, if it can have any.
    fn lane_distance(&self, scope: &Cursor, axis: &Axis) -> Option<f64> {
        let lanes = self.lanes_along(scope, axis);
        let is_possible = lanes > 1 && scope.length(axis) >= lanes as f64 && scope.is_independent(axis);
        let logarithm = |spacing: num_rational::Rational64| (spacing.to_integer() as f64 + 1.0).ln();
        is_possible.then(|| self.spacings(scope, axis).map(logarithm).sum())
    }
}
