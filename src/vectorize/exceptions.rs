//! Keeps new code from raising a floating-point exception that the source would not.
//!
//! LLVM takes exceptions for no effect at all. It would drop a select whose lanes nothing stores, fill a register with
//! whatever is at hand, and run an operation before the test that guards it. So every precaution here ends in a fence.

use rustc_hash::FxHashMap;

use super::draft::Draft;
use super::plan::Around;
use super::real::NO_NANS;
use super::role::Role;
use super::{Block, Kind, Recipe, ValueId};
use crate::machine::Real;
use crate::math::Affine;
use crate::plain::{Intrinsic, Lanes};
use crate::scop::{Binary, Cast, Op};
use crate::target::Target;

/// Takes the masks off operations and slots, and gives the lanes that they leave out operands that raise nothing.
///
/// Arithmetic gets a quiet NaN there. That needs no live lane to copy from, is harmless beside any other operand, and
/// passes from result to result, so that one select serves a whole expression or a whole column of a register tile.
pub fn silence_idle_lanes(block: &Block, target: &Target) -> Block {
    let is_data = block.depends_on_data();
    let mut lanes = IdleLanes::default();
    let mut draft = Draft::default();
    draft.rewrite(block, |draft, id, mut recipe| {
        let Some(mask) = recipe.mask else { return lanes.push_in_full_register(draft, recipe, target) };
        let is_occupied = block[id].mask.is_some_and(|mask| !is_data[mask.0]);
        let real = recipe.real();
        recipe.mask = recipe.mask.filter(|_| recipe.memory().is_some());
        draft.as_part_of(Role::IdleLanes, |draft| match real {
            Some(Real::Arithmetic) => lanes.silence_arithmetic(draft, &mut recipe, mask, is_occupied),
            Some(_) => recipe.operands.iter_mut().for_each(|operand| {
                if draft[*operand].is_real() && draft.as_constant(*operand).is_none() {
                    *operand = fill(draft, *operand, mask, 1.0);
                }
            }),
            None if matches!(recipe.kind, Kind::Write(_)) && !lanes.is_tame(draft, recipe.operands[0], mask, true) => {
                recipe.operands[0] = fill(draft, recipe.operands[0], mask, f64::NAN);
            }
            None => {}
        });
        let value = lanes.push_in_full_register(draft, recipe, target);
        match real {
            Some(Real::Arithmetic) => lanes.quiet.insert(value, mask),
            _ => lanes.tame.insert(value, mask),
        };
        value
    });
    draft.finish()
}

#[derive(Default)]
struct IdleLanes {
    /// The values that hold quiet NaNs outside a mask.
    quiet: FxHashMap<ValueId, ValueId>,
    /// The values that hold no signalling NaN outside a mask.
    tame: FxHashMap<ValueId, ValueId>,
    /// For a short vector, a whole register of copies of it.
    repeated: FxHashMap<(ValueId, Lanes), ValueId>,
}

fn fill(draft: &mut Draft, value: ValueId, mask: ValueId, filler: f64) -> ValueId {
    let filler = draft.constant(draft[value].ty.real(filler));
    let filled = draft.select(mask, value, filler);
    draft.fence(filled)
}

impl IdleLanes {
    fn silence_arithmetic(&self, draft: &mut Draft, recipe: &mut Recipe, mask: ValueId, is_occupied: bool) {
        let has_no_nans = recipe.fast_math & NO_NANS != 0;
        let is_tame = |&operand: &ValueId| has_no_nans || self.is_tame(draft, operand, mask, is_occupied);
        let mut needs_fill: Vec<_> = recipe.operands.iter().map(|operand| !is_tame(operand)).collect();
        let mut leading = 0..recipe.leading_operands();
        if !leading.clone().any(|at| needs_fill[at] || self.is_quiet(draft, recipe.operands[at], mask)) {
            // Other operations are more likely to share a loaded vector than a splat.
            let varies =
                |&at: &usize| !matches!(draft[recipe.operands[at]].kind, Kind::Splat | Kind::Compute(Op::Constant(_)));
            needs_fill[leading.find(varies).unwrap_or(0)] = true;
        }
        for (operand, _) in recipe.operands.iter_mut().zip(needs_fill).filter(|&(_, needs_fill)| needs_fill) {
            *operand = fill(draft, *operand, mask, f64::NAN);
        }
    }

    fn is_quiet(&self, draft: &Draft, value: ValueId, mask: ValueId) -> bool {
        let recipe = &draft[value];
        let keeps_nans = recipe.kind == Kind::Compute(Op::Negate) || recipe.calls(&[Intrinsic::FAbs]);
        // Behind another branch, the value may be the zero of a recipe that did not run.
        [None, draft.when].contains(&recipe.when)
            && (self.quiet.get(&value) == Some(&mask) || keeps_nans && self.is_quiet(draft, recipe.operands[0], mask))
    }

