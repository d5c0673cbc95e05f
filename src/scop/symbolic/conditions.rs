//! Branch conditions as tests on polynomials.

use super::integers::{INT_BITS, SMALL_SIZE, fit, modulo};
use super::{Reader, View, is_manageable};
use crate::llvm::{IntPredicate, Opcode, Value};
use crate::math::Var;
use crate::scop::algebra::{Algebraic, Condition, Piecewise, Point, Polynomial, Proviso, Symbolic, Test};
use crate::scop::{Hazard, Source};

impl Test {
    /// How a comparison of one size with a small constant is expected to turn out, and that expectation.
    pub fn likely_inequality(&self) -> Option<(bool, Proviso)> {
        let (truth, value) = match self {
            Self::Known(truth) => (*truth, Polynomial::default()),
            Self::NonNegative(value) if is_size_against_constant(value) && value.sign() > 0 => (true, value.clone()),
            Self::NonNegative(value) if is_size_against_constant(value) => (false, (-value).plus(-1)),
            _ => return None,
        };
        Some((truth, Proviso::non_negative(value, Hazard::OtherPath)))
    }
}

fn is_size_against_constant(value: &Polynomial) -> bool {
    value.is_invariant() && value.vars().len() == 1 && value.constant_term().abs() <= SMALL_SIZE
}

fn is_merged(value: Value) -> bool {
    let is_bitwise = value.is(Opcode::LLVMAnd) || value.is(Opcode::LLVMOr) && !value.integer_flags().disjoint;
    is_bitwise && !value.operand(1).is_constant()
}

/// How deep in the nest a value varies. Later loops have greater numbers than those around them.
fn variability(value: &Polynomial) -> Option<Var> {
    value.vars().pop()
}

/// `left < right` as unsigned numbers, given their signed values.
///
/// The steadier side is the bound and is assumed not to be negative. The other may well be, as in a range check.
fn unsigned_less(left: &Polynomial, right: &Polynomial) -> Condition {
    let (zero, less) = (Polynomial::default(), Condition::at_most(&left.plus(1), right));
    let is_plain = |side: &Polynomial| Condition::at_most(&zero, side);
    let assumed = |side: &Polynomial| Proviso::non_negative(side.clone(), Hazard::Wrap);
    match (left.as_constant(), right.as_constant()) {
        (_, Some(..0)) => Condition::choose(is_plain(left), Condition::known(true), less),
        (Some(..0), _) => is_plain(right).negated().and(less),
        _ if left.is_invariant() && right.is_invariant() => less.provided(assumed(left)).provided(assumed(right)),
        _ if variability(right) <= variability(left) => is_plain(left).and(less).provided(assumed(right)),
        _ => Condition::choose(is_plain(right), less, Condition::known(true)).provided(assumed(left)),
    }
}

