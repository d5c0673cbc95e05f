//! Whether a nest runs just once in the life of its program.

use rustc_hash::FxHashSet;

use crate::llvm::{Block, Function};

/// The calls that are followed back towards `main`.
const MOST_CALLS: usize = 4;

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
