//! What the IR says, as plain data that needs no LLVM context: types, constants, intrinsics and source lines.
//!
//! What cannot be copied out of the IR is named by a number, and `llvm::Handles` turns that back into a handle.

mod compiled;
mod constant;
mod intrinsic;
mod location;
mod types;

pub use compiled::{Census, Compiled};
pub use constant::{Constant, Literal};
pub use intrinsic::Intrinsic;
pub use location::{Language, Location};
pub use types::{Lanes, POINTER_BYTES, Scalar, Vector};

use crate::math::index_type;

index_type!(
    /// An instruction, an argument or a global of the source.
    ValueRef
);
index_type!(BlockRef);
index_type!(LoopRef);
index_type!(LocationRef);
