//! Says what a tree changes, in terms of the source's loops and arrays.

use super::tree::{Band, BandKind, Tree};
use crate::math::LoopId;
use crate::scop::Scop;

/// One phrase for each transformation; none if the tree keeps the source's order on one thread.
pub fn steps(scop: &Scop, source: &Tree, tree: &Tree) -> Vec<String> {
    let mut steps = Vec::new();
    let name = |counter: LoopId| scop[counter].name.clone();
    let counters = |band: &Band| band.axis.0.iter().filter_map(|place| place.counter).collect::<Vec<_>>();
    let loop_name = |band: &Band| counters(band).first().map_or_else(|| "a wavefront".into(), |&counter| name(counter));
    let points =
        |tree: &Tree| tree.bands().into_iter().filter(|band| band.fixes_position()).map(counters).collect::<Vec<_>>();

    let (before, after) = (points(source), points(tree));
    for (counter, size) in before.iter().filter_map(|counters| Some((*counters.first()?, counters.len()))) {
        if !after.iter().any(|counters| counters.iter().filter(|&&own| own == counter).count() == size) {
            steps.push(format!("distributed {}", name(counter)));
        }
    }
    for counters in &after {
        if let Some(&other) = counters.iter().find(|&&other| other != counters[0]) {
            steps.push(format!("fused {} with {}", name(counters[0]), name(other)));
        }
    }
    for statement in scop.statement_ids() {
        let path = tree.path_to(statement).into_iter().filter(|band| band.fixes_position());
        let order: Vec<_> = path.filter_map(|band| band.axis.of(statement).counter).collect();
        if order != scop[statement].loops && order.len() == scop[statement].loops.len() {
            steps.push(format!("reordered the loops to {}", order.into_iter().map(name).collect::<Vec<_>>().join(" ")));
        }
    }
    for node in tree.nodes() {
        match node {
            Tree::Band(band, _) => {
                if band.axis.0.iter().any(|place| place.counter.is_some() && place.position.terms().len() > 1) {
                    steps.push(format!("skewed {}", loop_name(band)));
                }
                steps.extend(match band.kind {
                    _ if band.is_parallel => Some(format!("ran {} in parallel", loop_name(band))),
                    BandKind::Tile => Some(format!("tiled {} by {}", loop_name(band), band.step)),
                    BandKind::Jam => Some(format!("jammed {} iterations of {}", band.step, loop_name(band))),
                    BandKind::Vector { .. } => {
                        Some(format!("vectorized {} iterations of {}", band.step, loop_name(band)))
                    }
                    BandKind::Serial | BandKind::Innermost { .. } => None,
                });
            }
            Tree::Split(..) => steps.push("split the iterations around a pivot".into()),
            Tree::Pack(operands, _) => {
                for &(statement, operand) in operands {
                    let slice = scop[statement].body.slice([operand]);
                    steps.extend(slice.loads().map(|(_, access)| format!("packed {}", scop[access.array].name)));
                }
            }
            _ => {}
        }
    }
    let mut distinct = Vec::new();
    steps.into_iter().for_each(|step| distinct.extend((!distinct.contains(&step)).then_some(step)));
    distinct
}
