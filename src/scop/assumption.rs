//! The values that a region does not change, and what its model assumes of them.

use super::{Access, ArrayId, Visit};
use crate::math::{Affine, Bound, ParamId, Polyhedron};
use crate::plain::{Constant, Scalar, ValueRef};

/// Every parameter that appears in an affine expression is a 64-bit integer of smaller magnitude than this.
/// The guard checks that where the type does not show it, so sums of a few of them never overflow.
pub const PARAM_LIMIT: i64 = 1 << 44;
/// The offsets in a written array are no further apart than this many bytes, so no two of them wrap to one address.
pub const WIDEST_ARRAY: i64 = 1 << 61;

/// A value of any scalar type. It depends on earlier parameters only.
#[derive(Clone, PartialEq, Debug)]
pub struct Param {
    pub name: String,
    pub ty: Scalar,
    pub source: Source,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Source {
    /// An integer that another parameter is computed from.
    Constant(Constant),
    /// Any other constant, such as an address, or a value that is defined before the region.
    Outside(ValueRef),
    /// What an instruction of the region that touches no memory computes from these operands. It may not have run,
    /// unless it has a `Stage::Load`.
    Computed {
        instruction: ValueRef,
        operands: Vec<ParamId>,
    },
    /// What a load of the region reads at this pointer. It has a `Stage::Load`.
    Loaded {
        instruction: ValueRef,
        address: ParamId,
    },
    /// An integer widened to 64 bits.
    Extended {
        of: ParamId,
        signed: bool,
    },
    /// A pointer's distance in bytes from another. The guard fails unless both lie in one half of the address space,
    /// where the distance has the sign that comparing them gives.
    Distance {
        to: ParamId,
        from: ParamId,
    },
    /// How many bytes a pointer can move up, or else down, and stay in its half of the address space; or a number just
    /// inside `PARAM_LIMIT`, if that is less.
    Room {
        of: ParamId,
        above: bool,
    },
    /// A pointer plus bytes.
    Offset {
        base: ParamId,
        bytes: Affine,
    },
    Extremum(Bound),
    /// The guard fails if this overflows.
    Product(Affine, Affine),
    /// The guard fails unless the divisor is not zero and leaves no remainder.
    Quotient(Affine, Affine),
    /// A quotient rounded down. The guard fails unless the divisor is positive.
    Floor(Affine, Affine),
    /// The length that the `rows` of a table are assumed to share, read at `entry`, and less the field `minus` if it
    /// is the distance between two. The rows have a `Var::Local` for each subscript. It has a `Stage::Load`.
    Length {
        rows: Polyhedron,
        entry: Access,
        minus: Option<i64>,
    },
    /// The greatest of a table's entries along one loop. The guard fails unless all are positive, and their mean is at
    /// least half of it. It has a `Stage::Load`.
    Greatest(Visit),
    /// The address of the calling thread's `errno`.
    Errno,
}

/// A step of the guard. Parameters that read no memory are computed where they are first needed.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Stage {
    /// Reads a parameter from memory, or computes one that could trap, which the stages before have made safe.
    /// Only `Reader::preload` stages one.
    Load(ParamId),
    Assume(Assumption),
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Assumption {
    /// No values of the variables other than parameters lie in `set`.
    Never {
        set: Polyhedron,
        what: Hazard,
    },
    /// Throughout `domain`, the sum of these products is not negative; each first factor is over parameters.
    NonNegative {
        domain: Polyhedron,
        products: Vec<(Affine, Affine)>,
        what: Hazard,
    },
    /// Two parameters of one type are equal.
    Same(ParamId, ParamId),
    Length(LengthCheck),
    /// The entries of a table, along one loop, are its counter plus one number.
    Regular(Visit),
    /// The entries of an array's table that data may pick lie in the bytes of this object.
    Inside {
        array: ArrayId,
        object: ParamId,
        bytes: Affine,
    },
    /// What data add to the addresses in an array is less than so many bytes, either way.
    Near {
        array: ArrayId,
        bytes: i64,
    },
    /// Among the subscripts that the statements use, distinct ones give disjoint elements.
    Injective(ArrayId),
    /// What the statements touch of a written array shares no byte with what they touch of another array.
    /// The tables of row pointers of both count as touched.
    Apart {
        written: ArrayId,
        other: ArrayId,
    },
    /// What the statements touch of a written array shares no byte with where a parameter was read.
    Untouched {
        written: ArrayId,
        loaded: ParamId,
    },
    /// The same of the bytes at one pointer, which the region stores to.
    Missed {
        pointer: ParamId,
        bytes: i64,
        loaded: ParamId,
    },
    /// What the statements touch of an array shares no byte with the bytes at one pointer.
    Avoided {
        array: ArrayId,
        pointer: ParamId,
        bytes: i64,
    },
}

/// What holds of the 64-bit lengths in a table of rows, at each instance of `entry`.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct LengthCheck {
    pub entry: Visit,
    /// The field to subtract, where a length is the distance between two.
    pub minus: Option<i64>,
    pub need: Need,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Need {
    /// The sum of these products, each of whose first factors is over parameters.
    AtLeast(Vec<(Affine, Affine)>),
    Exactly(ParamId),
}

impl Assumption {
    pub fn is_about_memory(&self) -> bool {
        !matches!(self, Self::Never { .. } | Self::NonNegative { .. } | Self::Same(..))
    }
}

/// What an assumption rules out, for reports.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Hazard {
    Wrap,
    EarlyExit,
    /// A loop that does not run, a branch that goes the other way, or a load that would not have happened.
    OtherPath,
    TooLittleWork,
    /// A subscript past the sizes of an array that an import adds.
    OutsideArray,
}
