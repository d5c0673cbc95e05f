//! Integer arithmetic as polynomials.

use super::{Reader, can_combine, is_manageable};
use crate::llvm::{Opcode, Value};
use crate::math::{Bound, ParamId, Var};
use crate::plain::Intrinsic;
use crate::scop::algebra::{Algebraic, Base, Condition, Piecewise, Point, Polynomial, Proviso, Symbolic};
use crate::scop::{Hazard, Source};

/// No 64-bit value is assumed to come nearer to wrapping than this, which leaves room to compute with it.
const WIDEST_MAGNITUDE: i128 = 1 << 62;
/// An invariant that is divided by more than this is more likely a hash than a size, and is taken as it is.
const GREATEST_INVARIANT_DIVISOR: i128 = 64;
/// A size is expected to exceed a constant up to this, as in `max(n, 1)` or `n > 2`.
pub(super) const SMALL_SIZE: i128 = 16;
/// Narrower integers are meant to wrap, and their top bit is often set.
pub(super) const INT_BITS: u32 = 32;

/// Which of the numbers that have a value's bits is wanted.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum View {
    Wrapping,
    Signed,
    Unsigned,
}

/// The same bits with the smallest coefficients: LLVM writes `x - 1` as `x + 4294967295` where only 32 bits count.
fn congruent(value: &Polynomial, bits: u32) -> Polynomial {
    if bits < INT_BITS || value.degree() == 0 {
        return value.clone();
    }
    let half = 1 << (bits - 1);
    value.terms().map(|(monomial, by)| (monomial.clone(), (by + half).rem_euclid(2 * half) - half)).collect()
}

/// The value, provided that it is in the range of this view.
pub fn fit(value: &Symbolic, bits: u32, view: View) -> Symbolic {
    let (least, greatest) = match view {
        View::Wrapping => return value.clone(),
        View::Signed => (-(1 << (bits - 1)), (1 << (bits - 1)) - 1),
        View::Unsigned => (0, (1 << bits) - 1),
    };
    let within = &mut |point: &Point| {
        if let Some(constant) = point.offset.as_constant().filter(|_| bits < 64) {
            return Some(Symbolic::constant((constant - least).rem_euclid(1 << bits) + least));
        }
        let offset = congruent(&point.offset, bits);
        Some(Piecewise::Just(point.with_offset(offset.clone())).provided(Proviso {
            value: offset,
            least: least.max(-WIDEST_MAGNITUDE),
            greatest: Some(greatest.min(WIDEST_MAGNITUDE)),
            what: Hazard::Wrap,
        }))
    };
    value.and_then(within).expect("every piece has a result")
}

fn floor(value: &Polynomial, divisor: i128) -> Option<Polynomial> {
    let exact = value.exactly_over(&Polynomial::constant(divisor));
    exact.or_else(|| Some(Polynomial::of(value.as_affine()?.floor(divisor.try_into().ok()?))))
}

pub(super) fn modulo(value: &Polynomial, divisor: i128) -> Option<Polynomial> {
    let rest = value.filtered(|_, coefficient| coefficient % divisor != 0);
    Some(&rest - &floor(&rest, divisor)?.scaled(divisor))
}

fn apply(value: &Symbolic, change: impl Fn(&Polynomial) -> Option<Polynomial>) -> Option<Symbolic> {
    value.and_then(&mut |point| Some(Symbolic::integer(change(&point.offset)?)))
}

