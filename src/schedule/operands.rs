//! Questions about a statement's expression that several scheduling steps ask.

use crate::math::{LoopId, Var};
use crate::plain::Intrinsic;
use crate::scop::{Access, ArrayId, Binary, Body, NodeId, Op};

/// `reassoc` among the fast-math flags of LLVM's C interface.
const REASSOCIATE: u32 = 1;

/// The size of the widest value that the statement computes from data, which sets the number of lanes.
pub fn widest_bytes(body: &Body) -> i64 {
    let offsets = body.accesses().filter_map(|(_, access)| access.data_offset).map(|offset| offset.node);
    let in_address = body.needed_by(offsets);
    let data = body.nodes.iter().zip(in_address).filter(|(node, in_address)| {
        node.access().is_some() || !(*in_address || matches!(node.op, Op::Index(_) | Op::Param(_) | Op::Constant(_)))
    });
    data.map(|(node, _)| node.bytes()).max().unwrap_or(1).max(1)
}

/// For each node, whether its value or address depends on a counter.
pub fn depends_on(body: &Body, counter: Option<LoopId>) -> Vec<bool> {
    let mut depends: Vec<bool> = Vec::new();
    for node in &body.nodes {
        let directly =
            counter.is_some_and(|counter| node.affines().iter().any(|affine| affine.mentions(Var::Iter(counter))));
        depends.push(directly || node.inputs().any(|input| depends[input.0]));
    }
    depends
}

/// Whether a counter picks an element, other than by the parity that picks one of two buffers.
pub fn moves_row(access: &crate::scop::Access, counter: LoopId) -> bool {
    access.subscripts.iter().any(|subscript| {
        subscript.coefficient(Var::Iter(counter)) != 0 && subscript.slope(Var::Iter(counter)).is_some()
    })
}

/// A part of a statement, `cell = cell op value`, whose operation is associative and commutative.
pub struct Update<'a> {
    pub load: NodeId,
    pub store: NodeId,
    pub operation: &'a Op,
}

impl Update<'_> {
    pub fn owns(&self, access: NodeId) -> bool {
        access == self.load || access == self.store
    }
}

pub fn reorderable_update(body: &Body, array: ArrayId) -> Option<Update<'_>> {
    let stores: Vec<_> = body.stores().filter(|(_, access)| access.array == array).collect();
    let [(store, cell)] = stores[..] else { return None };
    let is_cell = |id: NodeId| matches!(&body[id].op, Op::Load(access) if access == cell);
    let mut value = body[store].operands[0];
    let (load, _) = body.loads().find(|&(id, _)| is_cell(id))?;
    let others = (0..body.nodes.len()).map(NodeId).filter(|&id| id != store && body[id].has_effect());
    let is_seen_elsewhere = body.needed_by(others)[load.0] || body.loads().filter(|&(id, _)| is_cell(id)).count() > 1;
    if value == load || cell.data_offset.is_some() || body[store].when.is_some() || is_seen_elsewhere {
        return None;
    }
    if keeps_greatest_magnitude(body, value, load) {
        return Some(Update { load, store, operation: &body[value].op });
    }
    let mut from_cell: Vec<bool> = Vec::new();
    for (at, node) in body.nodes.iter().enumerate() {
        from_cell.push(at == load.0 || node.inputs().any(|input| from_cell[input.0]));
    }
    let reaches_cell = |id: NodeId| from_cell[id.0];
    // A step that other data may switch off commutes like any other.
    let unswitched = |id: NodeId| match (&body[id].op, &body[id].operands[..]) {
        (Op::Select, &[test, a, b]) if !reaches_cell(test) && reaches_cell(a) && reaches_cell(b) => {
            [(a, b), (b, a)].into_iter().find(|(new, old)| body[*new].operands.contains(old)).map_or(id, |(new, _)| new)
        }
        _ => id,
    };
    let first = &body[unswitched(value)].op;
    while value != load {
        let node = &body[unswitched(value)];
        let may_reorder = match node.op {
            Op::Binary(Binary::Add | Binary::Mul | Binary::And | Binary::Or | Binary::Xor) => true,
            Op::Binary(Binary::FAdd | Binary::FMul) => node.fast_math & REASSOCIATE != 0,
            Op::Intrinsic(Intrinsic::FMulAdd) => node.fast_math & REASSOCIATE != 0 && reaches_cell(node.operands[2]),
            Op::Intrinsic(called) => {
                [Intrinsic::SMin, Intrinsic::SMax, Intrinsic::UMin, Intrinsic::UMax].contains(&called)
            }
            _ => false,
        };
        match node.operands.iter().filter(|&&operand| reaches_cell(operand)).collect::<Vec<_>>()[..] {
            [&next] if may_reorder && node.op == *first && !node.when.is_some_and(reaches_cell) => value = next,
            _ => return None,
        }
    }
    Some(Update { load, store, operation: first })
}

/// Whether `value` is the greater of `cell` and a magnitude. Only zeros of both signs make the order of a
/// floating-point maximum matter, and a NaN is never taken.
fn keeps_greatest_magnitude(body: &Body, value: NodeId, cell: NodeId) -> bool {
    /// LLVM's numbers for `fcmp ogt` and `fcmp olt`.
    const GREATER: u8 = 2;
    const LESS: u8 = 4;
    let calls = |id: NodeId, called| body[id].op == Op::Intrinsic(called);
    let is_magnitude = |id: NodeId| calls(id, Intrinsic::FAbs) && !body.needed_by([id])[cell.0];
    match (&body[value].op, &body[value].operands[..]) {
        (_, &[a, b]) => {
            calls(value, Intrinsic::MaxNum) && (a == cell && is_magnitude(b) || b == cell && is_magnitude(a))
        }
        (Op::Select, &[test, new, old]) if old == cell && is_magnitude(new) => match body[test].op {
            Op::CompareReal(GREATER) => body[test].operands[..] == [new, old],
            Op::CompareReal(LESS) => body[test].operands[..] == [old, new],
            _ => false,
        },
        _ => false,
    }
}

/// Whether the statement loads a store's cell whatever the data, so that a register can stand for it even if the store is
/// conditional.
pub fn is_read_anyway(body: &Body, store: NodeId) -> bool {
    let (ty, cell) = (body[store].ty, body[store].access());
    let is_same = |load: &Access| cell.is_some_and(|cell| cell.is_same_place(load));
    ty.fits_vectors()
        && !ty.is_pointer()
        && body.loads().any(|(id, load)| body[id].when.is_none() && body[id].ty == ty && is_same(load))
}
