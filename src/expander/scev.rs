//! Scalar evolution's expressions as plain data.

use rustc_hash::FxHashMap;

use crate::llvm::{Analyses, Loop, ScevKind, SourceScev, Type, Value};

/// Larger expressions are left alone: a tree repeats what LLVM's graph shares.
const MOST_NODES: u32 = 200;

/// An expression over the source function's values and loops. Arithmetic wraps.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Scev {
    Constant(Value),
    VScale(Type),
    Cast(IntegralCast, Box<Scev>, Type),
    PtrToInt(Box<Scev>, Type),
    Add(Vec<Scev>),
    Mul(Vec<Scev>),
    UDiv(Box<Scev>, Box<Scev>),
    /// The first operand in iteration 0; each further iteration adds to each operand the one after it.
    Recurrence(Loop, Vec<Scev>),
    Extremum(Extremum, Vec<Scev>),
    /// The unsigned minimum, in which poison after a zero does not count.
    SequentialUMin(Vec<Scev>),
    Unknown(Value),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum IntegralCast {
    Truncate,
    ZeroExtend,
    SignExtend,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Extremum {
    UMax,
    SMax,
    UMin,
    SMin,
}

impl Scev {
    /// The expression for `value`, in which each of the `opaque` values is an unknown wherever it appears whole.
    pub fn of(analyses: &Analyses, value: Value, opaque: impl Iterator<Item = Value>) -> Option<Self> {
        let opaque = opaque.filter_map(|value| Some((analyses.evolution(value)?, value))).collect();
        Self::mirror(analyses.evolution(value).filter(|scev| scev.size() <= MOST_NODES)?, &opaque)
    }

    fn mirror(scev: SourceScev, opaque: &FxHashMap<SourceScev, Value>) -> Option<Self> {
        if let Some(&value) = opaque.get(&scev).filter(|_| scev.kind() != ScevKind::Constant) {
            return Some(Self::Unknown(value));
        }
        let mut operands: Vec<_> =
            scev.operands().into_iter().map(|operand| Self::mirror(operand, opaque)).collect::<Option<_>>()?;
        let mut first = || Box::new(operands.remove(0));
        Some(match scev.kind() {
            ScevKind::Constant => Self::Constant(scev.value()?),
            ScevKind::VScale => Self::VScale(scev.ty()),
            ScevKind::Truncate => Self::Cast(IntegralCast::Truncate, first(), scev.ty()),
            ScevKind::ZeroExtend => Self::Cast(IntegralCast::ZeroExtend, first(), scev.ty()),
            ScevKind::SignExtend => Self::Cast(IntegralCast::SignExtend, first(), scev.ty()),
            ScevKind::PtrToInt => Self::PtrToInt(first(), scev.ty()),
            ScevKind::Add => Self::Add(operands),
            ScevKind::Mul => Self::Mul(operands),
            ScevKind::UDiv => Self::UDiv(first(), first()),
            ScevKind::Recurrence => Self::Recurrence(scev.of_loop()?, operands),
            ScevKind::UMax => Self::Extremum(Extremum::UMax, operands),
            ScevKind::SMax => Self::Extremum(Extremum::SMax, operands),
            ScevKind::UMin => Self::Extremum(Extremum::UMin, operands),
            ScevKind::SMin => Self::Extremum(Extremum::SMin, operands),
            ScevKind::SequentialUMin => Self::SequentialUMin(operands),
            ScevKind::Unknown => Self::Unknown(scev.value()?),
        })
    }

    pub fn ty(&self) -> Type {
        match self {
            Self::Constant(value) | Self::Unknown(value) => value.ty(),
            Self::VScale(ty) | Self::Cast(_, _, ty) | Self::PtrToInt(_, ty) => *ty,
            Self::UDiv(dividend, _) => dividend.ty(),
            Self::Add(operands) => {
                operands.iter().map(Self::ty).find(|ty| ty.is_pointer()).unwrap_or_else(|| operands[0].ty())
            }
            Self::Mul(operands)
            | Self::Recurrence(_, operands)
            | Self::Extremum(_, operands)
            | Self::SequentialUMin(operands) => operands[0].ty(),
        }
    }
}
