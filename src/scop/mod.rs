//! Finds what a loop nest does, as a static control part, or why that cannot be said.

mod access;
mod advice;
mod algebra;
mod alignment;
mod assumption;
mod body;
mod call;
mod derived;
mod flow;
mod groups;
mod hints;
mod lift;
mod limits;
mod memory;
mod model;
mod names;
mod points;
mod premises;
mod regular;
mod rejection;
mod scalars;
mod symbolic;
mod text;
mod trace;

pub use access::{Access, ArrayId, DataOffset, NodeId};
pub use assumption::{Assumption, Hazard, LengthCheck, Need, PARAM_LIMIT, Param, Source, Stage, WIDEST_ARRAY};
pub use body::{Binary, Body, Cast, Comparison, Node, Op};
pub use call::{Call, Routine, Variant};
pub use groups::QUANTIZED_BLOCK;
pub use hints::Hints;
pub use lift::{lift, lift_for_step};
pub use limits::{Limits, Scan};
pub use model::{Array, Dim, LiveOut, Region, Scop, SourceLoop, Statement, StmtId, Storage};
pub use rejection::{Reason, Rejection};
pub use trace::{Branch, SourceAccess, Start, Trace, Visit};
