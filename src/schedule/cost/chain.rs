//! The latency that each iteration of a loop adds to its longest chain of dependent operations.

use rustc_hash::FxHashMap;

use super::site::Site;
use super::{Model, slope};
use crate::plain::Lanes;
use crate::schedule::tree::BandKind;
use crate::scop::{ArrayId, NodeId, Op};

/// Enough for chains that reach two iterations back to settle.
const ITERATIONS: usize = 4;

/// Times a few iterations on a machine with unlimited units.
pub fn latency(model: &Model, block: &[Site]) -> f64 {
    let path = &block[0].path;
    let Some(innermost) = path.len().checked_sub(1) else { return 0.0 };
    let jam = (0..path.len()).rev().find(|&depth| path[depth].kind == BandKind::Jam);
    let forwarding = model.prices().family.latency.forwarding;
    let stored: Vec<_> = block.iter().flat_map(|site| site.body.stores()).map(|(_, access)| access.array).collect();
    if !block.iter().flat_map(|site| site.body.loads()).any(|(_, access)| stored.contains(&access.array)) {
        return 0.0;
    }
    let latencies: Vec<_> = block.iter().map(|site| latencies(model, site)).collect();
    // Independent lanes all have the same chain.
    let lanes = jam.filter(|&depth| !path[depth].is_independent).map_or(1, |depth| path[depth].step);
    let mut written: FxHashMap<(ArrayId, i64, i64), f64> = FxHashMap::default();
    written.reserve(ITERATIONS * lanes as usize * stored.len());
    let mut finished = [0.0; ITERATIONS];
    let mut ready = Vec::new();
    for (iteration, finish) in finished.iter_mut().enumerate() {
        for lane in 0..lanes {
            let steps = [(innermost, iteration as i64 * path[innermost].step), (jam.unwrap_or(innermost), lane)];
            for (site, latencies) in block.iter().zip(&latencies) {
                ready.clear();
                for (at, node) in site.body.nodes.iter().enumerate() {
                    let mut time = node.inputs().map(|input| ready[input.0]).fold(0.0, f64::max) + latencies[at];
                    if let Some(access) = node.access().filter(|access| stored.contains(&access.array)) {
                        let cell = (access.array, access.field, element(site, NodeId(at), steps));
                        // LLVM forwards a value between neighbouring iterations of a plain loop.
                        let is_in_memory = jam.is_some_and(|jam| {
                            site.moves(NodeId(at), innermost)
                                || (!path[jam].is_independent && site.moves(NodeId(at), jam))
                        });
                        if node.is_store() {
                            written.insert(cell, time + if is_in_memory { forwarding } else { 0.0 });
                            *finish = time.max(*finish);
                        } else {
                            time = time.max(written.get(&cell).copied().unwrap_or(0.0));
                        }
                    }
                    ready.push(time);
                }
            }
        }
    }
    ((finished[ITERATIONS - 1] - finished[ITERATIONS - 3]) / 2.0).max(0.0)
}

/// A number for the element that an access touches after some steps along some bands, from a typical point.
fn element(site: &Site, node: NodeId, steps: [(usize, i64); 2]) -> i64 {
    const SPACING: i64 = 1009;
    site.body[node].affines().iter().enumerate().fold(0, |number: i64, (dim, subscript)| {
        // Subscripts with different slopes are far apart at a typical point.
        let start = site.slopes[node.0]
            .iter()
            .fold(0, |start: i64, slopes| start.wrapping_mul(31).wrapping_add(slopes[dim].to_integer()));
        let moved = slope::dot(steps.map(|(depth, count)| (site.slopes[node.0][depth][dim], count.into())));
        let subscript = start.wrapping_mul(SPACING).wrapping_add(subscript.constant).wrapping_add(moved.to_integer());
        number.wrapping_mul(SPACING * SPACING + 2).wrapping_add(subscript)
    })
}

fn latencies(model: &Model, site: &Site) -> Vec<f64> {
    let lanes = site.vector().map_or(Lanes::ONE, |(_, lanes)| Lanes::fixed(lanes as u32));
    let each = site.body.nodes.iter().enumerate().map(|(at, node)| match &node.op {
        Op::Load(access) if access.data_offset.is_some() => model.prices().family.latency.load,
        _ if node.is_rare_call() => 0.0,
        // Other addresses are known long before.
        Op::Index(_) | Op::Load(_) | Op::Store(_) => 0.0,
        _ => model.prices().operation(site.operation(NodeId(at), lanes)).latency,
    });
    each.collect()
}
