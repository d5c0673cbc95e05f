//! Computes integer vectors in as few bits as their users need, which C's promotions to `int` hide.

use rustc_hash::FxHashMap;

use super::draft::Draft;
use super::role::Role;
use super::{Block, Kind, Recipe, ValueId, cost};
use crate::plain::{Constant, Scalar};
use crate::scop::{Binary, Cast, Op};
use crate::target::Target;

/// Deeper expressions are cut off and truncated, which bounds the search.
const DEEPEST_EXPRESSION: u32 = 12;

/// The narrowed block, if it costs less.
pub fn narrow(block: Block, target: &Target) -> Block {
    let truncates = |recipe: &Recipe| recipe.is_vector() && recipe.kind == Kind::Compute(Op::Cast(Cast::Trunc));
    if !block.recipes.iter().any(truncates) {
        return block;
    }
    let mut draft = Draft::default();
    let mut narrowed = FxHashMap::default();
    draft.rewrite(&block, |draft, _, recipe| {
        if truncates(&recipe) {
            let (source, wanted) = (recipe.operands[0], recipe.ty.bits());
            let bits = bits_needed(draft, source, wanted, DEEPEST_EXPRESSION).next_power_of_two().max(8);
            if bits < draft[source].ty.bits() {
                return draft.as_part_of(Role::Narrowed, |draft| {
                    let value = rebuild(draft, source, Scalar::Int(bits), DEEPEST_EXPRESSION, &mut narrowed);
                    draft.cast(Cast::Trunc, value, recipe.ty)
                });
            }
        }
        draft.push(recipe)
    });
    let narrow = draft.finish().without_dead_recipes();
    if cost::cycles(&narrow, target) < cost::cycles(&block, target) { narrow } else { block }
}

/// For an operation whose low bits depend only on low bits: the operands that it has of its own type, and how many more
/// bits it reads of them than it gives.
fn low_inputs(draft: &Draft, value: ValueId) -> Option<(&[ValueId], u32)> {
    let recipe = &draft[value];
    let amount =
        || draft.as_constant(recipe.operands[1]).and_then(Constant::as_int).filter(|amount| (0..64).contains(amount));
    match recipe.kind {
        Kind::Compute(Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::And | Binary::Or | Binary::Xor)) => {
            Some((&recipe.operands, 0))
        }
        Kind::Compute(Op::Binary(Binary::Shl)) => {
            amount().filter(|&amount| amount < 8).map(|_| (&recipe.operands[..], 0))
        }
        Kind::Compute(Op::Binary(Binary::LShr | Binary::AShr)) => {
            amount().map(|amount| (&recipe.operands[..], amount as u32))
        }
        Kind::Compute(Op::Select) => Some((&recipe.operands[1..], 0)),
        _ => None,
    }
}

/// The width in which the expression under `value` still gives its lowest `wanted` bits.
fn bits_needed(draft: &Draft, value: ValueId, wanted: u32, depth: u32) -> u32 {
    let Some((inputs, extra)) = low_inputs(draft, value).filter(|_| depth > 0) else { return wanted };
    inputs.iter().map(|&input| bits_needed(draft, input, wanted + extra, depth - 1)).max().unwrap_or(wanted)
}

fn rebuild(
    draft: &mut Draft,
    value: ValueId,
    ty: Scalar,
    depth: u32,
    done: &mut FxHashMap<(ValueId, Scalar, u32), ValueId>,
) -> ValueId {
    if let Some(&known) = done.get(&(value, ty, depth)) {
        return known;
    }
    let recipe = draft[value].clone();
    let own_inputs = low_inputs(draft, value).filter(|_| depth > 0).map(|(inputs, _)| inputs.len());
    let narrow = match (recipe.kind, own_inputs) {
        (Kind::Compute(op), Some(count)) => {
            let mut operands = recipe.operands;
            operands
                .iter_mut()
                .rev()
                .take(count)
                .for_each(|input| *input = rebuild(draft, *input, ty, depth - 1, done));
            draft.compute(op, &operands, ty)
        }
        (Kind::Compute(Op::Cast(cast @ (Cast::ZExt | Cast::SExt))), _) => draft.resize(recipe.operands[0], ty, cast),
        (Kind::Splat, _) => {
            let scalar = match draft.as_constant(value).and_then(Constant::as_int) {
                Some(constant) => draft.constant(ty.int(constant)),
                None => draft.cast(Cast::Trunc, recipe.operands[0], ty),
            };
            draft.spread(scalar, recipe.lanes)
        }
        _ => draft.cast(Cast::Trunc, value, ty),
    };
    done.insert((value, ty, depth), narrow);
    narrow
}
