//! What the model says of the source's own instructions, where statements say only what they amount to.

use super::spelling::Spelling;
use super::{Access, ArrayId};
use crate::isl::{Failure, Solver};
use crate::math::{Affine, LoopId, ParamId, Polyhedron, Var};
use crate::plain::{BlockRef, LoopRef, ValueRef};

/// Its counters are those of the source's loops, whatever the statements have made of them.
#[derive(Clone, Default, PartialEq, Debug)]
pub struct Trace {
    /// The loads and stores that statements were built from.
    pub accesses: Vec<SourceAccess>,
    /// The arrays of which the statements leave out a store, since it puts back what is there.
    pub restored: Vec<ArrayId>,
    /// The arrays that nothing reads after the region.
    pub temporaries: Vec<ArrayId>,
    /// The arrays of which the region walks down one column, and a loop around it goes on to the next.
    pub columns: Vec<ArrayId>,
    /// The dimensions of the grid that those columns are a part of.
    pub grid_rank: usize,
    /// The loads that a parameter stands for.
    pub preloaded: Vec<(ValueRef, ParamId)>,
    pub starts: Vec<Start>,
    /// The branches that do not depend on data.
    pub branches: Vec<Branch>,
    pub spelling: Spelling,
}

/// Instances of an access that one formula describes.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Visit {
    pub loops: Vec<LoopId>,
    /// Its place among the region's instructions.
    pub sequence: usize,
    pub domain: Polyhedron,
    pub access: Access,
    pub bytes: i64,
}

#[derive(Clone, PartialEq, Debug)]
pub struct SourceAccess {
    pub instruction: ValueRef,
    pub is_write: bool,
    /// Whether data decides if it runs.
    pub is_conditional: bool,
    /// Bytes from the instruction's pointer, for a lane of a short vector.
    pub offset: i64,
    /// The least and greatest count of bytes that an index from data adds; nothing if they are not known.
    pub data_range: Option<(i64, i64)>,
    pub visits: Vec<Visit>,
}

/// The first value of a loop's counter, for each piece of the domain around the loop.
#[derive(Clone, PartialEq, Debug)]
pub struct Start {
    pub of: LoopRef,
    pub id: LoopId,
    pub pieces: Vec<(Polyhedron, Affine)>,
    /// For a collapsed loop, the digits before `id`, each with the number of values that the one after it takes.
    /// The pieces then give the first position.
    pub outer: Vec<(LoopId, Affine)>,
}

/// The branch that ends `block` has this `value` exactly in `domain`.
#[derive(Clone, PartialEq, Debug)]
pub struct Branch {
    pub block: BlockRef,
    pub loops: Vec<LoopId>,
    pub value: bool,
    pub domain: Vec<Polyhedron>,
}

impl Visit {
    /// Disjoint parts of the domain that hold the first instance at each place, and few others.
    pub fn first_touches(&self, solver: &Solver) -> Result<Vec<Polyhedron>, Failure> {
        let mut pieces = vec![self.domain.clone()];
        for var in self.loops.iter().map(|&id| Var::Iter(id)) {
            let is_repeated =
                |earlier: &Affine| self.access.subscripts.iter().all(|it| it.substitute(var, earlier) == *it);
            // Two buffers that trade places come back after two iterations.
            let Some(earlier) = [1, 2].map(|back| Affine::from(var) - back).into_iter().find(is_repeated) else {
                continue;
            };
            let repeats = self.domain.substitute(var, &earlier);
            let rests = pieces.iter().map(|piece| solver.subtract(piece, &repeats));
            pieces = rests.collect::<Result<Vec<_>, _>>()?.concat();
        }
        Ok(pieces)
    }
}

impl Trace {
    /// Whether the model has loops for it that the source does not, as for a block operation.
    pub fn has_extra_loops(&self, visit: &Visit) -> bool {
        visit
            .loops
            .iter()
            .any(|&id| self.starts.iter().all(|start| start.id != id && start.outer.iter().all(|digit| digit.0 != id)))
    }

    pub fn writes(&self, array: ArrayId) -> impl Iterator<Item = (&SourceAccess, &Visit)> {
        let writes = self.accesses.iter().filter(|source| source.is_write);
        let visits = writes.flat_map(|source| source.visits.iter().map(move |visit| (source, visit)));
        visits.filter(move |(_, visit)| visit.access.array == array)
    }
}
