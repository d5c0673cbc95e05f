//! Affine arithmetic as plain data. Questions that need integer programming go to `crate::isl`.

mod affine;
mod bound;
mod polyhedron;
mod system;

pub use affine::{Affine, Term, Var};
pub use bound::Bound;
pub use polyhedron::{Constraint, Polyhedron};
pub use system::System;

/// Defines a typed index into a table.
macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
        pub struct $name(pub usize);
    };
}
pub(crate) use index_type;

index_type!(
    /// A value that stays the same throughout a region.
    ParamId
);
index_type!(
    /// A loop of the source.
    LoopId
);
index_type!(
    /// A loop of the new schedule.
    Coord
);

pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}
