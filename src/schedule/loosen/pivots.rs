//! Blocks a loop whose iterations each update a whole array from its pivot row or column, as Floyd-Warshall and
//! Gauss-Jordan elimination do.
//!
//! Later pivots overwrite the rows that earlier ones are read from, so no other order of these statements is legal. Here
//! the loops over rows and columns are cut at the ends of a block of pivots, and the outer pieces read copies. Every
//! instance keeps its place in the order; but the outer pieces no longer hold back the block's own rows.

use super::scratch::peel;
use crate::isl::{Failure, Solver};
use crate::math::{Affine, Constraint, LoopId, Var};
use crate::scop::{Access, ArrayId, Body, Node, Scop, Statement, Storage};

/// A loop that stores along one dimension of an array, while the loop around it reads the pivot's place there.
#[derive(Clone, Copy)]
struct Crossing {
    counter: LoopId,
    array: ArrayId,
    dim: usize,
}

/// The first loop that has rows to update on both sides of its pivot, and columns in them.
pub fn pivot_loop(scop: &Scop, solver: &Solver) -> Result<Option<LoopId>, Failure> {
    for statement in &scop.statements {
        for &pivot in statement.loops.iter().rev().skip(2) {
            let position = Var::Iter(pivot).into();
            for crossing in statement.loops.iter().filter_map(|&own| crossing(scop, pivot, &position, own)) {
                if !loads_of_pivot(scop, crossing, &position).is_empty()
                    && has_both_sides(scop, crossing.counter, &position, solver)?
                {
                    return Ok(Some(pivot));
                }
            }
        }
    }
    Ok(None)
}

/// The model with blocks of `size` pivots, and the loop over them, unless no loop crosses the pivot or a read of it cannot be copied.
pub fn blocked(scop: &Scop, pivot: LoopId, size: i64, solver: &Solver) -> Result<Option<(Scop, LoopId)>, Failure> {
    let mut scop = scop.clone();
    let blocks = scop.chunk(pivot, size);
    let first = Affine::from(Var::Iter(blocks)) * size;
    let position = &first + Var::Iter(pivot);
    let (mut waiting, mut is_cut) = (children(&scop, pivot), false);
    while let Some(counter) = waiting.pop() {
        let Some(crossing) = crossing(&scop, pivot, &position, counter) else {
            waiting.extend(children(&scop, counter));
            continue;
        };
        let near = cut(&mut scop, counter, &first);
        let after = cut(&mut scop, near, &(&first + size));
        scop.drop_empty_statements(solver)?;
        for counter in [counter, after] {
            if copy_pivots(&mut scop, Crossing { counter, ..crossing }, &position).is_none() {
                return Ok(None);
            }
            waiting.extend(children(&scop, counter));
        }
        is_cut = true;
    }
    Ok(is_cut.then_some((scop, blocks)))
}

fn depth(scop: &Scop, counter: LoopId) -> Option<usize> {
    scop.statements.iter().find_map(|statement| statement.loops.iter().position(|&own| own == counter))
}

fn children(scop: &Scop, counter: LoopId) -> Vec<LoopId> {
    let Some(depth) = depth(scop, counter) else { return Vec::new() };
    let inside = scop.statements[scop.inside(counter)].iter();
    let mut found: Vec<_> = inside.filter_map(|statement| statement.loops.get(depth + 1).copied()).collect();
    found.dedup();
    found
}

fn nodes(scop: &Scop, counter: LoopId) -> impl Iterator<Item = &Node> + Clone {
    let inside = scop.statements.iter().filter(move |statement| statement.loops.contains(&counter));
    inside.flat_map(|statement| &statement.body.nodes)
}

fn crossing(scop: &Scop, pivot: LoopId, position: &Affine, counter: LoopId) -> Option<Crossing> {
    let stores = nodes(scop, counter).filter(|node| node.is_store()).filter_map(Node::access);
    let loads = nodes(scop, pivot).filter(|node| !node.is_store()).filter_map(Node::access);
    let is_inner = depth(scop, counter)? > depth(scop, pivot)?;
    stores.clone().filter(|store| is_inner && matches!(scop[store.array].storage, Storage::Memory(_))).find_map(
        |store| {
            let dim = store.subscripts.iter().position(|it| it.as_var() == Some(Var::Iter(counter)))?;
            let crossing = Crossing { counter, array: store.array, dim };
            let is_read = loads.clone().any(|load| load.array == store.array && load.subscripts[dim] == *position);
            (is_read && is_stored_along(scop, crossing)).then_some(crossing)
        },
    )
}

