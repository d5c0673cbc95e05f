//! What guards, workers and new loops are all built with.

pub mod control;
mod frame;
pub mod operations;
pub mod outcome;
pub mod pool;
pub mod processor;
pub mod runtime;
mod sibling;

pub use frame::{Buffer, Frame};
pub use sibling::add_sibling;

/// Scratch arrays start on a cache line, which also suits the widest vectors.
pub const SCRATCH_ALIGN: i64 = 64;
