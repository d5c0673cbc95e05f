//! Emits numbers and conditions in 64 bits. Where a result may not fit, the guard fails if it does not.

use super::Emitter;
use crate::guard::formula::{Condition, Number};
use crate::guard::interval::Interval;
use crate::llvm::{Builder, IntPredicate, Opcode, Value};
use crate::math::{Affine, Term};
use crate::plain::Intrinsic;

/// A product that needs a check must leave so many bits free, and the sums after it then need none. No array is that large.
const SPARE_BITS: i64 = 3;

#[derive(Clone, Copy)]
pub struct Ranged {
    pub value: Value,
    pub range: Interval,
}

impl Emitter<'_, '_> {
    pub fn constant(&self, value: i64) -> Ranged {
        Ranged { value: self.frame.builder.index(value), range: Interval::exactly(value) }
    }

    pub fn sum(&self, left: Ranged, right: Ranged) -> Ranged {
        self.checked(Opcode::LLVMAdd, "llvm.sadd.with.overflow", [left, right], left.range.plus(right.range))
    }

    pub fn product(&self, left: Ranged, right: Ranged) -> Ranged {
        let checked = |left: Ranged, right: Ranged| {
            self.checked(Opcode::LLVMMul, "llvm.smul.with.overflow", [left, right], left.range.times(right.range))
        };
        let (builder, scale) = (&self.frame.builder, self.constant(1 << SPARE_BITS));
        let fits = |left: Ranged, right: Ranged| Interval::WORD.contains(left.range.times(right.range));
        if fits(left, right) || !fits(right, scale) {
            return checked(left, right);
        }
        let Ranged { value, range } = checked(left, checked(right, scale));
        let value = builder.binary(Opcode::LLVMAShr, value, builder.index(SPARE_BITS));
        Ranged { value, range: range.floor(1 << SPARE_BITS) }
    }

    fn checked(&self, plain: Opcode, checking: &str, operands: [Ranged; 2], range: Interval) -> Ranged {
        let (builder, [left, right]) = (&self.frame.builder, operands.map(|operand| operand.value));
        if Interval::WORD.contains(range) {
            return Ranged { value: builder.binary(plain, left, right), range };
        }
        let pair = builder.context().record(&[left.ty(), builder.context().int(1)]);
        let result = builder.intrinsic(Intrinsic::named(checking), pair, &[left, right]);
        self.require(builder.not(builder.field(result, 1)));
        Ranged { value: builder.field(result, 0), range: range.intersect(Interval::WORD) }
    }

    pub fn affine(&self, affine: &Affine) -> Ranged {
        let terms = affine.terms().iter().map(|(term, factor)| {
            let term = match term {
                Term::Var(var) => Ranged { value: self.frame.affine(&(*var).into()), range: self.ranges[var] },
                Term::Floor(inner, divisor) => {
                    let Ranged { value, range } = self.affine(inner);
                    Ranged { value: self.frame.floor(value, *divisor), range: range.floor(*divisor) }
                }
            };
            if *factor == 1 { term } else { self.product(term, self.constant(*factor)) }
        });
        let constant = (affine.constant != 0).then(|| self.constant(affine.constant));
        terms.chain(constant).reduce(|sum, term| self.sum(sum, term)).unwrap_or(self.constant(0))
    }

    pub fn number(&self, number: &Number) -> Ranged {
        let builder = &self.frame.builder;
        let extremum =
            |parts: &[Number], pick: fn(&Builder, Value, Value) -> Value, range: fn(Interval, Interval) -> Interval| {
                let both = |a: Ranged, b: Ranged| Ranged {
                    value: pick(builder, a.value, b.value),
                    range: range(a.range, b.range),
                };
                parts.iter().map(|part| self.number(part)).reduce(both).expect("an extremum has a part")
            };
        match number {
            Number::Affine(affine) => self.affine(affine),
            Number::Sum(left, right) => self.sum(self.number(left), self.number(right)),
            Number::Product(left, right) => self.product(self.number(left), self.number(right)),
            Number::Min(parts) => extremum(parts, Builder::least, Interval::min),
            Number::Max(parts) => extremum(parts, Builder::greatest, Interval::max),
            Number::If(condition, then, otherwise) => {
                let (then, otherwise) = (self.number(then), self.number(otherwise));
                let value = builder.select(self.condition(condition), then.value, otherwise.value);
                Ranged { value, range: then.range.hull(otherwise.range) }
            }
        }
    }

    pub fn condition(&self, condition: &Condition) -> Value {
        let builder = &self.frame.builder;
        match condition {
            // Moving the constant across saves an addition, and its overflow.
            Condition::NonNegative(Number::Affine(affine)) if affine.constant != i64::MIN => {
                self.compare_volume(affine).unwrap_or_else(|| {
                    builder.at_most(builder.index(-affine.constant), self.affine(&(affine - affine.constant)).value)
                })
            }
            Condition::NonNegative(number) => builder.at_most(builder.index(0), self.number(number).value),
            Condition::Same(left, right) => {
                let [left, right] = [left, right].map(|param| {
                    let value = self.frame.param(*param);
                    let as_bits = |bits| builder.cast(Opcode::LLVMBitCast, value, builder.context().int(bits));
                    value.ty().float_bits().map_or(value, as_bits)
                });
                builder.compare(IntPredicate::LLVMIntEQ, left, right)
            }
            Condition::All(parts) => builder.all(parts.iter().map(|part| self.condition(part))),
            Condition::Any(parts) => builder.any(parts.iter().map(|part| self.condition(part))),
        }
    }
}
