//! Whether a nest runs just once in the life of its program, or too rarely to be worth a search.

use rustc_hash::FxHashSet;

use crate::llvm::{Analyses, Block, Function};
use crate::math::Var;
use crate::scop::{Access, Op, Scop, Statement};

/// The calls that are followed back towards `main`.
const MOST_CALLS: usize = 4;
/// An element that takes no more operations than this is computed in about the time that its fresh page takes to map.
const MOST_FILLING_NODES: usize = 24;

pub fn why_cold(analyses: &Analyses, scop: &Scop) -> Option<&'static str> {
    // A profile gives a function this attribute too.
    if analyses.function().has_attribute("cold") {
        return Some("the function is cold, by its attribute or by a profile");
    }
    let is_setup = scop.statements.iter().all(fills_in_order) && runs_once(analyses.handles.block(scop.region.entry));
    is_setup.then_some("it runs once, and only fills arrays in the order of their elements")
}

fn fills_in_order(Statement { loops, body, .. }: &Statement) -> bool {
    let is_in_order = |access: &Access| {
        let mut pairs = loops.iter().rev().zip(access.subscripts.iter().rev());
        access.subscripts.len() >= loops.len()
            && access.data_offset.is_none()
            && pairs.all(|(&counter, subscript)| subscript.slope(Var::Iter(counter)).is_some_and(|it| it.abs() == 1))
    };
    body.nodes.len() <= MOST_FILLING_NODES
        && body.nodes.iter().all(|node| !matches!(node.op, Op::Load(_) | Op::Call { .. }))
        && body.stores().all(|(_, access)| is_in_order(access))
}

/// A function that other files may call too is judged by the calls in its own.
pub fn runs_once(block: Block) -> bool {
    is_reached_once(block, MOST_CALLS)
}

fn is_reached_once(block: Block, calls: usize) -> bool {
    is_called_once(block.function(), calls) && !is_in_cycle(block)
}

fn is_called_once(function: Function, calls: usize) -> bool {
    match function.as_value().users()[..] {
        [] => function.name() == "main",
        [call] if calls > 0 && call.callee() == Some(function) => {
            call.block().is_some_and(|block| is_reached_once(block, calls - 1))
        }
        _ => false,
    }
}

fn is_in_cycle(block: Block) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![block]);
    while let Some(next) = pending.pop() {
        pending.extend(next.successors().into_iter().filter(|&successor| seen.insert(successor)));
    }
    seen.contains(&block)
}
