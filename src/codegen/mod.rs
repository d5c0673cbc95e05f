//! Builds the guard and the new loops apart from the function, and then splices them in.

pub mod control;
mod frame;
pub mod runtime;
mod sibling;

pub use frame::Frame;
pub use sibling::{GENERATED_FUNCTION, add_sibling};

/// Scratch arrays start on a cache line, which also suits the widest vectors.
pub const SCRATCH_ALIGN: i64 = 64;
