//! Searches that keep their best in memory, as `if (x > best[j]) best[j] = x, at[j] = i` does.
//!
//! With those cells in registers, the vectorizer sees a selection. The position is not read by the loop, and may not be
//! readable either, so a flag tells whether it is to be written back.

use super::Lowering;
use super::promote::is_same_cell;
use crate::plain::{Constant, Scalar};
use crate::program::{Item, Loop, LoopKind, Run};
use crate::scop::{Access, Body, Node, NodeId, Op};

fn nodes(item: &Item) -> impl Iterator<Item = &Node> {
    let body = if let Item::Loop(Loop { kind: LoopKind::Innermost { .. }, body, .. }) = item { &body[..] } else { &[] };
    body.iter().flat_map(|item| if let Item::Run(run) = item { &run.body.nodes[..] } else { &[] })
}

/// Whether a store of an innermost loop depends on a comparison with a cell that the loop updates without moving.
pub fn is_of_search(item: &Item, body: &Body, store: &Node) -> bool {
    let is_best = |&id: &NodeId| nodes(item).any(|other| other.is_store() && is_same_cell(other, &body[id]));
    let compares =
        |test: &Node| matches!(test.op, Op::Compare(_) | Op::CompareReal(_)) && test.operands.iter().any(is_best);
    store.ty.fits_vectors() && store.when.is_some_and(|when| compares(&body[when]))
}

/// Whether an innermost loop stores to a cell only under conditions, and never loads it.
pub fn is_only_noted(item: &Item, store: &Node) -> bool {
    let mut same = nodes(item).filter(|node| is_same_cell(store, node)).peekable();
    same.peek().is_some() && same.all(|node| node.is_store() && node.when.is_some())
}

fn set(body: &mut Body, cell: &Access, value: Constant, when: Option<NodeId>) {
    let constant = body.push(Node::new(Op::Constant(value), Vec::new(), value.ty, None));
    body.push(Node { when, ..Node::new(Op::Store(cell.clone()), vec![constant], value.ty, None) });
}

impl Lowering<'_> {
    /// Makes the stores to such a cell raise a flag. Returns what starts its register, and what writes that back.
    pub(super) fn flag_stores(&mut self, item: &mut Item, store: &Node, register: &Access) -> [Body; 2] {
        let cell = store.access().expect("a store has an access");
        let flag = self.register(format!("{}.found", self.scop[cell.array].name), Scalar::BOOL, Vec::new());
        self.private.extend(self.private.contains(&register.array).then_some(flag.array));
        for Run { body, .. } in item.runs_mut() {
            let stores = body.nodes.iter().filter(|node| is_same_cell(store, node));
            for when in stores.map(|node| node.when).collect::<Vec<_>>() {
                set(body, &flag, Scalar::BOOL.all_ones(), when);
            }
        }
        let (mut start, mut end) = (Body::default(), Body::default());
        set(&mut start, register, store.ty.zero(), None);
        set(&mut start, &flag, Scalar::BOOL.zero(), None);
        let value = end.push(Node::new(Op::Load(register.clone()), Vec::new(), store.ty, store.location));
        let when = Some(end.push(Node::new(Op::Load(flag), Vec::new(), Scalar::BOOL, store.location)));
        end.push(Node { when, ..Node::new(Op::Store(cell.clone()), vec![value], store.ty, store.location) });
        [start, end]
    }
}
