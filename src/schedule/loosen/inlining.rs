//! Computes the elements of a temporary where they are read, as for flang's `maxval(abs(a - b))`.

use super::scratch::{is_filled_first, uses};
use crate::isl::{Failure, Solver};
use crate::math::{Affine, Var};
use crate::scop::{Access, ArrayId, Body, Node, NodeId, Op, Scop, Statement, StmtId};

/// The model without the first wanted temporary that it can do without, and that temporary.
pub fn inlined(
    source: &Scop,
    is_wanted: &dyn Fn(ArrayId) -> bool,
    solver: &Solver,
) -> Result<Option<(Scop, ArrayId)>, Failure> {
    for array in source.trace.temporaries.iter().copied().filter(|&array| is_wanted(array)) {
        let Some(writer) = sole_writer(source, array) else { continue };
        if is_filled_first(source, array, &[], solver)? {
            let mut scop = source.clone();
            let formula = scop.statements.remove(writer.0);
            scop.statements.iter_mut().for_each(|statement| statement.body = with_formula(&statement.body, &formula));
            return Ok(Some((scop, array)));
        }
    }
    Ok(None)
}

/// The statement that fills a temporary, element by element and from what never changes, if one later loop reads each
/// element at most once.
fn sole_writer(scop: &Scop, array: ArrayId) -> Option<StmtId> {
    let (writer, store) = uses(scop, array).next().filter(|(_, node)| node.is_store())?;
    let (Statement { loops, body, .. }, readers) = (&scop[writer], uses(scop, array).skip(1));
    let is_plain = |node: &Node| {
        let is_alike = |access: &Access| access.data_offset.is_none() && access.field == 0;
        node.when.is_none() && node.ty == store.ty && node.access().is_some_and(is_alike)
    };
    let is_pure = body.nodes.iter().filter(|node| node.has_effect()).count() == 1
        && body.loads().all(|(_, from)| scop[from.array].is_program_memory() && !scop.is_written(from.array));
    let mut in_loops = readers.clone().filter(|(reader, _)| !scop[*reader].loops.is_empty());
    let (reader, load) = in_loops.next().filter(|_| in_loops.next().is_none())?;
    let is_passed_on = scop[reader].loops.first() != loops.first()
        && follows_counters(&scop[writer], store)
        && follows_counters(&scop[reader], load)
        && readers.clone().all(|(_, node)| !node.is_store());
    (is_pure && is_passed_on && uses(scop, array).all(|(_, node)| is_plain(node))).then_some(writer)
}

/// Whether each subscript is the counter of the loop at its depth, plus a size.
fn follows_counters(Statement { loops, .. }: &Statement, access: &Node) -> bool {
    let mut pairs = access.affines().iter().zip(loops);
    access.affines().len() == loops.len() && pairs.all(|(subscript, &id)| (subscript - Var::Iter(id)).is_invariant())
}

/// A body with what `formula` stores in place of each load of that.
fn with_formula(body: &Body, formula: &Statement) -> Body {
    let Some((store, element)) = formula.body.stores().next() else { return body.clone() };
    let (value, mut new, mut renamed) =
        (formula.body.slice([formula.body[store].operands[0]]), Body::default(), Vec::new());
    for node in &body.nodes {
        match &node.op {
            Op::Load(from) if from.array == element.array => {
                let counter = |var: Var| -> Option<Affine> {
                    let dim = formula.loops.iter().position(|&id| var == Var::Iter(id))?;
                    Some(&from.subscripts[dim] - &element.subscripts[dim] + var)
                };
                let start = new.nodes.len();
                for mut part in value.map(&counter).nodes {
                    part.rename_inputs(|input| NodeId(start + input.0));
                    new.push(part);
                }
            }
            _ => {
                let mut node = node.clone();
                node.rename_inputs(|input| renamed[input.0]);
                new.push(node);
            }
        }
        renamed.push(NodeId(new.nodes.len() - 1));
    }
    new
}
