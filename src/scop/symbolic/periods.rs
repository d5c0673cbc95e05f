//! Indices that wrap around a run-time size, as at periodic borders.

use super::{Reader, View, can_combine};
use crate::llvm::{Opcode, Value};
use crate::scop::Hazard;
use crate::scop::algebra::{Algebraic, Condition, Point, Polynomial, Proviso, Symbolic};

/// Only a power of two divides this.
const LONGEST_MASKED_PERIOD: i128 = 1 << 30;

/// The remainder of an index that is less than one size below zero and than three above, with the index's sign.
fn wrapped(index: &Polynomial, size: &Polynomial) -> Option<Symbolic> {
    if !size.is_invariant() || index.as_affine()?.terms().iter().any(|(_, by)| by.abs() > 1) {
        return None;
    }
    let past = |turns: i128| index - &size.scaled(turns);
    let choose = |rest, turns| {
        Symbolic::choose(Condition::at_most(&past(turns).plus(1), size), Symbolic::integer(past(turns)), rest)
    };
    let near = [size.plus(-1), past(-1).plus(-1), (-&past(3)).plus(-1)];
    let pieces = [1, 0].into_iter().fold(Symbolic::integer(past(2)), choose);
    Some(near.into_iter().fold(pieces, |all, margin| all.provided(Proviso::non_negative(margin, Hazard::Wrap))))
}

/// The same without a sign.
fn wrapped_up(index: &Symbolic, size: &Symbolic) -> Option<Symbolic> {
    (!index.is_invariant() && can_combine(index, size)).then_some(())?;
    index.combine(size, |index, size| {
        let raised = &index.offset + &size.offset;
        Some(wrapped(&raised, &size.offset)?.provided(Proviso::non_negative(raised, Hazard::Wrap)))
    })
}

impl Reader<'_> {
    /// `index % size`, or `(index % size + size) % size`.
    pub(super) fn wrapped_around(&mut self, value: Value, view: View) -> Option<Symbolic> {
        let (sum, size) = (value.operand(0), value.operand(1));
        if sum.is(Opcode::LLVMAdd) && sum.integer_flags().no_signed_wrap {
            let is_inner = |&at: &usize| {
                let inner = sum.operand(at);
                inner.is(Opcode::LLVMSRem) && inner.operand(1) == size && sum.operand(1 - at) == size
            };
            if let Some(at) = (0..2).find(is_inner) {
                let (index, size) = self.operand_pair(sum.operand(at), View::Signed)?;
                return wrapped_up(&index, &size);
            }
        }
        let (indices, size) = self.operand_pair(value, view)?;
        indices.combine(&size, |Point { offset: index, .. }, Point { offset: size, .. }| {
            // Whole rows that are taken off a length leave its remainder as it was.
            let (rows, length) = index.divide(size, |_| true);
            if view == View::Unsigned && !rows.is_invariant() && length.is_invariant() && size.degree() > 0 {
                let whole = self.premises.floor_quotient(&length, size)?;
                return Some(Symbolic::integer(&length - &(&whole * size)));
            }
            wrapped(index, size).filter(|_| !indices.is_invariant())
        })
    }

    /// `index & (size - 1)` in a loop that ends at that size, which is assumed to be a power of two.
    pub(super) fn wrapped_by_mask(&mut self, value: Value) -> Option<Symbolic> {
        let (left, right) = self.operand_pair(value, View::Signed)?;
        let (index, mask) = if left.is_invariant() { (right, left) } else { (left, right) };
        let greatest = &mask.single().filter(|_| mask.is_invariant())?.offset;
        let mut loops = index
            .vars()
            .into_iter()
            .filter_map(|var| self.layout.loops.get(var.counter()?.0).copied())
            .collect::<Vec<_>>();
        loops
            .retain(|&of| self.last(of).is_some_and(|last| last.single().is_some_and(|last| last.offset == *greatest)));
        loops.first()?;
        let parts = self.premises.exact_quotient(&Polynomial::constant(LONGEST_MASKED_PERIOD), &greatest.plus(1))?;
        let size = mask.map(|mask| mask.with_offset(mask.offset.plus(1)));
        Some(wrapped_up(&index, &size)?.provided(Proviso::non_negative(parts.plus(-1), Hazard::OtherPath)))
    }
}
