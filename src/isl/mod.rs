//! A safe wrapper over isl, in which errors and exhausted budgets are values.

mod flow;
mod raw;
mod read;
mod scheduler;
mod solver;

pub use flow::{Difference, Event, Store};
pub use read::{Piece, Relation, Tuple, Unreadable};
pub use scheduler::{Instances, Precedence};
pub use solver::{Failure, Solver};

/// The version of the isl that is linked in.
pub fn version() -> String {
    // SAFETY: isl returns a static C string.
    unsafe { std::ffi::CStr::from_ptr(raw::isl_version()) }.to_string_lossy().trim().to_owned()
}