impl Reader<'_> {
    /// An integer of up to 64 bits, or a pointer.
    pub fn symbolic(&mut self, value: Value, view: View) -> Option<Symbolic> {
        if let Some(&side) = self.supposed.get(&value) {
            return self.symbolic(side, view);
        }
        if let Some(known) = self.known.values.get(&(value, view)) {
            return known.clone();
        }
        // A value that depends on itself, as a pointer into a linked list does, is data.
        let key = (value, view, self.probes.len());
        if let Some(is_cyclic) = self.open.get_mut(&key) {
            *is_cyclic = true;
            return None;
        }
        self.open.insert(key, false);
        let read = self.within_limits(|reader| match value.ty().int_bits() {
            Some(bits @ 1..=64) => reader.integer(value, bits, view),
            None if value.ty().is_pointer() => reader.pointer(value),
            _ => None,
        });
        if self.open.remove(&key) == Some(true) && read.is_some() {
            self.forget_failures();
        }
        self.known.values.insert((value, view), read.clone());
        read
    }

    fn integer(&mut self, value: Value, bits: u32, view: View) -> Option<Symbolic> {
        if let Some(constant) = value.as_int() {
            return Some(fit(&Symbolic::constant(constant.into()), bits, view)).filter(is_manageable);
        }
        if matches!(value.opcode(), Some(Opcode::LLVMPHI | Opcode::LLVMFreeze))
            && view != View::Wrapping
            && self.layout.defines(value)
        {
            return Some(fit(&self.symbolic(value, View::Wrapping)?, bits, view));
        }
        let computed = self.arithmetic(value, bits, view);
        let fitted = computed.map(|(result, exact)| match view {
            View::Wrapping => result.map(|point| point.with_offset(congruent(&point.offset, bits))),
            _ if exact == view => result,
            _ => fit(&result, bits, view),
        });
        fitted.filter(is_manageable).or_else(|| self.opaque(value, bits, view))
    }

    /// An invariant as a parameter of its own. All views of an `int` share one, so that they stay related.
    fn opaque(&mut self, value: Value, bits: u32, view: View) -> Option<Symbolic> {
        if value.is(Opcode::LLVMPtrToInt) || value.is_undefined() {
            return None;
        }
        let of = self.invariant(value)?;
        Some(self.number(of, bits, view))
    }

    pub fn number(&mut self, of: ParamId, bits: u32, view: View) -> Symbolic {
        let signed = bits >= INT_BITS || view == View::Signed;
        let param = if bits == 64 { of } else { self.premises.derive(Source::Extended { of, signed }) };
        let number = Symbolic::integer(Polynomial::of(Var::Param(param)));
        if signed && view == View::Unsigned { fit(&number, bits, view) } else { number }
    }

    /// What an instruction computes, and the view in which that is exact.
    fn arithmetic(&mut self, value: Value, bits: u32, view: View) -> Option<(Symbolic, View)> {
        use Opcode::*;
        let flags = value.integer_flags();
        // An overflow that the flag forbids makes poison, and whatever needs the exact number is then undefined.
        let inherited =
            if view == View::Signed && (flags.no_signed_wrap || flags.disjoint) { view } else { View::Wrapping };
        let constant = || value.operand(1).as_int().map(i128::from);
        let power = || constant().filter(|shift| (0..bits.into()).contains(shift)).map(|shift| 1 << shift);
        let opcode = value.opcode()?;
        Some(match opcode {
            LLVMSub if value.operands().iter().all(|operand| operand.is(LLVMPtrToInt)) && bits == 64 => {
                (self.varying_pointer_difference(value)?, View::Wrapping)
            }
            LLVMAdd | LLVMSub | LLVMMul | LLVMOr if opcode != LLVMOr || flags.disjoint => {
                let (left, right) = self.operand_pair(value, inherited)?;
                let result = left.combine(&right, |left, right| {
                    Some(Symbolic::integer(match opcode {
                        LLVMSub => &left.offset - &right.offset,
                        LLVMMul => &left.offset * &right.offset,
                        _ => &left.offset + &right.offset,
                    }))
                });
                (result?, inherited)
            }
            LLVMShl => {
                let factor = power()?;
                (apply(&self.symbolic(value.operand(0), inherited)?, |x| Some(x.scaled(factor)))?, inherited)
            }
            LLVMXor | LLVMOr => {
                let change: fn(&Polynomial) -> Option<Polynomial> = match (opcode, constant()?) {
                    (LLVMXor, -1) => |x| Some((-x).plus(-1)),
                    (LLVMXor, 1) => |x| Some(&x.plus(1) - &modulo(x, 2)?.scaled(2)),
                    (LLVMOr, 1) => |x| Some(&x.plus(1) - &modulo(x, 2)?),
                    _ => return None,
                };
                (apply(&self.symbolic(value.operand(0), View::Wrapping)?, change)?, View::Wrapping)
            }
            LLVMAnd if constant().is_none() => (self.wrapped_by_mask(value)?, View::Signed),
            LLVMAnd => (self.masked(value.operand(0), constant()?.rem_euclid(1 << bits), bits)?, View::Wrapping),
            LLVMSExt | LLVMZExt => (self.extended(value)?, View::Signed),
            LLVMTrunc => {
                let wide = self.symbolic(value.operand(0), inherited)?;
                match view {
                    View::Wrapping => (wide, view),
                    _ if inherited == view || bits >= INT_BITS => (wide, inherited),
                    _ if wide.is_invariant() => return None,
                    _ => {
                        let shift = if view == View::Signed { 1 << (bits - 1) } else { 0 };
                        (apply(&wide, |x| Some(modulo(&x.plus(shift), 1 << bits)?.plus(-shift)))?, view)
                    }
                }
            }
            LLVMAShr => (self.shifted_right(value, power()?, bits, View::Signed)?, View::Signed),
            LLVMLShr => (self.shifted_right(value, power()?, bits, View::Unsigned)?, View::Unsigned),
            LLVMUDiv | LLVMURem | LLVMSDiv | LLVMSRem => {
                let view = if matches!(opcode, LLVMSDiv | LLVMSRem) { View::Signed } else { View::Unsigned };
                let in_groups = |reader: &mut Self| constant().is_none().then(|| reader.in_groups(value, view))?;
                if let Some(part) = self.digits_of(value).or_else(|| in_groups(self)) {
                    return Some((part, view));
                }
                match constant() {
                    Some(divisor) => (self.divided(value, Some(divisor).filter(|&by| by > 0)?, view)?, view),
                    None if matches!(opcode, LLVMSRem | LLVMURem) => (self.wrapped_around(value, view)?, view),
                    None if opcode == LLVMUDiv => {
                        let (rest, step) = self.operand_pair(value, view)?;
                        (rest.combine(&step, |rest, step| self.rows_left(&rest.offset, &step.offset))?, view)
                    }
                    None => return None,
                }
            }
            LLVMSelect => (self.count_unless_empty(value, view).or_else(|| self.selected(value, view))?, view),
            LLVMPHI if self.layout.defines(value) => (self.phi(value)?, View::Wrapping),
            LLVMPHI => (self.in_step_with_another(value)?, View::Wrapping),
            LLVMLoad if self.layout.defines(value) => {
                let length = |reader: &mut Self| reader.equal_length(value, None).map(Symbolic::integer);
                (self.swapped(value).or_else(|| length(self))?, View::Wrapping)
            }
            LLVMFreeze if self.layout.defines(value) && bits > 1 => {
                (self.symbolic(value.operand(0), View::Wrapping)?, View::Wrapping)
            }
            LLVMCall => self.intrinsic(value).or_else(|| Some((self.taken_count(value)?, View::Unsigned)))?,
            _ => return None,
        })
    }

    pub fn operand_pair(&mut self, value: Value, view: View) -> Option<(Symbolic, Symbolic)> {
        let (left, right) = (self.symbolic(value.operand(0), view)?, self.symbolic(value.operand(1), view)?);
        self.premises.solver.charge(left.size() * right.size()).ok()?;
        can_combine(&left, &right).then_some((left, right))
    }

    fn extended(&mut self, value: Value) -> Option<Symbolic> {
        let (narrow, signed) = (value.operand(0), value.is(Opcode::LLVMSExt));
        if narrow.ty().int_bits() == Some(1) {
            let set = Symbolic::constant(if signed { -1 } else { 1 });
            return self.either(narrow, set, Symbolic::constant(0));
        }
        let either_way = value.integer_flags().non_negative && narrow.ty().int_bits()? >= INT_BITS;
        self.symbolic(narrow, if signed || either_way { View::Signed } else { View::Unsigned })
    }

    pub(super) fn selected(&mut self, value: Value, view: View) -> Option<Symbolic> {
        let (then, otherwise) = (self.symbolic(value.operand(1), view)?, self.symbolic(value.operand(2), view)?);
        self.either(value.operand(0), then, otherwise)
    }

    /// Between invariants, the likely one is assumed; if there is none, the choice is left to a parameter.
    fn either(&mut self, flag: Value, then: Symbolic, otherwise: Symbolic) -> Option<Symbolic> {
        let condition = self.condition(flag)?;
        if !(condition.is_invariant() && then.is_invariant() && otherwise.is_invariant()) {
            return Some(Symbolic::choose(condition, then, otherwise));
        }
        condition.and_then(&mut |test| {
            let (truth, proviso) = test.likely_inequality()?;
            Some(if truth { then.clone() } else { otherwise.clone() }.provided(proviso))
        })
    }

    /// `value & mask` for a mask that is one run of ones.
    fn masked(&mut self, value: Value, mask: i128, bits: u32) -> Option<Symbolic> {
        let (low, high) = (mask & -mask, mask + (mask & -mask));
        if mask == 0 || high.count_ones() != 1 {
            return None;
        }
        let whole = self.symbolic(value, View::Wrapping)?;
        let top = high.trailing_zeros();
        let is_extension = top + 1 >= INT_BITS.min(bits);
        if whole.is_invariant() && (if is_extension { low } else { high }) > GREATEST_INVARIANT_DIVISOR {
            return None;
        }
        let kept = match () {
            _ if top == bits => whole,
            _ if is_extension && bits >= INT_BITS => fit(&whole, top, View::Unsigned),
            _ => apply(&whole, |x| modulo(x, high))?,
        };
        apply(&kept, |x| Some(x - &modulo(x, low)?))
    }

    fn shifted_right(&mut self, value: Value, divisor: i128, bits: u32, view: View) -> Option<Symbolic> {
        // Shifting left and back again extends the low bits in place.
        let whole = self.symbolic(value.operand(0), View::Wrapping)?;
        if let Some(narrow) = apply(&whole, |x| x.exactly_over(&Polynomial::constant(divisor))) {
            return Some(fit(&narrow, bits - divisor.trailing_zeros(), view));
        }

        if whole.is_invariant() || whole.pieces().iter().all(|point| point.offset.as_affine().is_some()) {
            return self.divided(value, divisor, view);
        }
        // A stride in bytes, times a counter, turned back into elements.
        let exact = self.symbolic(value.operand(0), view)?;
        exact.and_then(&mut |point| {
            let quotient = self.premises.divide_each_term(&point.offset, divisor)?;
            // The guard finds a remainder only in a quotient that it computes, and this one may cancel out later.
            let is_quotient =
                |var: &Var| matches!(var, Var::Param(it) if matches!(self.premises[*it].source, Source::Quotient(..)));
            let parts = quotient.vars().into_iter().filter(is_quotient);
            let is_computed = parts.map(|var| Proviso {
                value: Polynomial::of(var),
                least: -WIDEST_MAGNITUDE,
                greatest: None,
                what: Hazard::Wrap,
            });
            Some(is_computed.fold(Symbolic::integer(quotient.clone()), Symbolic::provided))
        })
    }

    fn divided(&mut self, value: Value, divisor: i128, view: View) -> Option<Symbolic> {
        let dividend = self.symbolic(value.operand(0), view)?;
        if dividend.is_invariant() && value.integer_flags().exact {
            // The length of a vector is best taken as LLVM computes it.
            let (divisor, is_own) = (Polynomial::constant(divisor), self.invariant(value).is_none());
            let quotient =
                &mut |point: &Point| self.premises.exact_quotient(&point.offset, &divisor).map(Symbolic::integer);
            return is_own.then(|| dividend.and_then(quotient)).flatten();
        }
        if dividend.is_invariant() && divisor > GREATEST_INVARIANT_DIVISOR {
            return None;
        }
        let operation = if value.is(Opcode::LLVMURem) || value.is(Opcode::LLVMSRem) { modulo } else { floor };
        let truncates = value.is(Opcode::LLVMSDiv) || value.is(Opcode::LLVMSRem);
        dividend.and_then(&mut |Point { offset, .. }| {
            let above = Symbolic::integer(operation(offset, divisor)?);
            if !truncates {
                return Some(above);
            }
            if offset.degree() > 0 && offset.is_invariant() && offset.terms().count() == 1 && offset.sign() > 0 {
                return Some(above.provided(Proviso::non_negative(offset.clone(), Hazard::OtherPath)));
            }
            let below = Symbolic::integer(-&operation(&-offset, divisor)?);
            Some(Symbolic::choose(Condition::at_most(&Polynomial::default(), offset), above, below))
        })
    }

    fn intrinsic(&mut self, call: Value) -> Option<(Symbolic, View)> {
        const EXTREMA: [(Intrinsic, View, bool); 4] = [
            (Intrinsic::SMin, View::Signed, false),
            (Intrinsic::SMax, View::Signed, true),
            (Intrinsic::UMin, View::Unsigned, false),
            (Intrinsic::UMax, View::Unsigned, true),
        ];
        if let Some(&(_, view, greatest)) = EXTREMA.iter().find(|&&(extremum, ..)| call.calls(extremum)) {
            let (left, right) = self.operand_pair(call, view)?;
            return Some((self.extremum(&left, &right, greatest)?, view));
        }
        if call.calls(Intrinsic::Abs) {
            let number = self.symbolic(call.operand(0), View::Signed)?;
            let magnitude = &mut |point: &Point| {
                self.extremum(&Piecewise::Just(point.clone()), &Symbolic::integer(-&point.offset), true)
            };
            return Some((number.and_then(magnitude)?, View::Unsigned));
        }
        if call.calls(Intrinsic::USubSat) {
            let (left, right) = self.operand_pair(call, View::Unsigned)?;
            let difference = left.advanced(&Polynomial::constant(-1), &right)?;
            return Some((self.extremum(&difference, &Symbolic::constant(0), true)?, View::Unsigned));
        }
        None
    }

    /// An extremum of invariants has one piece, so that it splits no statement.
    fn extremum(&mut self, left: &Symbolic, right: &Symbolic, greatest: bool) -> Option<Symbolic> {
        left.combine(right, |left, right| {
            let (left, right) = (&left.offset, &right.offset);
            // What is left of a slice that is consumed in chunks is assumed never to be less than a chunk.
            for (chunk, rest) in [(left, right), (right, left)] {
                let shrinks = rest.by_varying_term().0.iter().any(|(_, step)| step.degree() > 0 && step.sign() < 0);
                if !greatest && shrinks && chunk.is_invariant() {
                    return Some(
                        Symbolic::integer(chunk.clone())
                            .provided(Proviso::non_negative(rest - chunk, Hazard::OtherPath)),
                    );
                }
            }
            if !left.is_invariant() || !right.is_invariant() || (left - right).as_constant().is_some() {
                return Symbolic::integer(left.clone()).extremum(&Symbolic::integer(right.clone()), greatest);
            }
            let is_floor = |bound: &Polynomial| bound.as_constant().is_some_and(|bound| bound <= SMALL_SIZE);
            let is_size = |size: &Polynomial| size.terms().all(|(m, factor)| factor > 0 || m.factors().is_empty());
            for (size, floor) in [(left, right), (right, left)] {
                if greatest && is_floor(floor) && is_size(size) {
                    let proviso = Proviso::non_negative(size - floor, Hazard::OtherPath);
                    return Some(Symbolic::integer(size.clone()).provided(proviso));
                }
            }
            let parts = [self.premises.affine(left)?, self.premises.affine(right)?];
            let bound = if greatest { Bound::max(parts) } else { Bound::min(parts) };
            let offset = Polynomial::of(Var::Param(self.premises.derive(Source::Extremum(bound))));
            Some(Piecewise::Just(Point { base: Base::Integer, offset }))
        })
    }
}
