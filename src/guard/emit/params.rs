//! Computes and loads parameters.

use super::Emitter;
use crate::guard::formula::Number;
use crate::llvm::{IntPredicate, Opcode, Value};
use crate::math::{Affine, ParamId};
use crate::scaffold::runtime::errno_address;
use crate::scop::{PARAM_LIMIT, Source};

impl Emitter<'_, '_> {
    pub fn compute(&self, param: ParamId) -> Value {
        let (frame, builder) = (&*self.frame, &self.frame.builder);
        match &frame.scop[param].source {
            Source::Constant(constant) => builder.context().constant(*constant),
            Source::Outside(value) => self.frozen(self.expander.import(builder, frame.handles.value(*value))),
            Source::Computed { instruction, operands } => {
                self.frozen(self.expander.compute(frame, frame.handles.value(*instruction), operands))
            }
            // The load may not have run, and then nothing has promised its alignment.
            Source::Loaded { address, .. } => {
                self.frozen(builder.load(builder.context().ty(frame.scop[param].ty), frame.param(*address), 1))
            }
            Source::Extended { of, signed } => builder.resize(frame.param(*of), builder.context().int(64), *signed),
            Source::Distance { to, from } => self.distance(frame.param(*to), frame.param(*from)),
            Source::Room { of, above } => self.room(frame.param(*of), *above),
            Source::Offset { base, bytes } => builder.offset(frame.param(*base), frame.affine(bytes)),
            Source::Extremum(bound) => self.number(&Number::of_bound(bound)).value,
            Source::Product(left, right) => self.product(self.affine(left), self.affine(right)).value,
            Source::Quotient(dividend, divisor) => self.quotient(dividend, divisor),
            Source::Floor(dividend, divisor) => self.floor(dividend, divisor),
            Source::Length { entry, minus, .. } => self.length(entry, *minus),
            Source::Greatest(_) => frame.param(param),
            Source::Errno => errno_address(builder),
        }
    }

    /// The source may have left a value unused that is poison, and the guard branches on it.
    pub fn frozen(&self, value: Value) -> Value {
        if value.is_constant() && !value.is_undefined() { value } else { self.frame.builder.freeze(value) }
    }

    pub fn bits(&self, pointer: Value) -> Value {
        let builder = &self.frame.builder;
        builder.cast(Opcode::LLVMPtrToInt, pointer, builder.context().int(64))
    }

    fn distance(&self, to: Value, from: Value) -> Value {
        let (builder, to, from) = (&self.frame.builder, self.bits(to), self.bits(from));
        self.require(builder.at_most(builder.index(0), builder.binary(Opcode::LLVMXor, to, from)));
        builder.sub(to, from)
    }

    fn room(&self, pointer: Value, above: bool) -> Value {
        let (builder, address) = (&self.frame.builder, self.bits(pointer));
        let whole = builder.and(if above { builder.not(address) } else { address }, builder.index(i64::MAX));
        builder.least(whole, builder.index(PARAM_LIMIT - 1))
    }

    fn quotient(&self, dividend: &Affine, divisor: &Affine) -> Value {
        let builder = &self.frame.builder;
        let (dividend, divisor) = (self.affine(dividend).value, self.affine(divisor).value);
        let cannot_trap =
            [builder.differs(divisor, builder.index(0)), builder.differs(dividend, builder.index(i64::MIN))];
        self.require(builder.all(cannot_trap));
        let remainder = builder.binary(Opcode::LLVMSRem, dividend, divisor);
        let quotient = builder.binary(Opcode::LLVMSDiv, dividend, divisor);
        self.require(builder.compare(IntPredicate::LLVMIntEQ, remainder, builder.index(0)));
        quotient
    }

    fn floor(&self, dividend: &Affine, divisor: &Affine) -> Value {
        let builder = &self.frame.builder;
        let (dividend, divisor) = (self.affine(dividend).value, self.affine(divisor).value);
        self.require(builder.compare(IntPredicate::LLVMIntSGT, divisor, builder.index(0)));
        let remainder = builder.binary(Opcode::LLVMSRem, dividend, divisor);
        let borrow = builder.binary(Opcode::LLVMAShr, remainder, builder.index(63));
        builder.add(builder.binary(Opcode::LLVMSDiv, dividend, divisor), borrow)
    }

    pub fn is_within_limit(&self, param: ParamId) -> Value {
        let builder = &self.frame.builder;
        let shifted = builder.add(self.frame.param(param), builder.index(PARAM_LIMIT - 1));
        builder.compare(IntPredicate::LLVMIntULT, shifted, builder.index(2 * PARAM_LIMIT - 1))
    }
}
