//! One loop that stands for several, and finds their counters by dividing its position by run-time lengths.
//!
//! OpenMP's `collapse` makes such loops, and so do people. The model has a loop for each digit of the position, as in
//! `position = row * length + column`. The first and the last row may be partial.

use super::Reach;
use crate::llvm::{Block, Loop, Opcode, Value};
use crate::math::{Affine, Bound, Constraint, LoopId, Polyhedron, Var};
use crate::scop::algebra::{Polynomial, Symbolic};
use crate::scop::symbolic::{Reader, View, start_and_next, step_of};
use crate::scop::{Hazard, Reason, Rejection, Source, Start};

/// Narrower counters are meant to wrap.
const LEAST_BITS: u32 = 32;
/// Each digit adds pieces to every statement: three digits make six.
const MOST_DIGITS: usize = 3;
/// A row is expected to reach this far.
const LATEST_IN_FIRST_ROW: i128 = 1;

#[derive(Clone)]
pub struct Collapsed {
    /// The position is this phi, plus an invariant if there is one.
    counter: Value,
    offset: Option<Value>,
    /// For each digit but the last, the factors of the positions that one step of it passes. Outermost first.
    strides: Vec<Vec<Value>>,
}

fn is_quotient(value: Value) -> bool {
    value.is(Opcode::LLVMSDiv) || value.is(Opcode::LLVMUDiv)
}

fn is_remainder(value: Value) -> bool {
    value.is(Opcode::LLVMSRem) || value.is(Opcode::LLVMURem)
}

fn constant_step(phi: Value, of: Loop) -> Option<i64> {
    let next = start_and_next(phi, of)?.1;
    if next.is_address_arithmetic() && next.operand(0) == phi {
        return next.address_terms(of.header().function()).filter(|(_, indices)| indices.is_empty()).map(|it| it.0);
    }
    step_of(phi, next)?.as_int()
}

/// The users of a value and of its casts, each with the one of those that it uses.
fn uses(value: Value) -> impl Iterator<Item = (Value, Value)> {
    let is_cast = |user: &Value| matches!(user.opcode(), Some(Opcode::LLVMTrunc | Opcode::LLVMZExt | Opcode::LLVMSExt));
    let copies = value.users().into_iter().filter(is_cast).chain([value]);
    copies.flat_map(|copy| copy.users().into_iter().map(move |user| (user, copy)))
}

/// The divisions of a value by what is no constant.
fn divisions(value: Value) -> Vec<Value> {
    let divides = |&(user, copy): &(Value, Value)| {
        (is_quotient(user) || is_remainder(user)) && user.operand(0) == copy && !user.operand(1).is_constant()
    };
    uses(value).filter(divides).map(|(division, _)| division).collect()
}

/// The strides at which divisions cut a value, one of whose own steps passes `unit` positions.
///
/// This only proposes digits. Each division is compared with them when it is read.
fn strides_in(value: Value, unit: &[Value], cuts_left: usize) -> Option<Vec<Vec<Value>>> {
    let divisions = divisions(value);
    // A remainder alone is a periodic border.
    let Some(&quotient) = divisions.iter().find(|&&it| is_quotient(it)) else {
        return divisions.is_empty().then(Vec::new);
    };
    let length = quotient.operand(1);
    if length.ty().int_bits()? < LEAST_BITS || divisions.iter().any(|it| it.operand(1) != length) {
        return None;
    }
    let products = quotient.users().into_iter().filter(|user| user.is(Opcode::LLVMMul));
    let is_rest = |user: &Value| user.is(Opcode::LLVMSub) && user.operand(0) == quotient.operand(0);
    let rest = divisions.into_iter().find(|&it| is_remainder(it)).or(products.flat_map(Value::users).find(is_rest));
    let (stride, cuts_left) = ([unit, &[length]].concat(), cuts_left.checked_sub(1)?);
    let outer = strides_in(quotient, &stride, cuts_left)?;
    let inner = rest.map_or(Some(Vec::new()), |rest| strides_in(rest, unit, cuts_left - outer.len()))?;
    Some([outer, vec![stride], inner].concat())
}

impl Collapsed {
    /// Nothing may pass from one iteration to the next or out of the loop, except counters: whatever reasons about "the
    /// previous iteration" or "the last" takes that for one step of one variable.
    pub fn find(of: Loop, (exiting, exit): (Block, Block)) -> Option<Self> {
        let phis = of.header().phis();
        let only_counts = phis.iter().all(|&phi| constant_step(phi, of).is_some());
        if of.latch() != Some(exiting) || !exit.phis().is_empty() || !only_counts {
            return None;
        }
        let is_counter = |&phi: &Value| constant_step(phi, of) == Some(1) && phi.ty().int_bits() >= Some(LEAST_BITS);
        phis.into_iter().filter(is_counter).find_map(|counter| {
            let sums = uses(counter).filter(|(user, _)| user.is(Opcode::LLVMAdd)).filter_map(|(sum, _)| {
                let offset = sum.operands().into_iter().find(|&it| !of.defines(it) && !it.is_constant())?;
                Some((sum, Some(offset)))
            });
            [(counter, None)].into_iter().chain(sums).find_map(|(position, offset)| {
                let strides = strides_in(position, &[], MOST_DIGITS - 1).filter(|strides| !strides.is_empty())?;
                Some(Self { counter, offset, strides })
            })
        })
    }

