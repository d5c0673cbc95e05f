//! Chooses a script for a model's statement instances or follows a given one, checks the order, and lowers it to loops.

mod cause;
mod check;
mod choose;
mod clips;
mod cost;
mod dependence;
mod guess;
mod idle;
pub mod imported;
mod lifetime;
mod loosen;
mod lower;
mod magnitude;
mod obstacle;
mod operands;
mod parallel;
mod range;
mod realize;
mod scope;
pub mod script;
mod search;
mod setback;
mod shape;
#[cfg(test)]
mod tests;
mod times;
mod tree;
pub mod words;
mod work;
mod workers;

pub use cause::{Cause, Remedy};
pub use choose::{Goal, Offer, Proposer};
pub use dependence::{Dependence, dependences};
pub use guess::{Dimension, Guesses, Space, spans};
pub use idle::has_wide_remainder_bound;
pub use realize::{Schedule, follow};
pub use setback::Setback;
pub use times::source_times;
pub use tree::{Band, BandKind, Tree};
