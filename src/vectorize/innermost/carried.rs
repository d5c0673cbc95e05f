//! Tells what each register that carries a value between iterations does, and so how its lanes can run side by side.

use super::flat::{Cell, Flat};
use super::selection::{Key, selection};
use crate::plain::{Intrinsic, Scalar};
use crate::scop::{Binary, Node, NodeId, Op};
use crate::vectorize::combiner::Combiner;
use crate::vectorize::real::{NO_SIGNED_ZEROS, REASSOCIATE};

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Carry {
    /// It is only read, or only written.
    Nothing,
    /// Each lane gathers a partial result.
    Reduction { combiner: Combiner, fast_math: u32 },
    /// It moves by the same step in each iteration.
    Induction { step: NodeId },
    /// It takes a new value whenever a condition says so, together with the other cells of its `leader`. Each lane
    /// keeps its own choice and the iteration that made it, so ties fall as in the scalar loop.
    Selection { leader: usize, condition: NodeId, replaces_if: bool, key: Option<Key> },
    /// Each lane needs what the lane before computed.
    Recurrence,
}

pub fn classify(flat: &Flat, varying: &[bool]) -> Vec<Carry> {
    let one = |at: usize| {
        let Cell { incoming: Some(old), outgoing: Some(new), .. } = flat.cells[at] else { return Carry::Nothing };
        let found =
            reduction(flat, old, new).or_else(|| induction(flat, old, new, varying)).or_else(|| selection(flat, at));
        found.unwrap_or(Carry::Recurrence)
    };
    (0..flat.cells.len()).map(one).collect()
}

/// The reduction that a node continues, if the running value is its operand number `at`.
fn reduction_step(node: &Node, at: usize) -> Option<Combiner> {
    let allows = |flags: u32| node.fast_math & flags == flags;
    Some(match node.op {
        Op::Binary(Binary::Add) => Combiner::Add,
        Op::Binary(Binary::Sub) if at == 0 => Combiner::Add,
        Op::Binary(Binary::Mul) => Combiner::Mul,
        Op::Binary(Binary::And) => Combiner::And,
        Op::Binary(Binary::Or) => Combiner::Or,
        Op::Binary(Binary::Xor) => Combiner::Xor,
        Op::Binary(Binary::FAdd) if allows(REASSOCIATE) => Combiner::FAdd,
        Op::Binary(Binary::FSub) if allows(REASSOCIATE) && at == 0 => Combiner::FAdd,
        Op::Binary(Binary::FMul) if allows(REASSOCIATE) => Combiner::FMul,
        Op::Intrinsic(intrinsic) => match intrinsic {
            Intrinsic::FMulAdd if allows(REASSOCIATE) && at == 2 => Combiner::FAdd,
            Intrinsic::SMax => Combiner::SMax,
            Intrinsic::SMin => Combiner::SMin,
            Intrinsic::UMax => Combiner::UMax,
            Intrinsic::UMin => Combiner::UMin,
            Intrinsic::MaxNum if allows(NO_SIGNED_ZEROS) => Combiner::MaxNum,
            Intrinsic::MinNum if allows(NO_SIGNED_ZEROS) => Combiner::MinNum,
            Intrinsic::Maximum => Combiner::Maximum,
            Intrinsic::Minimum => Combiner::Minimum,
            _ => return None,
        },
        _ => return None,
    })
}

/// Everything that depends on the old value must only combine it with other values in one way, or choose among such
/// results.
fn reduction(flat: &Flat, old: NodeId, new: NodeId) -> Option<Carry> {
    let (mut chain, mut combiner, mut fast_math) = (vec![old], None, u32::MAX);
    for id in flat.ids().skip(old.0 + 1) {
        let node = &flat.body[id];
        let places: Vec<_> =
            node.inputs().enumerate().filter(|(_, input)| chain.contains(input)).map(|(at, _)| at).collect();
        match places[..] {
            [] => continue,
            [1, 2] if node.op == Op::Select => {}
            [at] if at < node.operands.len() => {
                let step = reduction_step(node, at)?;
                (*combiner.get_or_insert(step) == step).then_some(())?;
                fast_math &= node.fast_math;
            }
            _ => return None,
        }
        chain.push(id);
    }
    let is_private = chain.iter().all(|&id| flat.keepers(id) == usize::from(id == new));
    (is_private && chain.contains(&new)).then_some(Carry::Reduction { combiner: combiner?, fast_math })
}

fn induction(flat: &Flat, old: NodeId, new: NodeId, varying: &[bool]) -> Option<Carry> {
    let node = &flat.body[new];
    let commutes = match node.op {
        Op::Binary(Binary::Add) => true,
        Op::Binary(Binary::FAdd) if node.fast_math & REASSOCIATE != 0 => true,
        Op::Binary(Binary::Sub) | Op::Offset => false,
        _ => return None,
    };
    let step = match node.operands[..] {
        [first, step] if first == old => step,
        [step, second] if second == old && commutes => step,
        _ => return None,
    };
    (!varying[step.0] && node.ty != Scalar::BOOL).then_some(Carry::Induction { step })
}
