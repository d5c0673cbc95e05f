//! Builds the guard and the new loops apart from the function, and then splices them in.

pub mod control;
mod emit;
mod frame;
mod generate;
mod growth;
mod install;
pub mod runtime;
mod scratch;
mod sibling;

use std::fmt;

pub use frame::Frame;
pub use generate::{Generated, Setting, generate};
pub use install::install;
pub use sibling::add_sibling;

/// Scratch arrays start on a cache line, which also suits the widest vectors.
pub const SCRATCH_ALIGN: i64 = 64;

/// Why no code was generated for a region.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Error {
    NoAllocator,
    /// It would read a value that only the original loops of another transformed region compute, or the reverse.
    Entangled,
    TooLarge,
    FunctionTooLarge,
    Internal(String),
    Panic(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoAllocator => {
                f.write_str("the new code needs memory from the heap, and this build has no allocator")
            }
            Self::Entangled => f.write_str("it shares a value with the inside of a nest that is transformed already"),
            Self::TooLarge => f.write_str("the new code would be larger than the budget allows"),
            Self::FunctionTooLarge => f.write_str("the function has gained as much code as the budget allows"),
            Self::Internal(cause) => write!(f, "internal error while generating code: {}", cause.trim()),
            Self::Panic(sentence) => f.write_str(sentence),
        }
    }
}
