//! Indices that are computed from reals, which the guard must find just as the new code will.

use super::{Array, Binary, Body, Cast, Limits, Node, NodeId, Op, Scan, Statement};
use crate::math::{Affine, LoopId, Var};
use crate::plain::{Intrinsic, Scalar};

/// LLVM's fast-math flag that lets a product and a sum be fused.
const CONTRACT: u32 = 32;
/// Each such loop doubles the scans.
const MOST_SKIPPED_LOOPS: usize = 3;

/// Takes the fast-math flags off the indices that have no limits with them, and says whether there were any. With flags,
/// a scan and the new code might round an index differently.
pub fn round_indices_exactly(arrays: &[Array], statements: &mut [Statement]) -> bool {
    let mut has_changed = false;
    for at in 0..statements.len() {
        let body = &statements[at].body;
        let open = body.accesses().filter_map(|(id, access)| {
            let offset = access.data_offset.filter(|offset| offset.range.is_none())?;
            Limits::of_offset(arrays, statements, at, id).is_none().then_some(offset.node)
        });
        let is_part = body.needed_by(open);
        let parts: Vec<_> = (0..is_part.len()).filter(|&id| is_part[id] && body.nodes[id].fast_math != 0).collect();
        let body = &mut statements[at].body;
        parts.iter().for_each(|&id| fuse(body, NodeId(id)));
        for &id in &parts {
            // `-ffp-contract=fast` lets the back end fuse even what has no flag.
            let users = body.nodes.iter().zip(&is_part).filter(|(it, own)| **own && it.operands.contains(&NodeId(id)));
            if !is_fusible_product(&body.nodes[id]) || users.into_iter().all(|(user, _)| needs_rounded_operands(user)) {
                (body.nodes[id].fast_math, has_changed) = (0, true);
            }
        }
        *body = body.without_dead_nodes();
    }
    has_changed
}

fn is_fusible_product(node: &Node) -> bool {
    node.op == Op::Binary(Binary::FMul) && node.fast_math & CONTRACT != 0
}

fn needs_rounded_operands(node: &Node) -> bool {
    matches!(
        node.op,
        Op::Binary(Binary::FMul | Binary::FDiv) | Op::Cast(Cast::FPToSI | Cast::FPToUI) | Op::Intrinsic(_)
    )
}

/// Settles that a sum is fused with its product, where the flags leave that open.
fn fuse(body: &mut Body, sum: NodeId) {
    let Node { op: Op::Binary(Binary::FAdd), fast_math, ref operands, .. } = body[sum] else { return };
    if let Some(side) = (0..2).find(|&side| fast_math & CONTRACT != 0 && is_fusible_product(&body[operands[side]])) {
        let operands = [&body[operands[side]].operands[..], &[operands[1 - side]]].concat();
        (body.nodes[sum.0].op, body.nodes[sum.0].operands) = (Op::Intrinsic(Intrinsic::FMulAdd), operands);
    }
}

impl Scan {
    /// Its limits, from the ends alone of each loop along which it only rises or only falls, as `(int)(c * x + s * y)`
    /// does. Rounding keeps that order. The value must not be poison anywhere, which rules out NaNs and overflows.
    pub(super) fn at_ends(self, skipped: usize) -> Limits {
        let loops = self.loops.iter().rev().filter(|_| skipped < MOST_SKIPPED_LOOPS);
        let Some((counter, (ends, unwrapped))) = loops.copied().find_map(|id| Some((id, self.ends_along(id)?))) else {
            return Limits::Scanned(self.into());
        };
        let at_end = |end: Affine| {
            let (var, loops) = (Var::Iter(counter), self.loops.iter().copied().filter(|&id| id != counter).collect());
            let body = self.body.map(&|other| (other == var).then(|| end.clone()));
            Self { loops, domain: self.domain.substitute(var, &end), body }.at_ends(skipped + 1)
        };
        Limits::Provided([Limits::Either(ends.map(at_end).into()), unwrapped].into())
    }

    /// A counter's first and last value, and the check that it does not wrap on its way to becoming a real.
    fn ends_along(&self, counter: LoopId) -> Option<([Affine; 2], Limits)> {
        let (var, nodes) = (Var::Iter(counter), &self.body.nodes);
        let mut at = only(nodes, |node| node.affines().iter().any(|affine| affine.mentions(var)))?;
        let Op::Index(index) = &nodes[at].op else { return None };
        let (mut bits, mut is_signed) = (nodes[at].ty.int_bits()?.min(64), true);
        while at + 1 < nodes.len() {
            let (own, user) = (NodeId(at), only(nodes, |node| node.operands.contains(&NodeId(at)))?);
            let Node { op, operands, ty, .. } = &nodes[user];
            (operands.iter().filter(|&&operand| operand == own).count() == 1).then_some(())?;
            match op {
                Op::Cast(Cast::Trunc) => bits = bits.min(ty.bits()),
                Op::Cast(Cast::ZExt | Cast::UIToFP) => is_signed = false,
                Op::Cast(Cast::FPToSI) if user + 1 == nodes.len() => {}
                Op::Binary(Binary::FDiv) if operands[0] == own => {}
                op => is_monotone(op).then_some(())?,
            }
            at = user;
        }
        (nodes[at].op == Op::Cast(Cast::FPToSI) && index.slope(var).is_some()).then_some(())?;
        let bounds = self.domain.constraints().iter().filter(|it| it.expression().mentions(var));
        let mut slopes: Vec<_> = bounds.map(|it| it.expression().slope(var)).collect();
        slopes.sort();
        (slopes == [Some(-1), Some(1)]).then_some(())?;
        let ends = [self.domain.lower_bounds(var).pop()?, self.domain.upper_bounds(var).pop()?];
        let values = Limits::Index(self.domain.clone(), index.clone()).fitting(Scalar::Int(bits));
        Some((ends, if is_signed { values } else { values.natural() }))
    }
}

fn only(nodes: &[Node], test: impl Fn(&Node) -> bool) -> Option<usize> {
    nodes.iter().position(&test).filter(|&first| !nodes[first + 1..].iter().any(&test))
}

/// In each operand, one way or the other, while the others stay as they are.
fn is_monotone(op: &Op) -> bool {
    use Intrinsic::*;
    matches!(
        op,
        Op::Negate
            | Op::Binary(Binary::FAdd | Binary::FSub | Binary::FMul)
            | Op::Cast(Cast::SExt | Cast::SIToFP | Cast::FPExt | Cast::FPTrunc)
            | Op::Intrinsic(FMulAdd | Fma | Floor | Ceil | Trunc | Rint | NearbyInt | Round | RoundEven)
    )
}