fn is_stored_along(scop: &Scop, Crossing { counter, array, dim }: Crossing) -> bool {
    let stores = nodes(scop, counter).filter(|node| node.is_store()).filter_map(Node::access);
    let is_along = |to: &Access| to.data_offset.is_none() && to.subscripts[dim].as_var() == Some(Var::Iter(counter));
    stores.filter(|store| store.array == array).all(is_along)
}

fn has_both_sides(scop: &Scop, counter: LoopId, position: &Affine, solver: &Solver) -> Result<bool, Failure> {
    for side in [Constraint::less(Var::Iter(counter), position), Constraint::less(position, Var::Iter(counter))] {
        let pieces = scop.statements[scop.inside(counter)].iter().map(|own| own.domain.with([side.clone()]));
        let empty = pieces.map(|piece| solver.is_empty(&piece.intersect(&scop.context)));
        if !empty.collect::<Result<Vec<_>, _>>()?.contains(&false) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Returns the loop that takes over from `start` on.
fn cut(scop: &mut Scop, counter: LoopId, start: &Affine) -> LoopId {
    let (depth, end) = (depth(scop, counter).expect("the loop has a statement"), peel(scop, counter, start).end);
    scop.statements[end].loops[depth]
}

/// The statements and nodes of the loads inside a crossing loop that read the pivot's place in any array that it stores.
fn loads_of_pivot(scop: &Scop, Crossing { counter, dim, .. }: Crossing, position: &Affine) -> Vec<(usize, usize)> {
    let is_of_pivot = |node: &Node| {
        node.access().is_some_and(|access| {
            !node.is_store()
                && access.subscripts.get(dim) == Some(position)
                && access.subscripts.iter().all(|subscript| !subscript.mentions(Var::Iter(counter)))
                && matches!(scop[access.array].storage, Storage::Memory(_))
                && scop.is_written(access.array)
        })
    };
    let each = |at: usize| scop.statements[at].body.nodes.iter().enumerate().map(move |(id, node)| (at, id, node));
    scop.inside(counter).flat_map(each).filter(|(.., node)| is_of_pivot(node)).map(|(at, id, _)| (at, id)).collect()
}

/// Has an outer piece read copies that are made right before it. Its own stores all miss the pivot's place, since its
/// counter stays outside the block.
fn copy_pivots(scop: &mut Scop, crossing: Crossing, position: &Affine) -> Option<()> {
    let (start, mut copies) = (scop.inside(crossing.counter).start, Vec::new());
    for (at, id) in loads_of_pivot(scop, crossing, position) {
        let (reader, depth) = (scop.statements[at].clone(), depth(scop, crossing.counter)?);
        let (load, (outer, inner)) = (&reader.body.nodes[id], reader.loops.split_at(depth));
        let cell = load.access()?;
        let is_plain = load.when.is_none() && cell.data_offset.is_none() && load.ty.fits_vectors();
        (is_plain && is_stored_along(scop, Crossing { array: cell.array, ..crossing })).then_some(())?;

        let is_used = |own: &LoopId| cell.subscripts.iter().any(|subscript| subscript.mentions(Var::Iter(*own)));
        let loops: Vec<_> = outer.iter().copied().chain(inner.iter().copied().filter(is_used)).collect();
        // A copy of an element that the source does not read could lie outside the array.
        let domain = reader.domain.project_exactly(&|var| !matches!(var, Var::Iter(own) if !loops.contains(&own)))?;
        let array = scop.add_variable(format!("{}.pivot", scop[cell.array].name), load.ty);
        let subscripts = loops.iter().map(|&own| Var::Iter(own).into()).collect();
        let copy = Access { array, subscripts, field: 0, ..cell.clone() };
        *scop.statements[at].body.nodes[id].access_mut()? = copy.clone();

        let own: Vec<_> = loops[depth..].iter().map(|&old| (old, scop.add_loop_like(old))).collect();
        let renamed = |var| own.iter().find(|(old, _)| Var::Iter(*old) == var).map(|&(_, new)| Var::Iter(new).into());
        copies.push(Statement {
            loops: outer.iter().copied().chain(own.iter().map(|&(_, new)| new)).collect(),
            domain: domain.map(&renamed),
            body: Body::copy(cell.clone(), copy, load.ty, load.location).map(&renamed),
            location: reader.location,
        });
    }
    scop.statements.splice(start..start, copies);
    Some(())
}
