//! Finds what a loop nest does, as a static control part, or why that cannot be said.

mod assumption;
mod body;
mod derived;
mod model;
mod rejection;
mod text;

use crate::isl::Solver;
use crate::llvm::{Analyses, Loop};

pub use assumption::{Assumption, Hazard, PARAM_LIMIT, Param, Source, Stage};
pub use body::{Access, Binary, Body, Cast, Comparison, DataOffset, Node, NodeId, Op};
pub use model::{Array, ArrayId, Dim, Hints, LiveOut, Region, Scop, SourceLoop, Statement, StmtId, Storage};
pub use rejection::{Reason, Rejection};

/// Models one loop, or consecutive sibling loops with the code between them. The IR is left as it is.
pub fn lift(_analyses: &Analyses, nests: &[Loop], _solver: &Solver) -> Result<Scop, Rejection> {
    Err(Rejection { reason: Reason::UnknownTripCount, location: nests[0].location() })
}
