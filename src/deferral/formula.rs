//! What a row update does to each element, apart from any loop.

use crate::llvm::{Builder, Opcode, Type, Value};
use crate::plain::{Intrinsic, Lanes};
use crate::scaffold::control::Count;

#[derive(Clone, PartialEq, Debug)]
pub struct Formula {
    /// The type of every term.
    pub element: Type,
    pub factors: usize,
    pub result: Term,
}

#[derive(Clone, PartialEq, Debug)]
pub enum Term {
    /// The element before the update.
    Old,
    /// The pivot row's element at the same place.
    Pivot,
    /// A value that is the same all along the row.
    Factor(usize),
    Constant(Value),
    /// With its fast-math flags.
    Computed(Operation, u32, Vec<Term>),
}

/// None can trap, and none takes so long that memory would not matter.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Operation {
    Negation,
    Binary(Opcode),
    MultiplyAdd(Intrinsic),
}

impl Operation {
    pub fn of(value: Value) -> Option<Self> {
        use Opcode::*;
        match value.opcode()? {
            LLVMFNeg => Some(Self::Negation),
            opcode @ (LLVMFAdd | LLVMFSub | LLVMFMul | LLVMAdd | LLVMSub | LLVMMul | LLVMXor | LLVMAnd | LLVMOr) => {
                Some(Self::Binary(opcode))
            }
            _ => {
                value.intrinsic().filter(|it| matches!(it, Intrinsic::FMulAdd | Intrinsic::Fma)).map(Self::MultiplyAdd)
            }
        }
    }
}

impl Formula {
    pub fn bytes(&self) -> i64 {
        i64::from(self.element.bits().expect("an element is a number") / 8)
    }

    /// `old` and `pivot` may be vectors. Factors are scalars.
    pub fn emit(&self, builder: &Builder, old: Value, pivot: Value, factors: &[Value]) -> Value {
        self.result.emit(builder, old, pivot, factors)
    }

    /// Replaces a stretch of at least `lanes` elements, vector by vector. `new` gets the old vector and its offset in bytes.
    ///
    /// The last vector may overlap the one before, so it is computed first and stored last. No lane is idle.
    pub fn emit_along(
        &self,
        builder: &Builder,
        (start, bytes): (Value, Value),
        lanes: i64,
        new: impl Fn(Value, Value) -> Value,
    ) {
        let (ty, step) = (self.element.widen(Lanes::fixed(lanes as u32)), builder.index(lanes * self.bytes()));
        let compute = |offset| new(builder.load(ty, builder.offset(start, offset), 1), offset);
        let last_offset = builder.sub(bytes, step);
        let last = compute(last_offset);
        let others = builder.binary(Opcode::LLVMUDiv, builder.sub(bytes, builder.index(1)), step);
        let vector = Count::begin(builder, builder.index(0), others);
        let offset = builder.mul(vector.index, step);
        builder.store(compute(offset), builder.offset(start, offset), 1);
        vector.end(builder);
        builder.store(last, builder.offset(start, last_offset), 1);
    }
}

impl Term {
    fn emit(&self, builder: &Builder, old: Value, pivot: Value, factors: &[Value]) -> Value {
        let spread = |scalar| builder.splat(scalar, old.ty().lanes().unwrap_or(Lanes::ONE));
        match self {
            Self::Old => old,
            Self::Pivot => pivot,
            Self::Factor(at) => spread(factors[*at]),
            Self::Constant(constant) => spread(*constant),
            Self::Computed(operation, flags, terms) => {
                let operands: Vec<_> = terms.iter().map(|term| term.emit(builder, old, pivot, factors)).collect();
                let result = match *operation {
                    Operation::Negation => builder.negate_real(operands[0]),
                    Operation::Binary(opcode) => builder.binary(opcode, operands[0], operands[1]),
                    Operation::MultiplyAdd(intrinsic) => builder.intrinsic(intrinsic, old.ty(), &operands),
                };
                result.set_fast_math(*flags);
                result
            }
        }
    }
}
