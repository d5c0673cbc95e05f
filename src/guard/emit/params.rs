//! Computes and loads parameters.

use super::Emitter;
use crate::guard::extent::Extent;
use crate::guard::formula::{Condition, Number};
use crate::llvm::{IntPredicate, Opcode, Value};
use crate::math::{Affine, ParamId, Var};
use crate::scaffold::control::{Slot, When};
use crate::scop::{PARAM_LIMIT, Source};

impl Emitter<'_, '_> {
    pub fn compute(&self, param: ParamId) -> Value {
        let (frame, builder) = (&*self.frame, &self.frame.builder);
        match &frame.scop[param].source {
            Source::Outside(value) => self.frozen(self.expander.import(*value)),
            Source::Computed { instruction, operands } => {
                self.frozen(self.expander.compute(frame, *instruction, operands))
            }
            // The load may not have run, and then nothing has promised its alignment.
            Source::Loaded { address, .. } => self.frozen(builder.load(frame.scop[param].ty, frame.param(*address), 1)),
            Source::Extended { of, signed } => builder.resize(frame.param(*of), builder.context().int(64), *signed),
            Source::Distance { to, from } => builder.sub(self.bits(frame.param(*to)), self.bits(frame.param(*from))),
            Source::Offset { base, bytes } => builder.offset(frame.param(*base), frame.affine(bytes)),
            Source::Extremum(bound) => self.number(&Number::of_bound(bound)).value,
            Source::Product(left, right) => self.product(self.affine(left), self.affine(right)).value,
            Source::Quotient(dividend, divisor) => self.quotient(dividend, divisor),
            Source::Floor(dividend, divisor) => self.floor(dividend, divisor),
            Source::Least { .. } => unreachable!("a least entry has a step of its own"),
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

    /// With no rows, the result is the greatest value that a parameter may have.
    pub fn least(&mut self, param: ParamId, extents: &[Extent]) -> Value {
        let Source::Least { array, ref rows, field, minus, negated } = self.frame.scop[param].source else {
            unreachable!("only a least entry has this step")
        };
        let least = Slot::new(&self.frame.builder, self.frame.builder.index(PARAM_LIMIT - 1));
        self.for_each_row(extents, &mut |emitter| {
            let (frame, builder) = (&*emitter.frame, &emitter.frame.builder);
            let inside = When::begin(builder, emitter.condition(&Condition::inside(rows)));
            let subscripts: Vec<_> = (0..extents.len()).map(|at| Var::Local(at).into()).collect();
            let read = |field| builder.load(builder.context().int(64), frame.element(array, &subscripts, field), 1);
            let entry = minus.map_or_else(|| read(field), |minus| builder.sub(read(field), read(minus)));
            let entry = if negated { builder.sub(builder.index(0), entry) } else { entry };
            least.set(builder, builder.least(least.get(builder), builder.freeze(entry)));
            inside.end(builder);
        });
        least.get(&self.frame.builder)
    }
}
