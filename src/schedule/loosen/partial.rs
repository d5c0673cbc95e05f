//! Gives each iteration of an outermost loop its own part of a reduction, so that threads can share the loop.
//!
//! The parts depend on the loop alone and are combined in order, so the number of threads never changes a result.

use crate::math::{Affine, Var};
use crate::plain::{Constant, Intrinsic};
use crate::schedule::operands::reorderable_update;
use crate::scop::{Access, ArrayId, Binary, Body, Node, Op, Scop, Statement};

/// The iterations of a loop with no loop inside that make one part.
const CHUNK: i64 = 4096;

pub fn with_partial_results(scop: &Scop) -> Option<Scop> {
    let mut divided = None;
    for array in (0..scop.arrays.len()).map(ArrayId) {
        divided = divide(divided.as_ref().unwrap_or(scop), array).or(divided);
    }
    divided
}

fn divide(scop: &Scop, array: ArrayId) -> Option<Scop> {
    let uses = |statement: &Statement| statement.body.accesses().filter(|(_, access)| access.array == array).count();
    let at = scop.statements.iter().position(|statement| !statement.loops.is_empty() && uses(statement) > 0)?;
    let (update, body) = (reorderable_update(&scop.statements[at].body, array)?, &scop.statements[at].body);
    let (cell, store) = (body[update.store].access()?.clone(), body[update.store].clone());
    let mut outermost = scop.statements[at].loops[0];
    let is_alone = scop.statements[scop.inside(outermost)].iter().map(uses).sum::<usize>() == 2;
    (is_alone && cell.subscripts.iter().all(Affine::is_invariant)).then_some(())?;
    let (op, neutral) = combination(update.operation, &store)?;
    let fast_math = body[store.operands[0]].fast_math;

    let mut scop = scop.clone();
    if scop.statements[scop.inside(outermost)].iter().all(|statement| statement.loops.len() == 1) {
        outermost = scop.chunk(outermost, CHUNK);
    }
    // A part for an iteration without updates would touch the cell where the source does not.
    let domain = scop.statements[at].domain.project_exactly(&|var| var == Var::Iter(outermost) || var.is_param())?;
    let (parts, later) =
        (scop.add_variable(format!("{}.part", scop[array].name), store.ty), scop.add_loop_like(outermost));
    let part = |counter| Access { array: parts, subscripts: vec![Var::Iter(counter).into()], field: 0, ..cell.clone() };
    for access in scop.statements[at].body.nodes.iter_mut().filter_map(Node::access_mut) {
        if access.array == array {
            *access = part(outermost);
        }
    }

    let node = |op, operands| Node::new(op, operands, store.ty, store.location);
    let mut start = Body::copy(cell.clone(), part(outermost), store.ty, store.location);
    if let Some(neutral) = neutral {
        start.nodes[0] = node(Op::Constant(neutral), Vec::new());
    }
    let mut combine = Body::default();
    let operands = [cell.clone(), part(later)].map(|from| combine.push(node(Op::Load(from), Vec::new())));
    let total = combine.push(Node { fast_math, ..node(op, operands.to_vec()) });
    combine.push(node(Op::Store(cell), vec![total]));

    let (inside, location) = (scop.inside(outermost), store.location);
    let shifted = domain.substitute(Var::Iter(outermost), &Var::Iter(later).into());
    scop.statements.insert(inside.end, Statement { loops: vec![later], domain: shifted, body: combine, location });
    scop.statements.insert(inside.start, Statement { loops: vec![outermost], domain, body: start, location });
    Some(scop)
}

/// What combines two parts, and what a part starts from; where counting a value twice changes nothing, the cell.
fn combination(operation: &Op, store: &Node) -> Option<(Op, Option<Constant>)> {
    let neutral = match operation {
        Op::Intrinsic(Intrinsic::FMulAdd) => return combination(&Op::Binary(Binary::FAdd), store),
        Op::Binary(Binary::Add | Binary::Xor) => Some(store.ty.zero()),
        Op::Binary(Binary::Mul) => Some(store.ty.int(1)),
        Op::Binary(Binary::FAdd) => Some(store.ty.real(-0.0)),
        Op::Binary(Binary::FMul) => Some(store.ty.real(1.0)),
        Op::Binary(Binary::And | Binary::Or) | Op::Intrinsic(_) => None,
        _ => return None,
    };
    Some((operation.clone(), neutral))
}
