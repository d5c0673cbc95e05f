//! The arithmetic that both the source and the plan are run in.
//!
//! Integers mean what they do in LLVM, since plans narrow them and compute masks with them. Reals are integers too, with
//! a total order and without rounding, so that a reordered sum is equal and not merely close. Unless the nest allows
//! reordering, their sum and product are made not to associate. Some pass for NaNs in comparisons, unless the nest
//! promises to have none.

use crate::plain::{Constant, Intrinsic, Literal, Scalar};
use crate::scop::{Binary, Cast, Comparison, Op, Routine};

/// `reassoc` among LLVM's fast-math flags.
pub const REASSOCIATE: u32 = 1;
/// `nnan` among them.
pub const NO_NANS: u32 = 2;
/// The low bits of the reals that pass for NaNs. It is among the small data too.
const NAN: i64 = 3;

/// What a nest's fast-math flags leave of the rules for reals.
#[derive(Clone, Copy, Default)]
pub struct Reals {
    /// Whether no operation may be reordered.
    pub is_ordered: bool,
    pub has_nans: bool,
}

fn is_nan(real: i64) -> bool {
    real & 7 == NAN
}

/// Up to 64 bits, sign-extended, or why there are none.
pub type Value = Result<i64, Void>;

/// A plan may compute with these, as long as no result, address or branch depends on them.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Void {
    Unwritten,
    /// Another iteration of a parallel loop writes what was read.
    Raced,
    /// An operation that its condition switches off, a poison lane, or a gap between elements that the source reads.
    Idle,
}

