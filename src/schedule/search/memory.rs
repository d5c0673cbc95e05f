//! Remembers the best draft for each group. Every fusion that is tried comes to its members' inner loops again.

use std::cell::RefCell;
use std::rc::Rc;

use super::{Candidate, Search};
use crate::math::{LoopId, Polyhedron};
use crate::schedule::script::{Cursor, Name};
use crate::schedule::tree::{Axis, Band, BandKind, Tree};
use crate::scop::StmtId;

#[derive(Default)]
pub struct Memory(RefCell<Vec<(Question, Candidate)>>);

/// All that the search for a group depends on, but for the coordinates of the bands around it.
#[derive(PartialEq)]
struct Question {
    parts: Vec<(StmtId, Vec<LoopId>, Rc<Polyhedron>)>,
    bands: Vec<Enclosing>,
    axes: Vec<Axis>,
    last_band: Option<Name>,
    open_splits: usize,
    is_wary: bool,
}

/// A band as the group's statements see it.
#[derive(PartialEq)]
struct Enclosing {
    step: i64,
    kind: BandKind,
    is_independent: bool,
    is_permutable: bool,
    named_after: Option<LoopId>,
    axis: Axis,
}

impl Search<'_> {
    pub(super) fn remembering(&self, scope: &Cursor, search: impl FnOnce() -> Option<Candidate>) -> Option<Candidate> {
        let Some(question) = self.question(scope) else { return search() };
        if let Some((_, known)) = self.memory.0.borrow().iter().find(|(asked, _)| *asked == question) {
            return Some(known.clone());
        }
        let best = search()?;
        // Splits and lanes refer to the bands around them by their coordinates.
        let has_splits = best.draft.tree().nodes().iter().any(|node| matches!(node, Tree::Split(..)));
        if !has_splits || scope.bands.is_empty() {
            self.memory.0.borrow_mut().push((question, best.clone()));
        }
        Some(best)
    }

    fn question(&self, scope: &Cursor) -> Option<Question> {
        let statements: Vec<_> = scope.statements().collect();
        // A lone statement is in no fusion.
        (self.scop.statements.len() > 1 && scope.strips().next().is_none()).then_some(())?;
        let of_band = |&Band { step, kind, is_independent, is_permutable, ref axis, .. }: &Band| {
            let (named_after, axis) = (axis.named_after(self.scop), axis.only(&statements));
            Enclosing { step, kind, is_independent, is_permutable, named_after, axis }
        };
        Some(Question {
            parts: scope.parts.iter().map(|part| (part.statement, part.free.clone(), part.instances.clone())).collect(),
            bands: scope.bands.iter().map(of_band).collect(),
            axes: scope.settled_axes()?.to_vec(),
            last_band: scope.last_band_name(self.subject),
            open_splits: self.open_splits.get(),
            is_wary: self.is_wary.get(),
        })
    }
}