    pub fn digit_count(&self) -> usize {
        self.strides.len() + 1
    }
}

/// A loop of the model, and the positions that one of its iterations passes.
struct Digit {
    id: LoopId,
    stride: Polynomial,
}

/// The number that some neighbouring digits spell.
fn number(digits: &[Digit]) -> Option<Polynomial> {
    let add = |sum: Polynomial, digit: &Digit| &sum + &(&Polynomial::of(Var::Iter(digit.id)) * &digit.stride);
    digits.iter().fold(Polynomial::default(), add).exactly_over(&digits.last()?.stride)
}

impl<'a> Reader<'a> {
    /// Nothing while the loop is read as the one that it is.
    pub fn collapsed(&self, of: Loop) -> Option<&'a Collapsed> {
        self.layout.collapsed(of).filter(|_| self.read_as_one != Some(of))
    }

    fn digits(&mut self, of: Loop) -> Option<Vec<Digit>> {
        let strides = &self.collapsed(of)?.strides;
        let (first, mut digits) = (self.layout.id(of).0 - strides.len(), Vec::new());
        for factors in strides.iter().map(Vec::as_slice).chain([&[][..]]) {
            let stride = factors.iter().try_fold(Polynomial::constant(1), |product, &factor| {
                let factor = self.symbolic(factor, View::Signed)?.single()?.offset.clone();
                (factor.is_invariant() && factor.degree() > 0).then(|| &product * &factor)
            })?;
            digits.push(Digit { id: LoopId(first + digits.len()), stride });
        }
        Some(digits)
    }

    fn first_position(&mut self, of: Loop) -> Option<Symbolic> {
        let Collapsed { counter, offset, .. } = *self.layout.collapsed(of)?;
        let start = self.symbolic(start_and_next(counter, of)?.0, View::Wrapping)?;
        let Some(offset) = offset else { return Some(start) };
        start.advanced(&Polynomial::constant(1), &self.symbolic(offset, View::Wrapping)?)
    }

    /// A phi of the loop's header.
    pub fn collapsed_induction(&mut self, phi: Value, of: Loop) -> Option<Symbolic> {
        let position = Symbolic::integer(number(&self.digits(of)?)?);
        let elapsed = position.advanced(&Polynomial::constant(-1), &self.first_position(of)?)?;
        let initial = self.symbolic(start_and_next(phi, of)?.0, View::Wrapping)?;
        initial.advanced(&Polynomial::constant(constant_step(phi, of)?.into()), &elapsed)
    }

    /// What a division gives, if it parts some digits of a collapsed loop from their neighbours.
    pub fn digits_of(&mut self, division: Value) -> Option<Symbolic> {
        let around = std::iter::successors(self.layout.loop_around(division.block()?), |of| of.parent());
        around.filter(|_| !division.operand(1).is_constant()).find_map(|of| {
            let digits = self.digits(of)?;
            let is_signed = division.is(Opcode::LLVMSDiv) || division.is(Opcode::LLVMSRem);
            let (dividend, divisor) =
                self.operand_pair(division, if is_signed { View::Signed } else { View::Unsigned })?;
            dividend.combine(&divisor, |dividend, divisor| {
                let mut runs = (2..=digits.len()).flat_map(|count| digits.windows(count));
                let run = runs.find(|run| number(run).as_ref() == Some(&dividend.offset))?;
                let stride = &run.last()?.stride * &divisor.offset;
                let (outer, inner) = run.split_at(run.iter().position(|digit| digit.stride == stride)? + 1);
                number(if is_remainder(division) { inner } else { outer }).map(Symbolic::integer)
            })
        })
    }

    pub(super) fn enter_collapsed(&mut self, of: Loop, outside: Reach) -> Result<Reach, Rejection> {
        let digits = self.digits(of).ok_or(Reason::NotAffine)?;
        let [first, last] = self.as_one_loop(of, |reader| reader.span(of, &outside.domain))?;
        let (zero, mut outer) = (Polynomial::default(), Vec::new());
        for pair in digits.windows(2) {
            let length = pair[0].stride.exactly_over(&pair[1].stride).ok_or(Reason::NotAffine)?;
            self.premises.require(&Polyhedron::default(), &length.plus(-1), Hazard::OtherPath)?;
            self.premises.bound_counter(Var::Iter(pair[1].id), &[&zero, &length.plus(-1)]);
            outer.push((pair[0].id, self.affine(&length)?));
        }
        let [last_row, _] = self.place_of(&last, &digits[0].stride)?;
        self.premises.bound_counter(Var::Iter(digits[0].id), &[&zero, &last_row]);

        let (parts, mut domain) = (self.parts(&digits, &first, &last)?, Vec::new());
        for piece in outside.domain.iter().flat_map(|around| parts.iter().map(|part| around.intersect(part))) {
            if !self.premises.is_empty(&piece)? {
                domain.push(self.premises.simplified(&piece)?);
            }
        }
        let pieces = vec![(Polyhedron::default(), self.affine(&first)?)];
        self.flow.starts.push(Start { of: self.analyses.handles.loop_ref(of), id: self.layout.id(of), pieces, outer });
        let loops = outside.loops.into_iter().chain(digits.iter().map(|digit| digit.id)).collect();
        Ok(Reach { loops, domain, is_conditional: false, dominator: of.preheader(), follows_dominator: true })
    }

    /// The first and the last position. Meanwhile the last digit's variable stands for all of the counter.
    fn span(&mut self, of: Loop, around: &[Polyhedron]) -> Result<[Polynomial; 2], Rejection> {
        let (last, stay) = self.last(of).zip(self.stay_condition(of)).ok_or(Reason::UnknownTripCount)?;
        let ends = [self.first_position(of).ok_or(Reason::NotAffine)?, self.counter(of).first, last];
        let fixed = |end: &Symbolic| end.single().map(|at| at.offset.clone()).filter(|at| at.is_invariant());
        let [Some(start), Some(first), Some(last)] = ends.each_ref().map(fixed) else {
            return Err(Reason::NotAffine.into());
        };
        let id = self.layout.id(of);
        self.premises.bound_counter(Var::Iter(id), &[&first, &last]);
        let own = self.between(id, &first, &last)?;
        for piece in around {
            ends.iter().try_for_each(|end| self.premises.commit(end, piece))?;
            self.premises.commit_provisos(&stay, &piece.intersect(&own))?;
        }
        let more = &last - &first;
        self.premises.require(&Polyhedron::default(), &more, Hazard::OtherPath)?;
        Ok([start.clone(), &start + &more])
    }

    /// The digits of the positions from one to another that is no earlier: a partial row, whole ones, and a partial one.
    fn parts(&mut self, digits: &[Digit], first: &Polynomial, last: &Polynomial) -> Result<Vec<Polyhedron>, Rejection> {
        let (Digit { id, stride }, inner) = digits.split_first().ok_or(Reason::NotAffine)?;
        if inner.is_empty() {
            return Ok(vec![self.between(*id, first, last)?]);
        }
        let ([first_row, first_column], [last_row, last_column]) =
            (self.place_of(first, stride)?, self.place_of(last, stride)?);
        let (zero, end) = (Polynomial::default(), stride.plus(-1));
        let (has_head, has_tail) = (!first_column.is_zero(), last_column != end);
        let (after_head, before_tail) = (first_row.plus(has_head.into()), last_row.plus(-i128::from(has_tail)));
        let mut rows = Vec::new();
        if has_head {
            let stop = if has_tail { self.in_row(&(last - &(&first_row * stride)), &end)? } else { end.clone() };
            rows.push((self.between(*id, &first_row, &first_row)?, first_column, stop));
        }
        rows.push((self.between(*id, &after_head, &before_tail)?, zero.clone(), end.clone()));
        if has_tail {
            let row = self.between(*id, &last_row, &last_row)?.intersect(&self.between(*id, &after_head, &last_row)?);
            rows.push((row, zero, self.in_row(&last_column, &end)?));
        }
        let mut parts = Vec::new();
        for (row, from, to) in rows {
            parts.extend(self.parts(inner, &from, &to)?.iter().map(|part| row.intersect(part)));
        }
        Ok(parts)
    }

    /// The row and the column of a position, which is assumed not to be negative.
    fn place_of(&mut self, position: &Polynomial, length: &Polynomial) -> Result<[Polynomial; 2], Rejection> {
        let (whole, rest) = position.divide(length, |_| true);
        let row = match rest.as_constant() {
            Some(-1) => whole.plus(-1),
            Some(0..=LATEST_IN_FIRST_ROW) => whole,
            // One parameter, since a product in a bound looks like a run through several rows.
            _ => {
                let quotient = Source::Floor(self.affine(position)?, self.affine(length)?);
                Polynomial::of(Var::Param(self.premises.derive(quotient)))
            }
        };
        let column = position - &(&row * length);
        for fact in [&row, &column, &(length - &column).plus(-1)] {
            self.premises.require(&Polyhedron::default(), fact, Hazard::OtherPath)?;
        }
        Ok([row, column])
    }

    /// The lesser of a column and a row's last, as one parameter, which is then seen not to reach into the next row.
    fn in_row(&mut self, column: &Polynomial, end: &Polynomial) -> Result<Polynomial, Rejection> {
        let least = Bound::min([self.affine(column)?, self.affine(end)?]);
        Ok(Polynomial::of(Var::Param(self.premises.derive(Source::Extremum(least)))))
    }

    fn between(&mut self, id: LoopId, first: &Polynomial, last: &Polynomial) -> Result<Polyhedron, Rejection> {
        let (var, first, last) = (Var::Iter(id), self.affine(first)?, self.affine(last)?);
        Ok([Constraint::at_most(first, var), Constraint::at_most(var, last)].into_iter().collect())
    }

    fn affine(&mut self, value: &Polynomial) -> Result<Affine, Rejection> {
        self.premises.affine(value).ok_or(Reason::NotAffine.into())
    }
}
