//! The pairs of instances that touch the same memory, at least one of them writing.

use super::operands::reorderable_update;
use crate::isl::{Failure, Solver};
use crate::math::{Affine, Constraint, Polyhedron, Var};
use crate::scop::{ArrayId, Body, Node, NodeId, Op, Scop, StmtId};

/// Every schedule, even the source's own, projects each dependence several times. That is paid for when it is found.
const LATER_OPERATIONS_PER_CONSTRAINT: usize = 40;

#[derive(Clone, Debug)]
pub struct Dependence {
    pub source: StmtId,
    pub sink: StmtId,
    /// The earlier instance's counters as `Var::Iter`, and the later one's as `Var::Sink`. Not empty.
    pub pairs: Polyhedron,
    /// The accesses that meet, in the source and in the sink.
    pub accesses: Vec<(NodeId, NodeId)>,
    pub array: ArrayId,
    /// Both ends update a cell with one operation whose order does not matter. They may swap, but not run at once.
    pub commutes: bool,
}

/// Renames a counter to that of a dependence's later instance.
pub fn as_sink(var: Var) -> Option<Affine> {
    if let Var::Iter(counter) = var { Some(Var::Sink(counter).into()) } else { None }
}

/// Where two accesses touch the same bytes, given how to rename the second one's variables; `None` if they never
/// do or neither writes.
pub fn collision(first: &Node, second: &Node, rename: &impl Fn(Var) -> Option<Affine>) -> Option<Polyhedron> {
    let (a, b) = (first.access()?, second.access()?);
    if a.array != b.array || !(first.is_store() || second.is_store()) {
        return None;
    }
    if a.data_offset.is_some() || b.data_offset.is_some() {
        return Some(Polyhedron::default());
    }
    collision_in_place(first, second, rename)
}

/// Whether two accesses of a body have one data offset, which stays the same while only some variables move and some
/// arrays are written. Their subscripts then tell where they meet.
pub fn keep_offset(
    body: &Body,
    accesses: [NodeId; 2],
    moves: &impl Fn(Var) -> bool,
    is_written: &impl Fn(ArrayId) -> bool,
) -> bool {
    let [Some(offset), Some(other)] = accesses.map(|id| body[id].access().and_then(|it| it.data_offset)) else {
        return false;
    };
    let is_steady = |node: &Node| {
        !node.affines().iter().any(|affine| affine.any_var(moves))
            && !node.access().is_some_and(|access| is_written(access.array))
            && !matches!(node.op, Op::Call { .. })
    };
    offset == other
        && body.nodes.iter().zip(body.needed_by([offset.node])).all(|(node, feeds)| !feeds || is_steady(node))
}

/// The same as `collision`, for two accesses to one array that data move alike or not at all.
pub fn collision_in_place(first: &Node, second: &Node, rename: &impl Fn(Var) -> Option<Affine>) -> Option<Polyhedron> {
    let (a, b) = (first.access()?, second.access()?);
    let subscripts = a.subscripts.iter().zip(&b.subscripts);
    let same_element: Polyhedron = subscripts.flat_map(|(a, b)| Constraint::equal(a, b.map(rename))).collect();
    let fields_overlap = a.field < b.field + second.bytes() && b.field < a.field + first.bytes();
    (fields_overlap && !same_element.is_plainly_empty()).then_some(same_element)
}

pub fn dependences(scop: &Scop, solver: &Solver) -> Result<Vec<Dependence>, Failure> {
    let mut all = Vec::new();
    for source in scop.statement_ids() {
        for sink in scop.statement_ids() {
            all.extend(between(scop, source, sink, solver)?);
        }
    }
    Ok(all)
}

