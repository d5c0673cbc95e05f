//! The shapes, other than the typical one, at which a region is searched.

use super::candidates::{Candidate, Field};
use super::nest::Stages;
use super::reserves::draw;
use crate::math::{LoopId, Var};
use crate::schedule::{BandKind, Tree, spans};
use crate::scop::{Scop, StmtId};

/// The lengths of a thin dimension and of those beside it, and of all in a small nest.
const THIN_LENGTH: i64 = 3;
const BROAD_LENGTH: i64 = 200;
const SMALL_LENGTH: i64 = 14;
const MOST_THIN_DIMENSIONS: usize = 3;
/// By the search's own rough cycles, a further script must be this much better for its shape than those at hand.
const WORTHWHILE_RIVAL: f64 = 1.2;
/// All further searches for a nest get this share of a nest's budget, and none starts with less than the first has taken.
const FURTHER_BUDGET_SHARE: u64 = 2;

impl Field<'_> {
    /// Searches for the measured shape and for small and thin ones, as far as their own budget goes.
    pub fn search_other_shapes(&mut self, gains_usually: bool) {
        let Stages { options, reserves, .. } = self.stages;
        let others = if reserves.has_room() { self.other_shapes(gains_usually) } else { Vec::new() };
        draw(&reserves.shapes, options.budget / FURTHER_BUDGET_SHARE, |solver| {
            for lengths in self.measured_lengths().into_iter().chain(others) {
                if solver.remaining() >= 2 * self.first_operations {
                    self.search(&self.space.at(self.scop, &lengths), WORTHWHILE_RIVAL, solver);
                }
            }
        });
    }

    /// Each takes a whole search, so they are only those at which the code for the typical shape is at its worst.
    /// Where nothing gains at that shape, the code to beat is LLVM's, which suffers from short innermost loops.
    fn other_shapes(&self, gains_usually: bool) -> Vec<Vec<i64>> {
        let typical = self.space.typical();
        let capped = |most: i64| typical.iter().map(|&length| length.min(most)).collect::<Vec<_>>();
        let stretched = match gains_usually {
            true => self.lengths_of(&self.candidates[0].schedule.model, needs_long_loops(&self.candidates[0])),
            false => self.lengths_of(self.scop, innermost_loops(self.scop)),
        };
        let is_weak = |&at: &usize| stretched.contains(&at) || gains_usually && self.space.dimensions[at].repeats();
        let thin = |at: usize| {
            let mut lengths = capped(BROAD_LENGTH);
            lengths[at] = if self.space.dimensions[at].repeats() { 1 } else { THIN_LENGTH };
            lengths
        };
        let mut shapes = Vec::from_iter((gains_usually || typical.len() == 1).then(|| capped(SMALL_LENGTH)));
        match typical.len() {
            1 => shapes.extend(gains_usually.then(|| capped(BROAD_LENGTH / 3))),
            count => {
                let long = (0..count).filter(|&at| typical[at] > SMALL_LENGTH);
                shapes.extend(long.filter(is_weak).take(MOST_THIN_DIMENSIONS).map(thin));
            }
        }
        shapes.retain(|lengths| self.scop.depth() > 1 && *lengths != typical);
        shapes
    }

    /// The dimensions that decide the lengths of these loops of the deepest statements.
    fn lengths_of(&self, scop: &Scop, mut loops: Vec<(StmtId, LoopId)>) -> Vec<usize> {
        loops.retain(|&(statement, _)| scop[statement].loops.len() == scop.depth());
        loops.sort_by_key(|&(_, counter)| counter);
        loops.dedup_by_key(|&mut (_, counter)| counter);
        let all: Vec<_> = loops.into_iter().flat_map(|(statement, counter)| spans(&scop[statement], counter)).collect();
        let decides = |&at: &usize| all.iter().any(|span| span.mentions(Var::Param(self.space.dimensions[at].param)));
        (0..self.space.dimensions.len()).filter(decides).collect()
    }
}

fn innermost_loops(scop: &Scop) -> Vec<(StmtId, LoopId)> {
    scop.statement_ids().filter_map(|statement| Some((statement, *scop[statement].loops.last()?))).collect()
}

/// Those that fill its vectors, and the jammed ones if they have a pack to repay.
fn needs_long_loops(Candidate { schedule, .. }: &Candidate) -> Vec<(StmtId, LoopId)> {
    let has_packs = schedule.tree.nodes().iter().any(|node| matches!(node, Tree::Pack(..)));
    let bands = schedule.tree.bands().into_iter().filter(|band| match band.kind {
        BandKind::Vector { .. } | BandKind::Innermost { .. } => true,
        BandKind::Jam => has_packs,
        BandKind::Serial | BandKind::Tile => false,
    });
    bands.flat_map(|band| band.axis.0.iter()).filter_map(|place| Some((place.statement, place.counter?))).collect()
}
