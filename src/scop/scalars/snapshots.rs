//! Copies of what an outer loop carries, for the inner loops that only read it.
//!
//! A twiddle factor that each iteration gets from the one before would keep the inner loops in their order. With a copy for
//! each iteration the recurrence can run ahead, and the loops may then be exchanged.

use std::ops::Range;

use crate::math::{Affine, Var};
use crate::scop::premises::Premises;
use crate::scop::{Access, Array, ArrayId, Body, Node, NodeId, Op, Rejection, Statement, Storage};

pub fn add(premises: &Premises, arrays: &mut Vec<Array>, statements: &mut Vec<Statement>) -> Result<(), Rejection> {
    let deepest = statements.iter().map(|statement| statement.loops.len()).max().unwrap_or(0);
    for depth in 1..deepest {
        let mut at = 0;
        while let Some(own) = statements.get(at) {
            let count = statements[at..].iter().take_while(|it| it.loops.get(depth) == own.loops.get(depth)).count();
            let is_around = |outer: &&Statement| own.loops.len() > depth && outer.loops == own.loops[..depth];
            if let Some(outer) = statements.iter().find(is_around) {
                let copy = Statement { body: Body::default(), ..outer.clone() };
                let copy = filled(premises, arrays, statements, copy, at..at + count)?;
                at += usize::from(copy.is_some());
                copy.into_iter().for_each(|copy| statements.insert(at - 1, copy));
            }
            at += count;
        }
    }
    Ok(())
}

/// The empty statement `copy` with all that the statements of one `inner` loop now read in place of what is carried.
fn filled(
    premises: &Premises,
    arrays: &mut Vec<Array>,
    statements: &mut [Statement],
    mut copy: Statement,
    inner: Range<usize>,
) -> Result<Option<Statement>, Rejection> {
    let mut carried = carried_cells(arrays, statements, &copy, &statements[inner.clone()]);
    for reader in &statements[inner.clone()] {
        if !carried.is_empty() && premises.first_unmet(&reader.domain, &copy.domain)?.is_some() {
            carried.clear();
        }
    }
    carried.iter().for_each(|load| _ = copy.body.push(load.clone()));
    for (number, load) in carried.iter().enumerate() {
        let Some(old) = load.access() else { continue };
        let subscripts = copy.loops.iter().map(|&id| Affine::from(Var::Iter(id))).collect();
        let new = Access { array: ArrayId(arrays.len()), subscripts, ..old.clone() };
        arrays.push(arrays[old.array.0].clone());
        let nodes = statements[inner.clone()].iter_mut().flat_map(|it| &mut it.body.nodes);
        nodes.filter_map(Node::access_mut).filter(|it| it.array == old.array).for_each(|it| *it = new.clone());
        copy.body.push(Node::new(Op::Store(new), vec![NodeId(number)], load.ty, copy.location));
    }
    Ok((!carried.is_empty()).then_some(copy))
}

/// A load of each variable that the `inner` statements read, and that the loop of `outer` updates without their help.
fn carried_cells(arrays: &[Array], all: &[Statement], outer: &Statement, inner: &[Statement]) -> Vec<Node> {
    let depth = outer.loops.len();
    let writes = |statement: &Statement, array| statement.body.stores().any(|(_, access)| access.array == array);
    let is_written_deeper = |array| all.iter().any(|it| it.loops.len() > depth && writes(it, array));
    let mut cells: Vec<Node> = Vec::new();
    for body in inner.iter().map(|statement| &statement.body) {
        for (id, &Access { array, ref subscripts, .. }) in body.loads() {
            let is_shared = matches!(arrays[array.0].storage, Storage::Variable(_)) && subscripts.len() < depth;
            let is_known = cells.iter().filter_map(Node::access).any(|known| known.array == array);
            let mut updates = all.iter().filter(|it| it.loops == outer.loops && writes(it, array)).peekable();
            if is_shared
                && !is_known
                && updates.peek().is_some()
                && !is_written_deeper(array)
                && updates.flat_map(|it| it.body.loads()).all(|(_, access)| !is_written_deeper(access.array))
            {
                cells.push(Node { when: None, ..body[id].clone() });
            }
        }
    }
    cells
}
