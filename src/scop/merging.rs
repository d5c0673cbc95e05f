//! Makes few statements of a large body, since dependences and the search take time for each pair of them.
//!
//! Neighbours with the same instances become one statement, in which a load takes its value from the store before it.

use rustc_hash::FxHashMap;

use super::{Access, Array, ArrayId, Body, LiveOut, Node, NodeId, Op, SourceLoop, Statement, Storage};
use crate::math::{Affine, LoopId, Var};
use crate::plain::Intrinsic;

/// Fewer statements than this are cheap to analyse, and stay free to go their own ways.
const MANY_STATEMENTS: usize = 12;
/// A block operation on up to this many elements moves a struct, not a row.
const LONGEST_RECORD: i64 = 6;

/// Only statements of one kind are merged, so that distribution can still free the others from a recurrence.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Free,
    Recurrent,
    /// A reduction, a call or an index from data, each of which has mechanisms that go by statements.
    Alone,
}

pub fn merged(
    statements: Vec<Statement>,
    loops: &[SourceLoop],
    arrays: &[Array],
    live_outs: &[LiveOut],
) -> Vec<Statement> {
    let statements: Vec<_> = statements.into_iter().map(|own| written_out(&own, loops).unwrap_or(own)).collect();
    if statements.len() < MANY_STATEMENTS {
        return statements;
    }
    let mut done: Vec<(Statement, Kind)> = Vec::new();
    for statement in &statements {
        let kind = kind(statement, &statements);
        // Statements that never run in one iteration, as the pieces of a border, have no order between them.
        let is_passed = |other: &Statement| {
            other.loops == statement.loops && other.domain.intersect(&statement.domain).is_plainly_empty()
        };
        let before = done.iter_mut().rev().find(|(other, _)| !is_passed(other)).filter(|(other, other_kind)| {
            kind != Kind::Alone
                && (*other_kind, &other.loops, &other.domain) == (kind, &statement.loops, &statement.domain)
        });
        match before.and_then(|(other, _)| Some((joined(&other.body, &statement.body)?, other))) {
            Some((body, other)) => other.body = body,
            None => done.push((statement.clone(), kind)),
        }
    }
    without_unread_variables(done.into_iter().map(|(statement, _)| statement).collect(), arrays, live_outs)
}

/// The copying or clearing of a small struct, with an access for each element in place of the loop.
fn written_out(statement: &Statement, loops: &[SourceLoop]) -> Option<Statement> {
    let (&counter, outer) = statement.loops.split_last()?;
    loops[counter.0].transfer.filter(|&transfer| transfer != Intrinsic::MemMove)?;
    let var = Var::Iter(counter);
    let only = |bounds: Vec<Affine>| if let [bound] = &bounds[..] { bound.as_constant() } else { None };
    let (first, last) = (only(statement.domain.lower_bounds(var))?, only(statement.domain.upper_bounds(var))?);
    let is_in_loop = outer.last().is_some_and(|own| loops[own.0].transfer.is_none());
    (is_in_loop && (0..LONGEST_RECORD).contains(&(last - first))).then_some(())?;
    let element = |at: i64| statement.body.map(&|other| (other == var).then(|| at.into()));
    let body = (first + 1..=last).try_fold(element(first), |body, at| joined(&body, &element(at)))?;
    let domain = statement.domain.project_exactly(&|other| other != var)?;
    Some(Statement { loops: outer.to_vec(), domain, body, location: statement.location })
}

fn kind(statement: &Statement, all: &[Statement]) -> Kind {
    let is_irregular = |node: &Node| {
        matches!(node.op, Op::Call { .. }) || node.access().is_some_and(|access| access.data_offset.is_some())
    };
    let Some(&counter) = statement.loops.last().filter(|_| !statement.body.nodes.iter().any(is_irregular)) else {
        return Kind::Alone;
    };
    let inside = || all.iter().filter(|other| other.loops.contains(&counter));
    if inside().any(|other| other.loops.len() > statement.loops.len()) {
        return Kind::Free;
    }
    let body = &statement.body;
    let stays = |access: &Access| access.subscripts.iter().all(|subscript| !subscript.mentions(Var::Iter(counter)));
    if body.stores().any(|(_, cell)| stays(cell) && body.loads().any(|(_, other)| other.is_same_place(cell))) {
        return Kind::Alone;
    }
    let is_recurrent = body.accesses().any(|(id, access)| {
        let mut others = inside().flat_map(|other| &other.body.nodes);
        others.any(|other| {
            other.access().is_some_and(|theirs| stays(access) || !theirs.is_same_place(access))
                && (other.is_store() || body[id].is_store())
                && !are_apart(&body[id], other, Some(counter))
        })
    });
    if is_recurrent { Kind::Recurrent } else { Kind::Free }
}

