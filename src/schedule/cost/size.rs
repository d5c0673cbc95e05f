//! The instructions that a tree becomes, with its lanes unrolled and a second version for each edge.

use super::Model;
use crate::schedule::tree::{Band, BandKind, Tree};
use crate::scop::Scop;

/// A loop's bounds, addresses, counter and branch.
const LOOP_INSTRUCTIONS: f64 = 16.0;
/// An innermost loop is interleaved, and has versions for its start and its end.
const WIDENED_COPIES: f64 = 5.0;
/// Copying loops, for each packed operand.
const PACK_INSTRUCTIONS: f64 = 150.0;

/// The pages that a pack fills, and the share of the instructions that one call comes to.
const PACK_PAGES: f64 = 20.0;
const RUNNING_SHARE: f64 = 0.5;

/// What a run costs once, however short it is. `price` is what each instruction costs besides its first fetch.
pub fn fixed_cycles(model: &Model, tree: &Tree, enclosing: &[Band], price: f64) -> f64 {
    let packs = tree.nodes().into_iter().filter(|node| matches!(node, Tree::Pack(..))).count();
    let overheads = &model.prices().family.overheads;
    let (fetch, pack) = match model.is_cold {
        true => (overheads.cold_instruction, PACK_PAGES * overheads.page_fault),
        false => (overheads.warm_instruction, overheads.slot),
    };
    instructions(model.scop, tree, enclosing) * (RUNNING_SHARE * fetch + price) + packs as f64 * pack
}

fn instructions(scop: &Scop, tree: &Tree, enclosing: &[Band]) -> f64 {
    visit(scop, tree, enclosing.iter().fold(Copies { bodies: 1.0, loops: 1.0 }, Copies::inside))
}

#[derive(Clone, Copy)]
struct Copies {
    bodies: f64,
    loops: f64,
}

impl Copies {
    fn inside(self, band: &Band) -> Self {
        let (bodies, loops) = match band.kind {
            BandKind::Jam => (band.step as f64 + 1.0, 2.0),
            BandKind::Vector { lanes } => ((band.step / lanes) as f64 + 1.5, 2.5),
            BandKind::Innermost { can_widen: true } => (WIDENED_COPIES, 3.0),
            BandKind::Innermost { .. } | BandKind::Serial | BandKind::Tile => (1.0, 1.0),
        };
        Self { bodies: self.bodies * bodies, loops: self.loops * loops }
    }
}

fn visit(scop: &Scop, tree: &Tree, mut copies: Copies) -> f64 {
    let own = match tree {
        Tree::Leaf(statement, _) => scop[*statement].body.nodes.len() as f64 * copies.bodies,
        Tree::Band(band, _) => {
            copies = copies.inside(band);
            LOOP_INSTRUCTIONS * copies.loops
        }
        Tree::Pack(operands, _) => PACK_INSTRUCTIONS * operands.len() as f64 * copies.loops,
        _ => 0.0,
    };
    own + tree.children().iter().map(|child| visit(scop, child, copies)).sum::<f64>()
}