    /// Whether a value adds no signalling NaN to those of the live lanes.
    fn is_tame(&self, draft: &Draft, value: ValueId, mask: ValueId, is_occupied: bool) -> bool {
        let recipe = &draft[value];
        match recipe.kind {
            Kind::Compute(Op::Constant(_) | Op::Cast(Cast::SIToFP | Cast::UIToFP)) => true,
            Kind::Splat if is_occupied => true,
            Kind::Splat | Kind::Fence | Kind::Compute(Op::Negate) => {
                self.is_tame(draft, recipe.operands[0], mask, is_occupied)
            }
            _ => {
                recipe.real() == Some(Real::Arithmetic)
                    || [&self.tame, &self.quiet].iter().any(|known| known.get(&value) == Some(&mask))
            }
        }
    }

    /// The machine runs a short vector in a whole register, so the rest of that has to repeat the lanes that count.
    fn push_in_full_register(&mut self, draft: &mut Draft, recipe: Recipe, target: &Target) -> ValueId {
        let shortest_register_bytes = if target.is_x86 { 16 } else { 8 };
        let reads_whole_register = || {
            matches!(recipe.real(), Some(Real::Arithmetic | Real::Inline))
                && recipe.kind != Kind::Compute(Op::Cast(Cast::FPExt))
        };
        let Lanes { count, scalable } = recipe.lanes;
        let real = recipe.operands.first().map(|&first| &draft[first]).filter(|first| first.is_real());
        let full = real.map_or(0, |first| shortest_register_bytes / first.element_bytes() as u32);
        if scalable || count == 1 || count >= full || !reads_whole_register() {
            return draft.push(recipe);
        }
        let lanes = Lanes::fixed(full);
        let operands = recipe.operands.iter().map(|&operand| match self.repeated.get(&(operand, lanes)) {
            Some(&repeated) => repeated,
            None if !draft[operand].is_vector() => operand,
            None => draft.as_part_of(Role::IdleLanes, |draft| {
                let repeated = draft.pick(&[operand], (0..full).map(|lane| lane % count));
                draft.fence(repeated)
            }),
        });
        let operands = operands.collect();
        let whole = draft.push(Recipe { operands, lanes, ..recipe });
        let value = draft.pick(&[whole], 0..count);
        self.repeated.insert((value, lanes), whole);
        value
    }
}

/// Ties each operation that its loop does not change to the loop or branch that it is in. LLVM would move it out of
/// those, to where it runs even for the rows that have no iteration.
pub fn pin_invariants(block: &Block, around: &Around, target: &Target) -> Block {
    let moves = |affine: &Affine| affine.mentions(around.counter);
    let (mut varies, mut is_pinned) = (Vec::<bool>::new(), Vec::<bool>::new());
    let mut draft = Draft::default();
    draft.rewrite(block, |draft, id, mut recipe| {
        let inputs = || block[id].operands.iter().chain(&block[id].mask);
        let is_own = match &recipe.kind {
            Kind::Index(bound) => bound.parts().into_iter().any(moves),
            Kind::Load(memory) => memory.access.subscripts.iter().any(moves),
            Kind::Read(slot) => around.written.contains(slot),
            _ => false,
        };
        varies.push(is_own || inputs().any(|input| varies[input.0]));
        let is_held = matches!(recipe.kind, Kind::Compute(Op::Call { .. }))
            || inputs().any(|&input| is_pinned[input.0] && block[input].when == block[id].when);
        // A product that becomes an instruction of its own can leave without its sum.
        let is_product_free = !target.prices.fuses_products()
            && recipe.calls(&[Intrinsic::FMulAdd])
            && block[id].operands[..2].iter().all(|factor| !varies[factor.0] && !is_pinned[factor.0]);
        let is_free = recipe.may_raise() && !varies[id.0] && !is_held || is_product_free;
        is_pinned.push(is_held || is_free);
        if is_free {
            // Fast-math flags would let the reciprocal of a divisor go ahead by itself.
            let first = usize::from(recipe.kind == Kind::Compute(Op::Binary(Binary::FDiv)));
            let is_variable = |&at: &usize| draft.as_constant(recipe.operands[at]).is_none();
            let at = (first..recipe.leading_operands()).find(is_variable).unwrap_or(0);
            let Recipe { ty, lanes, .. } = draft[recipe.operands[at]];
            if ty.float_bits().is_some() {
                recipe.operands[at] = draft.make(Kind::Pin, &[recipe.operands[at]], ty, lanes);
            }
        }
        draft.push(recipe)
    });
    draft.finish()
}
