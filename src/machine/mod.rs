//! The processor as the cost model sees it: a table for each family, and the prices of instructions that follow from it.
//!
//! The schedule counts the instructions that a tree will become and the vectorizer those of a plan. Both take every
//! price from here, in cycles.

mod access;
mod families;
mod operation;
mod prices;
mod real;
mod table;
#[cfg(test)]
mod tests;
mod work;

pub use access::{CACHE_LINE, Direction, Scattered};
pub use operation::Operation;
pub use prices::{InstructionSet, Prices};
pub use real::Real;
pub use table::Latencies;
pub use work::Work;
