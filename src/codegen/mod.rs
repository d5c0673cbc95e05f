//! Builds the guard and the new loops as a subfunction, and then has the source's function call it.

mod emit;
mod gate;
mod generate;
mod growth;
mod install;
mod lifetimes;
mod scratch;
mod turn;

use std::fmt;

pub use generate::{Additions, Generated, Setting, generate};
pub use growth::{MOST_IN_A_FUNCTION, size};
pub use install::install;
pub use turn::Turn;

use crate::target::MOST_SCRATCH_BYTES;

/// Why no code was generated for a region.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Error {
    NoPool,
    TooMuchScratch,
    /// Local variables that the source keeps in one place of the stack would have to exist together.
    SharedStack,
    /// A local variable exists on only some of the ways into the region.
    UnclearLifetime,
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
            Self::NoPool => {
                f.write_str("the new code needs scratch memory, which code for a kernel or for firmware does not get")
            }
            Self::TooMuchScratch => {
                write!(f, "the new code would need more than {} MiB of scratch memory", MOST_SCRATCH_BYTES >> 20)
            }
            Self::SharedStack => f.write_str(
                "local arrays in separate scopes share their stack, and new loops would need them all at once",
            ),
            Self::UnclearLifetime => f.write_str("a local variable that it declares may exist before it already"),
            Self::Entangled => f.write_str("it shares a value with the inside of a nest that is transformed already"),
            Self::TooLarge => f.write_str("the new code would be larger than the budget allows"),
            Self::FunctionTooLarge => f.write_str("the function has gained as much code as the budget allows"),
            Self::Internal(cause) => write!(f, "internal error while generating code: {}", cause.trim()),
            Self::Panic(sentence) => f.write_str(sentence),
        }
    }
}
