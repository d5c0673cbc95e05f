//! Tells whether statements use the same data, without which fusing their loops gains nothing.

use super::Search;
use crate::math::{Affine, Var};
use crate::scop::{Access, StmtId};

impl Search<'_> {
    pub(super) fn share_data(&self, first: &[StmtId], second: &[StmtId]) -> bool {
        let shares = |a: StmtId, b: StmtId| {
            let accesses = |of: StmtId| self.scop[of].body.accesses().map(move |(_, access)| (of, access));
            self.scop[a].loops == self.scop[b].loops
                || accesses(a).any(|mine| accesses(b).any(|theirs| self.meet(mine, theirs)))
        };
        first.iter().any(|&a| second.iter().any(|&b| shares(a, b)))
    }

    /// Parts of an array meet at all sizes if each subscript's ranges have an end in common. Others, as the first rows
    /// and the last, meet only by the accident of the guessed sizes.
    fn meet(&self, (a, mine): (StmtId, &Access), (b, theirs): (StmtId, &Access)) -> bool {
        let (array, other) = (&self.scop[mine.array], &self.scop[theirs.array]);
        if mine.array != theirs.array {
            return !array.dims.is_empty() && array.storage == other.storage;
        }
        let are_near = |ours: &[Affine], others: &[Affine]| {
            ours.iter().any(|end| others.iter().any(|other| end.terms() == other.terms()))
        };
        mine.subscripts.iter().zip(&theirs.subscripts).all(|(mine, theirs)| {
            // Running out shows in `is_exhausted`.
            if self.solver.charge(self.scop[a].domain.constraints().len() * 10).is_err() {
                return true;
            }
            let [ours, others] =
                [(a, mine), (b, theirs)].map(|(of, subscript)| self.scop[of].domain.range(subscript, &Var::is_param));
            are_near(&ours.0, &others.0) || are_near(&ours.1, &others.1)
        })
    }
}