fn between(scop: &Scop, source: StmtId, sink: StmtId, solver: &Solver) -> Result<Vec<Dependence>, Failure> {
    let (early, late) = (&scop[source], &scop[sink]);
    solver.charge(1 + early.body.nodes.len() * late.body.nodes.len() / 64)?;
    let mut meetings: Vec<(Polyhedron, ArrayId, Vec<_>)> = Vec::new();
    for (a, access) in early.body.accesses() {
        for (b, _) in late.body.accesses() {
            let Some(set) = collision(&early.body[a], &late.body[b], &as_sink) else { continue };
            solver.charge(8 + meetings.len())?;
            match meetings.iter_mut().find(|(known, array, _)| *known == set && *array == access.array) {
                Some((_, _, accesses)) => accesses.push((a, b)),
                None => meetings.push((set, access.array, vec![(a, b)])),
            }
        }
    }
    if meetings.is_empty() {
        return Ok(Vec::new());
    }

    let both = early.domain.intersect(&late.domain.map(&as_sink)).intersect(&scop.context);
    let orders: Vec<_> = earlier(scop, source, sink, 0).iter().map(|order| both.intersect(order)).collect();
    let mut found = Vec::new();
    for (set, array, accesses) in meetings {
        let updates = reorderable_update(&early.body, array).zip(reorderable_update(&late.body, array));
        let commutes = updates.is_some_and(|(a, b)| {
            let (stored, later) = (&early.body[a.store], &late.body[b.store]);
            a.operation == b.operation
                && stored.ty == later.ty
                && stored.access().map(|cell| cell.field) == later.access().map(|cell| cell.field)
                && accesses.iter().all(|&(early, late)| a.owns(early) && b.owns(late))
        });
        for (depth, order) in orders.iter().enumerate() {
            let pairs = match (source == sink).then(|| meetings_in_place(scop, source, depth, &accesses)).flatten() {
                Some(same_element) => order.intersect(&same_element),
                None => order.intersect(&set),
            };
            if !solver.is_empty(&pairs)? {
                solver.charge(pairs.constraints().len() * LATER_OPERATIONS_PER_CONSTRAINT)?;
                found.push(Dependence { source, sink, pairs, accesses: accesses.clone(), array, commutes });
            }
        }
    }
    Ok(found)
}

/// Where these accesses of a statement meet across the iterations of its loop at `depth`, if their data offsets do not
/// change inside that loop and they all meet alike. That is so for the row that a tally adds to.
fn meetings_in_place(scop: &Scop, own: StmtId, depth: usize, accesses: &[(NodeId, NodeId)]) -> Option<Polyhedron> {
    let (body, inner) = (&scop[own].body, &scop[own].loops[depth..]);
    let moves = |var: Var| var.counter().is_some_and(|counter| inner.contains(&counter));
    let is_written = |array| {
        let inside = scop.statements.iter().filter(|statement| statement.loops.contains(&inner[0]));
        inside.flat_map(|statement| statement.body.stores()).any(|(_, access)| access.array == array)
    };
    let sets = accesses.iter().map(|&(a, b)| {
        keep_offset(body, [a, b], &moves, &is_written).then(|| collision_in_place(&body[a], &body[b], &as_sink))
    });
    let mut sets: Vec<_> = sets.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect();
    sets.dedup();
    sets.pop().filter(|_| sets.is_empty())
}

/// The ways in which an instance of `source` runs before one of `sink` that agrees with it in the first loops.
pub fn earlier(scop: &Scop, source: StmtId, sink: StmtId, agreeing: usize) -> Vec<Polyhedron> {
    let (mut same, mut orders) = (Polyhedron::default(), Vec::new());
    let shared = scop[source].loops.iter().zip(&scop[sink].loops).take_while(|(a, b)| a == b);
    for (depth, (&counter, _)) in shared.enumerate() {
        orders
            .extend((depth >= agreeing).then(|| same.with([Constraint::less(Var::Iter(counter), Var::Sink(counter))])));
        same.extend(Constraint::equal(Var::Iter(counter), Var::Sink(counter)));
    }
    orders.extend((source < sink).then_some(same));
    orders
}
