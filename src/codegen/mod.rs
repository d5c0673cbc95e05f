//! Builds the guard and the new loops apart from the function, and then splices them in.

mod emit;
mod generate;
mod growth;
mod install;
mod scratch;

use std::fmt;

pub use generate::{Generated, Setting, generate};
pub use growth::size;
pub use install::install;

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