/// An operation with all that it takes to run it.
#[derive(Clone, Copy)]
pub struct Operation {
    pub function: Function,
    /// The width of the result, and that of the first operand.
    pub bits: u32,
    pub from_bits: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Function {
    Constant(Value),
    Param(usize),
    Integer(Binary),
    Divide(Binary),
    OrderedAdd,
    OrderedSub,
    OrderedMul,
    MultiplyAdd {
        is_ordered: bool,
    },
    Negate,
    /// Truncates, or extends the sign.
    Resize,
    ZeroExtend,
    /// True for the relations whose bits are set: 1 for equal, 2 for greater and 4 for less.
    Compare {
        relations: u8,
        is_signed: bool,
    },
    /// The same where NaNs count, with 8 for unordered.
    CompareWithNans(u8),
    Extremum {
        is_greatest: bool,
        is_signed: bool,
        skips_nans: bool,
    },
    Select,
    Freeze,
    /// A hash of the operands. It ignores what is called, since a vector form has another name.
    Opaque {
        part: u32,
        sets_errno: bool,
    },
}

/// The finalizer of SplitMix64.
pub fn mix(seed: i64, with: i64) -> i64 {
    let sum = (seed as u64).rotate_left(23).wrapping_add((with as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let mixed = (sum ^ (sum >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    (mixed ^ (mixed >> 31)) as i64
}

/// For each kind of data: how many sixteenths of it are small, the least of those, and how many there are to choose from.
/// Large values tell cells apart. Small ones make the ties, zeros and empty masks that conditions on data need.
const KINDS_OF_DATA: [(i64, i64, i64); 8] =
    [(4, -1, 5), (0, 0, 1), (2, -1, 5), (16, 0, 2), (12, -1, 5), (15, 0, 1), (16, -1, 5), (8, 0, 2)];
/// The first kinds, in which a wrong read is all but sure to show.
const TELLING_KINDS: usize = 3;

/// The seed of a sample, which picks its kind of data too.
pub fn seed(number: usize, must_tell: bool) -> i64 {
    (number * KINDS_OF_DATA.len() + number % if must_tell { TELLING_KINDS } else { KINDS_OF_DATA.len() }) as i64
}

/// What a cell or a parameter holds at the start.
pub fn datum(seed: i64, place: i64) -> i64 {
    let ((sixteenths, least, count), random) = (KINDS_OF_DATA[seed as usize % KINDS_OF_DATA.len()], mix(seed, place));
    // A long product of even numbers would be zero.
    if (random >> 1 & 15) < sixteenths {
        least + (random >> 8 & 0xffff) % count
    } else {
        random | i64::from(sixteenths == 0)
    }
}

/// Wider types are cut to 64 bits.
pub fn bits_of(ty: Scalar) -> u32 {
    ty.bits().min(64)
}

pub fn signed(value: i64, bits: u32) -> i64 {
    value << (64 - bits) >> (64 - bits)
}

pub fn unsigned(value: i64, bits: u32) -> u64 {
    (value as u64) << (64 - bits) >> (64 - bits)
}

fn constant(value: Constant) -> Value {
    /// Whole reals up to this stand for themselves, as the starts of sums and products must.
    const LARGEST_WHOLE: f64 = (1_u64 << 53) as f64;
    match (value.literal, value.as_real()) {
        (Literal::Poison | Literal::Undefined, _) => Err(Void::Unwritten),
        (Literal::Bits([low, _]), _) => Ok(low as i64),
        (_, Some(real)) if real.is_nan() => Ok(NAN),
        (_, Some(real)) if real.fract() == 0.0 && real.abs() <= LARGEST_WHOLE => Ok(real as i64),
        (Literal::Real(bits), _) => Ok(mix(1, bits as i64) >> 52 | 1),
    }
}

/// It commutes, has zero as its identity and loses no bit of either operand, but does not associate.
fn ordered_add(a: i64, b: i64) -> i64 {
    let product = a.wrapping_mul(b);
    a.wrapping_add(b).wrapping_add(product.wrapping_mul(product) << 1)
}

impl Function {
    /// Of an operation that is no index and no access.
    pub fn of(op: &Op, from_bits: u32, reals: Reals) -> Self {
        use Comparison::*;
        match *op {
            Op::Constant(value) => Self::Constant(constant(value)),
            Op::Param(param) => Self::Param(param.0),
            Op::Binary(binary) => Self::binary(binary, reals.is_ordered),
            Op::Offset => Self::Integer(Binary::Add),
            Op::Negate => Self::Negate,
            Op::Cast(Cast::ZExt | Cast::UIToFP) => Self::ZeroExtend,
            // A plan may split this conversion at 2^31, for which 16 bits have no room here.
            Op::Cast(Cast::FPToUI) if from_bits < 32 => Self::Constant(Err(Void::Unwritten)),
            Op::Cast(_) => Self::Resize,
            Op::Compare(comparison) => {
                let relations = match comparison {
                    Eq => 1,
                    Ugt | Sgt => 2,
                    Uge | Sge => 3,
                    Ult | Slt => 4,
                    Ule | Sle => 5,
                    Ne => 6,
                };
                Self::Compare { relations, is_signed: matches!(comparison, Sgt | Sge | Slt | Sle) }
            }
            Op::CompareReal(predicate) if reals.has_nans => Self::CompareWithNans(predicate),
            Op::CompareReal(predicate) => Self::Compare { relations: predicate & 7, is_signed: true },
            Op::Select => Self::Select,
            Op::Freeze => Self::Freeze,
            Op::Intrinsic(intrinsic) => Self::intrinsic(intrinsic, reals),
            // One call sets `errno` for a whole vector of roots.
            Op::Call { ref call, sets_errno, part } => {
                Self::Opaque { part: part.unwrap_or(0), sets_errno: sets_errno && call.routine != Routine::SquareRoot }
            }
            Op::Index(_) | Op::Load(_) | Op::Store(_) => unreachable!("{op:?} computes nothing"),
        }
    }

    fn binary(binary: Binary, is_ordered: bool) -> Self {
        match binary {
            Binary::FAdd if is_ordered => Self::OrderedAdd,
            Binary::FSub if is_ordered => Self::OrderedSub,
            Binary::FMul if is_ordered => Self::OrderedMul,
            Binary::FAdd => Self::Integer(Binary::Add),
            Binary::FSub => Self::Integer(Binary::Sub),
            Binary::FMul => Self::Integer(Binary::Mul),
            Binary::FDiv | Binary::FRem => Self::Opaque { part: 0, sets_errno: false },
            Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem => Self::Divide(binary),
            _ => Self::Integer(binary),
        }
    }

    /// For a reduction over lanes, its step.
    pub fn intrinsic(intrinsic: Intrinsic, Reals { is_ordered, has_nans }: Reals) -> Self {
        use Intrinsic::*;
        let skips_nans = has_nans && matches!(intrinsic, MaxNum | MinNum | ReduceFMax | ReduceFMin);
        let extremum = |is_greatest, is_signed| Self::Extremum { is_greatest, is_signed, skips_nans };
        let binary = match intrinsic {
            ReduceAdd | PartialReduceAdd => Binary::Add,
            ReduceMul => Binary::Mul,
            ReduceAnd => Binary::And,
            ReduceOr => Binary::Or,
            ReduceXor => Binary::Xor,
            ReduceFAdd => Binary::FAdd,
            ReduceFMul => Binary::FMul,
            FMulAdd => return Self::MultiplyAdd { is_ordered },
            SMax | MaxNum | Maximum | ReduceSMax | ReduceFMax | ReduceFMaximum => return extremum(true, true),
            SMin | MinNum | Minimum | ReduceSMin | ReduceFMin | ReduceFMinimum => return extremum(false, true),
            UMax | ReduceUMax => return extremum(true, false),
            UMin | ReduceUMin => return extremum(false, false),
            _ => return Self::Opaque { part: 0, sets_errno: false },
        };
        Self::binary(binary, is_ordered)
    }
}

impl Operation {
    /// `seed` gives the parameters their values.
    #[inline]
    pub fn apply(self, operands: &[Value], seed: i64) -> Value {
        let order = |a: i64, b: i64, is_signed| {
            if is_signed { a.cmp(&b) } else { unsigned(a, self.from_bits).cmp(&unsigned(b, self.from_bits)) }
        };
        let hash = || operands.iter().try_fold(2, |hash, &operand| Ok(mix(hash, operand?)));
        let result = match self.function {
            Function::Constant(value) => value?,
            Function::Param(number) => datum(seed, number as i64),
            Function::Integer(Binary::And) if operands.contains(&Ok(0)) => 0,
            Function::Integer(Binary::Or) if operands.contains(&Ok(-1)) => -1,
            Function::Integer(binary) | Function::Divide(binary) => self.integer(binary, operands[0]?, operands[1]?),
            Function::OrderedAdd => ordered_add(operands[0]?, operands[1]?),
            Function::OrderedSub => ordered_add(operands[0]?, operands[1]?.wrapping_neg()),
            Function::OrderedMul => mix(operands[0]?, operands[1]?),
            Function::MultiplyAdd { is_ordered: true } if operands[1] == Ok(1) => {
                ordered_add(operands[0]?, operands[2]?)
            }
            Function::MultiplyAdd { is_ordered: true } => ordered_add(mix(operands[0]?, operands[1]?), operands[2]?),
            Function::MultiplyAdd { .. } => operands[0]?.wrapping_mul(operands[1]?).wrapping_add(operands[2]?),
            Function::Negate => operands[0]?.wrapping_neg(),
            Function::Resize | Function::Freeze => operands[0]?,
            Function::ZeroExtend => unsigned(operands[0]?, self.from_bits) as i64,
            Function::Compare { relations, is_signed } => {
                (relations & [4, 1, 2][(order(operands[0]?, operands[1]?, is_signed) as i8 + 1) as usize] != 0).into()
            }
            Function::CompareWithNans(relations) => {
                let (left, right) = (operands[0]?, operands[1]?);
                let ordered = [4, 1, 2][(left.cmp(&right) as i8 + 1) as usize];
                (relations & if is_nan(left) || is_nan(right) { 8 } else { ordered } != 0).into()
            }
            Function::Extremum { skips_nans: true, .. } if is_nan(operands[0]?) != is_nan(operands[1]?) => {
                operands[usize::from(is_nan(operands[0]?))]?
            }
            Function::Extremum { is_greatest, is_signed, .. } => {
                operands[usize::from(order(operands[0]?, operands[1]?, is_signed).is_gt() != is_greatest)]?
            }
            Function::Select => operands[if operands[0]? != 0 { 1 } else { 2 }]?,
            Function::Opaque { part, .. } => mix(hash()?, part.into()),
        };
        Ok(signed(result, self.bits))
    }

    /// Random data divide by zero and shift too far, so those have results too.
    #[inline]
    fn integer(self, binary: Binary, a: i64, b: i64) -> i64 {
        let (left, right) = (unsigned(a, self.bits), unsigned(b, self.bits));
        let amount = || right % u64::from(self.bits);
        match binary {
            Binary::Add => a.wrapping_add(b),
            Binary::Sub => a.wrapping_sub(b),
            Binary::Mul => a.wrapping_mul(b),
            Binary::And => a & b,
            Binary::Or => a | b,
            Binary::Xor => a ^ b,
            Binary::Shl => a << amount(),
            Binary::LShr => (left >> amount()) as i64,
            Binary::AShr => a >> amount(),
            Binary::SDiv => a.checked_div(b).unwrap_or(a),
            Binary::SRem => a.checked_rem(b).unwrap_or(a),
            Binary::UDiv => left.checked_div(right).unwrap_or(left) as i64,
            Binary::URem => left.checked_rem(right).unwrap_or(left) as i64,
            Binary::FAdd | Binary::FSub | Binary::FMul | Binary::FDiv | Binary::FRem => {
                unreachable!("{binary:?} is no integer operation")
            }
        }
    }
}
