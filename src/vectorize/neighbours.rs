//! Loads through a table of neighbours, which as a rule counts up by one except at the borders.
//!
//! One comparison tells whether a vector's indices do. A consecutive load then takes the place of the gather.

use super::combiner::Combiner;
use super::draft::Draft;
use super::role::Role;
use super::warrant::Certain;
use super::{Kind, Memory, Pattern, Recipe, ValueId};
use crate::plain::{Constant, Intrinsic, Lanes};
use crate::scop::{Binary, Cast, Comparison, Op, Scop};

/// With fewer lanes, the gather costs little more than the test.
const FEWEST_LANES: u32 = 4;

impl Draft {
    /// Does a gather behind a test of its indices, if they come straight from a table.
    pub(super) fn gather_or_run(&mut self, gather: &Recipe, scop: &Scop) -> Option<ValueId> {
        let (Kind::Load(memory), Some(offset)) = (&gather.kind, gather.offset()) else { return None };
        let Pattern::Strided(stride) = &memory.pattern else { return None };
        let is_whole = gather.mask.is_none() && gather.when.is_none() && gather.ty.is_packed();
        (is_whole && !gather.lanes.scalable && gather.lanes.count >= FEWEST_LANES).then_some(())?;
        let (indices, scale) = self.scaled_table(offset)?;
        let missing = gather.element_bytes() - stride.as_constant()?;
        let step =
            Some(missing.checked_div(scale)?).filter(|step| step * scale == missing && (0..=1).contains(step))?;
        Some(self.as_part_of(Role::Neighbours, |draft| {
            let (ty, first) = (draft[indices].ty, draft.lane(indices, 0));
            // A run that starts at most here does not wrap, whichever way its indices are extended.
            let last_start = (i64::MAX >> (64 - ty.bits())) - i64::from(gather.lanes.count);
            let [step, last_start] = [step, last_start].map(|number| draft.constant(ty.int(number)));
            let start = draft.compute(Op::Intrinsic(Intrinsic::UMin), &[first, last_start], ty);
            let expected = draft.sequence(start, step, gather.lanes);
            let differs = draft.compare(Comparison::Ne, indices, expected);
            let is_regular = draft[indices].memory().is_some_and(|table| scop.is_regular(table.access.array));
            let (is_scattered, is_run) =
                draft.as_part_of(if is_regular { Role::Border } else { Role::Neighbours }, |draft| {
                    let is_scattered = draft.reduce(Combiner::Or, differs);
                    (is_scattered, draft.not(is_scattered))
                });

            let (wide, scale) = (draft.resize(first, draft[offset].ty, Cast::SExt), draft.number(scale));
            let operands = vec![draft.binary(Binary::Mul, wide, scale)];
            let kind = Kind::Load(Memory { pattern: Pattern::Consecutive, ..memory.clone() });
            let run = draft.push(Recipe { kind, operands, when: Some(is_run), role: draft.role, ..gather.clone() });
            let gathered = draft.push(Recipe { when: Some(is_scattered), ..gather.clone() });
            draft.select(is_scattered, gathered, run)
        }))
    }

    /// The consecutive entries of 32 or 64 bits that an offset is a constant multiple of, and that constant.
    fn scaled_table(&self, offset: ValueId) -> Option<(ValueId, i64)> {
        let recipe = &self[offset];
        match &recipe.kind {
            Kind::Load(memory) => {
                let is_table = memory.pattern == Pattern::Consecutive && Certain::of(recipe).is_some();
                (is_table && recipe.lanes != Lanes::ONE && [32, 64].contains(&recipe.ty.bits())).then_some((offset, 1))
            }
            Kind::Compute(Op::Cast(Cast::SExt | Cast::ZExt)) => {
                self.scaled_table(recipe.operands[0]).filter(|&(table, _)| table == recipe.operands[0])
            }
            Kind::Compute(Op::Binary(Binary::Mul)) => {
                let (table, scale) = self.scaled_table(recipe.operands[0])?;
                Some((table, scale.checked_mul(self.as_constant(recipe.operands[1]).and_then(Constant::as_int)?)?))
            }
            _ => None,
        }
    }
}