impl Reader<'_> {
    pub fn condition(&mut self, value: Value) -> Option<Condition> {
        if let Some(known) = self.known.conditions.get(&value) {
            return known.clone();
        }
        let read =
            self.within_limits(|reader| reader.logic(value).filter(is_manageable).or_else(|| reader.flag(value)));
        self.known.conditions.insert(value, read.clone());
        read
    }

    /// A condition that decides whether or how long a loop runs. Rows whose lengths it reads are taken to be equal.
    pub fn bounding_condition(&mut self, value: Value) -> Option<Condition> {
        self.condition(value).or_else(|| {
            self.forget_failures();
            let outer = std::mem::replace(&mut self.takes_rows_as_equal, true);
            let condition = self.condition(value);
            self.takes_rows_as_equal = outer;
            condition
        })
    }

    /// Any invariant condition, as a parameter that is 0 or 1.
    pub fn flag(&mut self, value: Value) -> Option<Condition> {
        let of = self.invariant(value)?;
        let flag = self.premises.derive(Source::Extended { of, signed: false });
        Some(Condition::at_most(&Polynomial::constant(1), &Polynomial::of(Var::Param(flag))))
    }

    fn logic(&mut self, value: Value) -> Option<Condition> {
        if let Some(constant) = value.as_int() {
            return Some(Condition::known(constant != 0));
        }
        let mut operand = |at: usize| self.condition(value.operand(at));
        Some(match value.opcode()? {
            Opcode::LLVMAnd => operand(0)?.and(operand(1)?),
            Opcode::LLVMOr => Condition::choose(operand(0)?, Condition::known(true), operand(1)?),
            Opcode::LLVMXor => {
                let first = operand(0)?;
                Condition::choose(operand(1)?, first.negated(), first)
            }
            Opcode::LLVMSelect => Condition::choose(operand(0)?, operand(1)?, operand(2)?),
            Opcode::LLVMICmp => self.comparison(value)?,
            Opcode::LLVMTrunc => self.lowest_bit(value.operand(0))?,
            // Where the operand is poison either way is allowed, and only the branch learns which was taken.
            Opcode::LLVMFreeze if self.only_steers(value) => self.condition(value.operand(0))?,
            Opcode::LLVMPHI if self.layout.defines(value) => self.boolean_phi(value)?,
            _ => return None,
        })
    }

    /// Whether a flag goes to the region's branches alone: directly, or as a part of one other flag.
    fn only_steers(&self, mut flag: Value) -> bool {
        let is_logic = |user: Value| {
            matches!(user.opcode(), Some(Opcode::LLVMAnd | Opcode::LLVMOr | Opcode::LLVMXor | Opcode::LLVMSelect))
                && user.ty() == user.operand(0).ty()
                && self.layout.defines(user)
        };
        while let [user] = flag.users()[..]
            && is_logic(user)
        {
            flag = user;
        }
        flag.users().iter().all(|&user| user.is(Opcode::LLVMBr) && self.layout.defines(user))
    }

    pub(super) fn lowest_bit(&mut self, value: Value) -> Option<Condition> {
        let number = self.symbolic(value, View::Wrapping).filter(|number| !number.is_invariant())?;
        number.and_then(&mut |point| Some(Condition::at_most(&Polynomial::constant(1), &modulo(&point.offset, 2)?)))
    }

    fn comparison(&mut self, compare: Value) -> Option<Condition> {
        use IntPredicate::*;
        let predicate = compare.int_predicate()?;
        let (bits, is_pointer) = (compare.operand(0).ty().bits()?, compare.operand(0).ty().is_pointer());
        if is_pointer && compare.operands().into_iter().any(|operand| operand == operand.ty().zero()) {
            let fails = self.allocation_fails(compare.operand(0))?;
            return match predicate {
                LLVMIntEQ => Some(fails),
                LLVMIntNE => Some(fails.negated()),
                _ => None,
            };
        }
        if matches!(predicate, LLVMIntEQ | LLVMIntNE) {
            let equal = match compare.operand(1).as_int() {
                Some(0) => self.is_zero(compare.operand(0), bits)?,
                _ => self.equality([compare.operand(0), compare.operand(1)], bits)?,
            };
            return Some(if predicate == LLVMIntEQ { equal } else { equal.negated() });
        }
        // LLVM merges tests of signs, as `(x | y) >= 0`.
        match (predicate, compare.operand(1).as_int()) {
            (LLVMIntSLT, Some(0)) if is_merged(compare.operand(0)) => return self.is_negative(compare.operand(0)),
            (LLVMIntSGT, Some(-1)) if is_merged(compare.operand(0)) => {
                return Some(self.is_negative(compare.operand(0))?.negated());
            }
            _ => {}
        }
        let is_signed = matches!(predicate, LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE);
        let view = match () {
            _ if is_pointer => View::Wrapping,
            _ if is_signed || bits >= INT_BITS => View::Signed,
            _ => View::Unsigned,
        };
        let (mut left, mut right) = self.operand_pair(compare, view)?;
        if is_pointer {
            left = self.without_wrapping(compare.operand(0), &left)?;
            right = self.without_wrapping(compare.operand(1), &right)?;
        }
        let is_swapped = matches!(predicate, LLVMIntSGT | LLVMIntUGT | LLVMIntSLE | LLVMIntULE);
        let (left, right) = if is_swapped { (right, left) } else { (left, right) };
        let by_sign = !is_signed && view == View::Signed && !compare.integer_flags().same_sign;
        let less = left.combine(&right, |left, right| {
            if by_sign {
                return Some(unsigned_less(&left.offset, &right.offset));
            }
            let distance = Symbolic::integer(self.distance(right, left)?);
            let distance = if is_pointer { fit(&distance, 64, View::Signed) } else { distance };
            Some(distance.map(|distance| Test::NonNegative(distance.offset.plus(-1)).folded()))
        })?;
        let is_strict = matches!(predicate, LLVMIntSLT | LLVMIntULT | LLVMIntSGT | LLVMIntUGT);
        Some(if is_strict { less } else { less.negated() })
    }

    /// LLVM merges the tests for a corner, as `(x | y) == 0`.
    fn is_zero(&mut self, value: Value, bits: u32) -> Option<Condition> {
        if let Some(plain) = self.equality([value, value.ty().zero()], bits) {
            return Some(plain);
        }
        let (merged, low_bits) = match value.opcode()? {
            Opcode::LLVMOr if is_merged(value) => (value, bits),
            Opcode::LLVMTrunc => (value.operand(0), bits),
            Opcode::LLVMAnd if value.operand(1).as_int() == Some(u32::MAX.into()) => {
                (value.operand(0), bits.min(INT_BITS))
            }
            _ => return None,
        };
        let sides = (merged.is(Opcode::LLVMOr) && low_bits >= INT_BITS).then(|| merged.operands())?;
        let mut side = |at: usize| self.within_limits(|reader| reader.is_zero(sides[at], low_bits));
        Some(side(0)?.and(side(1)?)).filter(is_manageable)
    }

    fn is_negative(&mut self, value: Value) -> Option<Condition> {
        if !is_merged(value) {
            let number = self.symbolic(value, View::Signed)?;
            return number.and_then(&mut |at| Some(Condition::at_most(&at.offset.plus(1), &Polynomial::default())));
        }
        let mut side = |at| self.within_limits(|reader| reader.is_negative(value.operand(at)));
        let (first, second) = (side(0)?, side(1)?);
        let merged = match value.is(Opcode::LLVMOr) {
            true => Condition::choose(first, Condition::known(true), second),
            false => first.and(second),
        };
        Some(merged).filter(is_manageable)
    }

    pub fn equality(&mut self, operands: [Value; 2], bits: u32) -> Option<Condition> {
        let mut side = |at: usize| {
            let operand = operands[at];
            self.symbolic(
                operand,
                if operand.is_constant() && bits < INT_BITS { View::Unsigned } else { View::Wrapping },
            )
        };
        let (left, right) = (side(0)?, side(1)?);
        left.combine(&right, |left: &Point, right| {
            let value = self.distance(left, right)?;
            let reach = (1 << bits.min(62)) - 1;
            let near = Proviso { value: value.clone(), least: -reach, greatest: Some(reach), what: Hazard::Wrap };
            Some(Piecewise::Just(Test::Zero(value).folded()).provided(near))
        })
    }
}