/// Whether two accesses plainly share no byte in one iteration, or else in any two iterations of a loop.
fn are_apart(first: &Node, second: &Node, along: Option<LoopId>) -> bool {
    let (Some(a), Some(b)) = (first.access(), second.access()) else { return true };
    let differ = |(a, b): (&Affine, &Affine)| {
        a.terms() == b.terms() && a.constant != b.constant && along.is_none_or(|own| !a.mentions(Var::Iter(own)))
    };
    a.array != b.array
        || a.data_offset.or(b.data_offset).is_none()
            && (a.field + first.bytes() <= b.field
                || b.field + second.bytes() <= a.field
                || a.subscripts.iter().zip(&b.subscripts).any(differ))
}

fn is_same_cell(first: &Node, second: &Node) -> bool {
    first.ty == second.ty && first.access().zip(second.access()).is_some_and(|(a, b)| a.is_same_place(b))
}

/// One body that does what both do in turn, unless it is unclear whether the second reads what the first has stored.
fn joined(first: &Body, second: &Body) -> Option<Body> {
    let (mut body, mut stores, mut known) = (Body::default(), Vec::<Node>::new(), FxHashMap::default());
    for part in [first, second] {
        let mut renamed = Vec::with_capacity(part.nodes.len());
        for mut node in part.nodes.iter().cloned() {
            node.rename_inputs(|input| renamed[input.0]);
            if node.is_store() {
                stores.retain(|earlier| node.when.is_some() || !is_same_cell(earlier, &node));
                stores.push(node);
                // Nothing takes a store as an input.
                renamed.push(NodeId(0));
                continue;
            }
            renamed.push(match stores.iter().rfind(|store| !are_apart(store, &node, None)) {
                // LLVM would fold a constant that the source has loaded, and might round otherwise.
                Some(store) if store.when.is_none() && is_same_cell(store, &node) => {
                    Some(store.operands[0]).filter(|&value| !is_real_constant(&body[value]))?
                }
                Some(_) => return None,
                None => {
                    let key = (node.op.clone(), node.operands.clone(), node.ty, node.fast_math, node.when);
                    *known.entry(key).or_insert_with(|| body.push(node))
                }
            });
        }
    }
    body.nodes.extend(stores);
    Some(body.without_dead_nodes())
}

fn is_real_constant(node: &Node) -> bool {
    matches!(node.op, Op::Constant(_)) && node.ty.float_bits().is_some()
}

/// A value that has passed from one statement to the next needs no variable once the two are one.
fn without_unread_variables(mut statements: Vec<Statement>, arrays: &[Array], live_outs: &[LiveOut]) -> Vec<Statement> {
    let loaded = statements.iter().flat_map(|statement| statement.body.loads()).map(|(_, access)| access.array);
    let read: Vec<ArrayId> = loaded.chain(live_outs.iter().map(|live_out| live_out.variable)).collect();
    let is_needed = |node: &Node| {
        let is_unread =
            |to: &Access| matches!(arrays[to.array.0].storage, Storage::Variable(_)) && !read.contains(&to.array);
        node.has_effect() && !node.access().is_some_and(is_unread)
    };
    for Statement { body, .. } in &mut statements {
        let roots: Vec<_> = (0..body.nodes.len()).map(NodeId).filter(|&id| is_needed(&body[id])).collect();
        // A statement keeps a store, by which later stages tell what it is for.
        if roots.iter().any(|&id| body[id].is_store()) {
            *body = body.slice(roots);
        }
    }
    statements
}
