//! The values that a region does not change, and what its model assumes of them.

use super::ArrayId;
use crate::llvm::{Type, Value};
use crate::math::{Affine, Bound, ParamId, Polyhedron};

/// Every parameter that appears in an affine expression is a 64-bit integer of smaller magnitude than this.
/// The guard checks that where the type does not show it, so sums of a few of them never overflow.
pub const PARAM_LIMIT: i64 = 1 << 44;

/// A value of any scalar type. It depends on earlier parameters only.
#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    pub ty: Type,
    pub source: Source,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Source {
    /// A constant, or a value that is defined before the region.
    Outside(Value),
    /// What an instruction of the region that touches no memory computes from these operands. It may not have run.
    Computed {
        instruction: Value,
        operands: Vec<ParamId>,
    },
    /// What a load of the region reads at this pointer. It has a `Stage::Load`.
    Loaded {
        instruction: Value,
        address: ParamId,
    },
    /// An integer widened to 64 bits.
    Extended {
        of: ParamId,
        signed: bool,
    },
    /// A pointer's distance in bytes from another.
    Distance {
        to: ParamId,
        from: ParamId,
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
    /// The least of the 64-bit integers in an array that is only read, over the subscripts in `rows`, which has one
    /// `Var::Local` for each; such as the shortest of a table's rows. With `minus`, of the differences between two
    /// fields; with `negated`, of their negations. It has a `Stage::Load`.
    Least {
        array: ArrayId,
        rows: Polyhedron,
        field: i64,
        minus: Option<i64>,
        negated: bool,
    },
}

/// A step of the guard. Parameters that read no memory are computed where they are first needed.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Stage {
    /// Reads a parameter from memory, which the stages before have made safe.
    Load(ParamId),
    Assume(Assumption),
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Assumption {
    /// No values of the variables other than parameters lie in `set`.
    Never { set: Polyhedron, what: Hazard },
    /// Throughout `domain`, the sum of these products is not negative; each first factor is over parameters.
    NonNegative { domain: Polyhedron, products: Vec<(Affine, Affine)>, what: Hazard },
    /// Two parameters of one type are equal.
    Same(ParamId, ParamId),
    /// Among the subscripts that the statements use, distinct ones give disjoint elements.
    Injective(ArrayId),
    /// What the statements touch of a written array shares no byte with what they touch of another array.
    /// The tables of row pointers of both count as touched.
    Apart { written: ArrayId, other: ArrayId },
    /// What the statements touch of a written array shares no byte with where a parameter was read.
    Untouched { written: ArrayId, loaded: ParamId },
    /// The same of the bytes at one pointer, which the region stores to before it comes to a later `Stage::Load`.
    Missed { pointer: ParamId, bytes: i64, loaded: ParamId },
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
