//! Control flow: which blocks form the region, in what order they run, and for which values of the counters.

mod allocations;
mod collapsed;
mod entry;
mod layout;
mod ragged;
mod routes;
mod screen;
mod steps;
mod switch;
mod walk;

use rustc_hash::FxHashMap;

pub use layout::{Layout, is_cold};
pub use routes::Route;
pub use screen::{Errno, Kind, classify, errno_of};
pub use steps::USUAL_STEPS;

use crate::llvm::Block;
use crate::math::{LoopId, Polyhedron};
use crate::scop::{Branch, Start};

/// When a block runs.
#[derive(Clone, Debug)]
pub struct Reach {
    pub loops: Vec<LoopId>,
    /// Disjoint pieces.
    pub domain: Vec<Polyhedron>,
    /// Whether, within its domain, data decides whether it runs.
    pub is_conditional: bool,
    /// The nearest block that every path to this one passes, with a whole loop counting as its preheader.
    pub dominator: Option<Block>,
    /// Whether it runs whenever that block does.
    pub follows_dominator: bool,
}

/// A way from one block to another in the same iteration.
#[derive(Clone, Debug)]
pub struct Edge {
    pub to: Block,
    pub domain: Vec<Polyhedron>,
}

/// The part of the region that runs when the assumptions hold.
#[derive(Default)]
pub struct Flow {
    /// In textual order.
    pub blocks: Vec<Block>,
    reaches: FxHashMap<Block, Reach>,
    /// A preheader's edge goes past its loop, to the loop's exit.
    edges: FxHashMap<Block, Vec<Edge>>,
    /// The blocks at whose end data picks the edge.
    pub data_branches: Vec<Block>,
    /// The loops that take their lengths from tables.
    pub ragged: Vec<ragged::Ragged>,
    pub starts: Vec<Start>,
    pub branches: Vec<Branch>,
    /// Whether a vector that the region appends to is assumed to have room.
    pub assumes_capacity: bool,
    /// For branches on invariants, the value that the condition is assumed to have.
    assumed_sides: FxHashMap<Block, Option<bool>>,
}

impl Flow {
    pub fn reach(&self, block: Block) -> Option<&Reach> {
        self.reaches.get(&block)
    }

    /// Puts further loops around a block that is a whole loop.
    pub fn deepen(&mut self, block: Block, loops: &[LoopId], domain: Polyhedron) {
        if let Some(reach) = self.reaches.get_mut(&block) {
            reach.loops.extend(loops);
            reach.domain = vec![domain];
        }
    }

    pub fn edges(&self, block: Block) -> &[Edge] {
        self.edges.get(&block).map_or(&[], Vec::as_slice)
    }
}

impl std::ops::Index<Block> for Flow {
    type Output = Reach;
    fn index(&self, block: Block) -> &Reach {
        &self.reaches[&block]
    }
}
