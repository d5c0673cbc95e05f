//! The lengths that libraries compute for their loops, which are less only if the data run out.
//!
//! `iter().step_by(step).take(count)` has `min(count, (rest - 1) / step + 1)` items unless nothing is left of its slice.
//! Flang gives an array the extent 0 in each dimension if it has that in any.

use super::{Reader, View};
use crate::llvm::{Block, Opcode, Value};
use crate::plain::Intrinsic;
use crate::scop::algebra::{Algebraic, Condition, Polynomial, Proviso, Symbolic, Test};
use crate::scop::{Form, Hazard};

/// How many selects and minima a count may pass through before it bounds a loop.
const LONGEST_WAY: usize = 4;

/// What makes each part of a condition true, if they all say that a size or what is left of a slice is not zero.
fn margins(condition: &Condition) -> Option<Vec<Proviso>> {
    let parts = condition.bare().conjuncts();
    let margin = |test: &Test| {
        let Test::NonZero(value) = test else { return None };
        let sign = match value.by_varying_term().0.last() {
            Some((_, step)) => Some(-step.sign()).filter(|_| step.degree() > 0)?,
            None => value.sign(),
        };
        Some(Proviso::non_negative(value.scaled(sign).plus(-1), Hazard::OtherPath))
    };
    let open = condition.tests().into_iter().filter(|test| test.polynomial().is_some()).count();
    let provisos = condition.provisos().into_iter().cloned().map(Some);
    (parts.len() == open).then(|| parts.iter().map(margin).chain(provisos).collect())?
}

impl Reader<'_> {
    /// `empty ? 0 : count`, where 0 would leave a loop without iterations.
    pub(super) fn count_unless_empty(&mut self, select: Value, view: View) -> Option<Symbolic> {
        let is_count = select.operand(1).as_int() == Some(0) && self.bounds_loop(select, LONGEST_WAY);
        (is_count && self.form != Form::Verbatim).then_some(())?;
        let margins = margins(&self.condition(select.operand(0))?.negated())?;
        Some(margins.into_iter().fold(self.symbolic(select.operand(2), view)?, Symbolic::provided))
    }

    fn bounds_loop(&self, count: Value, steps_left: usize) -> bool {
        let ends_loop = |test| self.layout.loops.iter().any(|&of| self.layout.exit_of(of).0.condition() == Some(test));
        let passes_on = |user: Value| {
            user.calls(Intrinsic::UMin)
                || user.is(Opcode::LLVMSelect) && user.operand(1).as_int() == Some(0) && user.operand(2) == count
        };
        let mut users = count.users().into_iter();
        users.any(|user| ends_loop(user) || steps_left > 0 && passes_on(user) && self.bounds_loop(user, steps_left - 1))
    }

    /// `min(count, rest / step + 1)`, on the assumption that the rest holds so many steps.
    pub(super) fn taken_count(&mut self, call: Value) -> Option<Symbolic> {
        (call.calls(Intrinsic::UMin) && self.form != Form::Verbatim).then_some(())?;
        let is_steps = |it: Value| it.is(Opcode::LLVMAdd) && it.operand(1).as_int() == Some(1);
        let side = (0..2).find(|&side| is_steps(call.operand(side)))?;
        let (count, quotient) = (self.symbolic(call.operand(1 - side), View::Unsigned)?, call.operand(side).operand(0));
        let step = match quotient.opcode()? {
            Opcode::LLVMUDiv => self.symbolic(quotient.operand(1), View::Unsigned)?,
            Opcode::LLVMLShr => {
                Symbolic::constant(1 << quotient.operand(1).as_int().filter(|by| (0..31).contains(by))?)
            }
            _ => return None,
        };
        let rest = self.symbolic(quotient.operand(0), View::Unsigned)?;
        (count.is_invariant() && step.is_invariant()).then_some(())?;
        let spare = rest.combine(&step, |rest, step| {
            Some(Symbolic::integer(&rest.offset - &(&count.single()?.offset.plus(-1) * &step.offset)))
        })?;
        let shrinks = |spare: &Polynomial| spare.by_varying_term().0.iter().any(|(_, step)| step.sign() < 0);
        spare.and_then(&mut |spare| {
            shrinks(&spare.offset)
                .then(|| count.clone().provided(Proviso::non_negative(spare.offset.clone(), Hazard::OtherPath)))
        })
    }

    /// The value of a condition for which something is left of a slice, and no size that it tests is zero.
    pub fn side_with_items(&self, condition: &Condition) -> Option<bool> {
        let sides = [(true, condition.clone()), (false, condition.negated())];
        sides.into_iter().find(|(_, side)| self.form != Form::Verbatim && margins(side).is_some()).map(|side| side.0)
    }

    /// The value of a flag for which its branch divides what is left of a slice into steps. Something is assumed to be.
    pub fn counts_steps(&mut self, flag: Value, sides: [Block; 2]) -> Option<bool> {
        let divides = |side: usize| {
            sides[side].successors() == [sides[1 - side]]
                && sides[side].instructions().into_iter().any(|it| it.is(Opcode::LLVMUDiv))
                && sides[side].instructions().into_iter().any(|it| it.calls(Intrinsic::UMin))
        };
        let value = (0..2).find(|&side| divides(side))? == 0;
        self.condition(flag).and_then(|condition| self.side_with_items(&condition)).filter(|&side| side == value)
    }
}
