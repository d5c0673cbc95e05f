//! The cycles that one loop body spends on instructions, with its lanes unrolled and its invariants hoisted.

use num_traits::{One, Signed};

use super::site::Site;
use super::slope::rounded;
use super::{Model, chain, traffic};
use crate::machine::{Direction, Prices, Real, Scattered, Work};
use crate::plain::{Lanes, Scalar};
use crate::schedule::operands::{is_read_anyway, widest_bytes};
use crate::schedule::tree::BandKind;
use crate::scop::{Access, Hints, Node, NodeId, Op, Routine};

/// Rows shorter than this end before their first stores have retired.
const SHORT_ROW: f64 = 48.0;
/// The share of a strip's width that is lost to the narrower pieces at the end of each row.
const EDGE_LOSS: f64 = 0.35;
/// The share of a chain that remains however many runs of its loop the core overlaps.
const LEAST_CHAIN_SHARE: f64 = 0.2;
/// Accesses up to this many elements apart are made of whole vectors and shuffles.
const WIDEST_GROUP: i64 = 4;
/// The shuffles for each vector in each round of a transposition, and the accesses that it takes.
const TRANSPOSING_SHUFFLES: f64 = 1.5;
const TRANSPOSING_ACCESSES: f64 = 2.0;
/// The short loops that fill a pack, or a wavefront's ramp, spend as much again on their bounds, masks and addresses.
const SHORT_LOOP_FACTOR: f64 = 2.0;

/// The vector lanes of a loop body.
#[derive(Clone, Copy)]
struct Width {
    depth: usize,
    lanes: f64,
    registers: f64,
}

impl Width {
    fn register(self) -> Lanes {
        Lanes::fixed(self.lanes as u32)
    }
}

pub fn cycles(model: &Model, block: &[Site], all: &[Site]) -> f64 {
    let main = block.iter().max_by(|a, b| a.shape.count.total_cmp(&b.shape.count)).expect("a block has a site");
    let width = width(model, block, main);
    let cycles = cycles_at(model, block, all, main, width);
    // Calls take each lane out of its vector, so an innermost loop may well stay scalar.
    let may_stay_scalar = width.is_some() && main.vector().is_none() && always_calls(block);
    if may_stay_scalar { cycles.min(cycles_at(model, block, all, main, None)) } else { cycles }
}

fn cycles_at(model: &Model, block: &[Site], all: &[Site], main: &Site, width: Option<Width>) -> f64 {
    let prices = model.prices();
    let (body, packing) = instructions(model, block, all, main, width);
    let work = body + prices.loop_step();

    let Some(innermost) = main.path.len().checked_sub(1) else { return work.cycles() * main.shape.count };
    let mut iterations = main.shape.count;
    for depth in main.points().filter(|&depth| main.path[depth].is_strip() || width.is_some_and(|w| w.depth == depth)) {
        let vector = width.filter(|width| width.depth == depth);
        let step = vector.map_or(main.path[depth].step as f64, |width| width.lanes * width.registers);
        let (extent, least) = (main.extent(depth, depth), vector.map_or(1.0, |width| width.lanes));
        iterations *= (extent + EDGE_LOSS * (step - 1.0).min(extent)).max(least) / extent / step;
    }
    let trips = main.extent(innermost, innermost)
        / width.filter(|w| w.depth == innermost).map_or(main.path[innermost].step as f64, |w| w.lanes);
    // Short chains in successive runs of the loop overlap.
    let overlap = (trips * work.instructions / prices.window()).clamp(LEAST_CHAIN_SHARE, 1.0);
    let is_widened = matches!(main.path[innermost].kind, BandKind::Innermost { .. }) && width.is_some();
    let latency = if is_widened { 0.0 } else { chain::latency(model, block) * overlap };
    let start = start_cycles(prices, block, main, width, is_widened);
    iterations * (work.cycles_with_chain(latency) + start / trips.max(1.0)) + packing
}

/// The work of one iteration, and the cycles of filling the block's packs over the whole region.
fn instructions(model: &Model, block: &[Site], all: &[Site], main: &Site, width: Option<Width>) -> (Work, f64) {
    let (prices, mut work, mut packing) = (model.prices(), Work::default(), 0.0);
    // What each call costs the values that would stay in registers.
    let (mut calls, mut keeping, mut updates_real) = (0.0, Work::default(), false);
    for site in block {
        let varies = variation(site, block);
        let share = site.shape.count / main.shape.count;
        for (id, node) in site.body.nodes.iter().enumerate().map(|(at, node)| (NodeId(at), node)) {
            let is_register = node.access().is_some_and(|access| traffic::is_contracted(model, all, access.array));
            let is_operand = site.packs.iter().any(|pack| pack.0 == id);
            if site.is_packed[id.0] && !is_operand {
                continue;
            }
            let wide = width.filter(|width| varies[id.0][width.depth]);
            let (lanes, copies) =
                (wide.map_or(Lanes::ONE, Width::register), share * copies(site, id, &varies[id.0], wide));
            // Lanes that read each other's results keep those in memory.
            let is_exchanged =
                node.access().is_some_and(|access| site.body.stores().any(|(_, stored)| stored == access))
                    && site.points().any(|depth| {
                        site.path[depth].is_strip() && !site.path[depth].is_independent && site.moves(id, depth)
                    });
            let trips = if is_exchanged { 1.0 } else { hoisted_trips(site, &varies[id.0]) };
            if matches!(node.op, Op::Load(_)) && trips > 1.0 {
                keeping += prices.keep_across_call(node.ty, lanes) * copies;
            }
            updates_real |= node.is_store() && trips > 1.0 && node.ty.float_bits().is_some();
            if is_operand {
                work += prices.aligned_load(node.ty, lanes) * (copies / trips);
            } else if !is_register {
                work += node_work(model, site, id, wide, &varies) * (copies / trips);
                calls += if is_call(node) { copies / trips } else { 0.0 };
            }
        }
        packing +=
            site.packs.iter().map(|&(operand, depth)| pack_cycles(model, site, operand, depth, &varies)).sum::<f64>();
    }
    // One that changes as well goes through the stack from each iteration to the next.
    if updates_real && always_calls(block) {
        work += Work::stall(prices.family.latency.forwarding);
    }
    (work + keeping * calls, packing)
}

/// Whether the node leaves a call in the loop, if only one that rarely runs.
fn is_call(node: &Node) -> bool {
    Real::of(&node.op, node.ty, false) == Some(Real::Library)
}

fn always_calls(block: &[Site]) -> bool {
    let is_root = |node: &Node| matches!(&node.op, Op::Call { call, .. } if call.routine == Routine::SquareRoot);
    block.iter().flat_map(|site| &site.body.nodes).any(|node| is_call(node) && !is_root(node) && !node.is_rare_call())
}

/// What each run of the innermost loop costs besides its iterations.
fn start_cycles(prices: &Prices, block: &[Site], main: &Site, width: Option<Width>, is_widened: bool) -> f64 {
    let (family, innermost) = (prices.family, main.path.len() - 1);
    match width {
        Some(width) if width.depth == innermost => {
            let stall = if is_widened && reloads_shifted(main) { family.latency.failed_forwarding } else { 0.0 };
            family.overheads.vector_loop_start + stall
        }
        // A wavefront fills and drains in a step for each lane, in which each access is a masked gather or scatter.
        Some(width) if !main.path[width.depth].is_independent => {
            let ramp = |site: &Site| -> Work {
                let each = site.body.accesses().map(|(id, _)| scattered(site, id, width, false));
                each.map(|access| prices.scattered(&Scattered { is_masked: true, ..access })).sum()
            };
            let step = block.iter().map(ramp).sum::<Work>() * width.registers;
            family.overheads.loop_start + 2.0 * width.lanes * width.registers * step.cycles() * SHORT_LOOP_FACTOR
        }
        _ => family.overheads.loop_start,
    }
}

/// Whether each run of the innermost loop starts by loading what the run before has just stored.
fn reloads_shifted(site: &Site) -> bool {
    let Some(outer) = site.path.len().checked_sub(2) else { return false };
    let is_revisited = |(id, _)| site.moves(id, outer + 1) && !site.moves(id, outer);
    site.body.stores().any(is_revisited) && site.extent(outer + 1, outer + 1) < SHORT_ROW
}

fn width(model: &Model, block: &[Site], main: &Site) -> Option<Width> {
    if let Some((depth, lanes)) = main.vector() {
        return Some(Width { depth, lanes: lanes as f64, registers: (main.path[depth].step / lanes) as f64 });
    }
    let depth = main.path.len().checked_sub(1)?;
    let widest = block.iter().map(|site| widest_bytes(site.body)).max()?;
    let hints = block.iter().filter_map(|site| Some(model.scop[site.counter(depth)?].hints));
    let hints = hints.fold(Hints::default(), Hints::merged);
    let asked = hints.fixed_lanes().filter(|_| hints.scalable != Some(true));
    let lanes = asked.map_or(model.target.vector_bytes / widest, i64::from) as f64;
    let is_strided = |site: &Site, id| site.moves(id, depth) && site.spacing(model, id, depth) > WIDEST_GROUP.into();
    let (strided, plain): (Vec<_>, Vec<_>) = block
        .iter()
        .flat_map(|site| {
            site.body.accesses().filter(move |&(id, _)| site.moves(id, depth)).map(move |(id, _)| (site, id))
        })
        .partition(|&(site, id)| is_strided(site, id));
    let can_widen = main.path[depth].kind == BandKind::Innermost { can_widen: true };
    let pays = strided.len() <= plain.len() || hints.asks_for_vectors();
    (can_widen && lanes >= 2.0 && pays).then_some(Width { depth, lanes, registers: 1.0 })
}

/// For each node and band, whether the node's value changes along that band.
fn variation(site: &Site, block: &[Site]) -> Vec<Vec<bool>> {
    let is_stored = |array| block.iter().any(|other| other.body.stores().any(|(_, access)| access.array == array));
    let mut varies: Vec<Vec<bool>> = Vec::new();
    let mut is_updated: Vec<bool> = Vec::new();
    for (at, node) in site.body.nodes.iter().enumerate() {
        let is_cell = |id: NodeId| site.body.stores().any(|(_, stored)| Some(stored) == site.body[id].access());
        let reads_update = node.access().is_none() && node.inputs().any(|input| is_updated[input.0]);
        // A cell that stays put is kept in a register, so its store goes as often as its address changes.
        let is_held = node.is_store() && site.vector().is_some() && is_read_anyway(site.body, NodeId(at));
        let skipped = usize::from(node.is_store()) + usize::from(is_held && node.when.is_some());
        let inputs: Vec<_> = node.inputs().skip(skipped).collect();
        let along =
            |depth| reads_update || site.moves(NodeId(at), depth) || inputs.iter().any(|input| varies[input.0][depth]);
        varies.push((0..site.path.len()).map(along).collect());
        let is_variable =
            |array: crate::scop::ArrayId| is_stored(array) && !site.body.stores().any(|(_, own)| own.array == array);
        is_updated
            .push(reads_update || node.access().is_some_and(|access| is_cell(NodeId(at)) || is_variable(access.array)));
    }
    varies
}

fn copies(site: &Site, id: NodeId, varies: &[bool], wide: Option<Width>) -> f64 {
    let jammed = (0..site.path.len()).filter(|&depth| site.path[depth].kind == BandKind::Jam && varies[depth]);
    let lanes =
        jammed.map(|depth| if is_loaded_by_next_lane(site, id, depth) { 1.0 } else { site.path[depth].step as f64 });
    lanes.product::<f64>() * wide.map_or(1.0, |width| width.registers)
}

/// Whether another load of the statement reads the same element one jammed lane later.
fn is_loaded_by_next_lane(site: &Site, id: NodeId, depth: usize) -> bool {
    let Op::Load(own) = &site.body[id].op else { return false };
    site.body.loads().any(|(_, other)| {
        let mut dims = own.subscripts.iter().zip(&other.subscripts).zip(&site.slopes[id.0][depth]);
        (other.array, other.field) == (own.array, own.field)
            && dims.all(|((own, other), &slope)| {
                own.terms() == other.terms() && slope == (own.constant - other.constant).into()
            })
    })
}

/// The iterations of the innermost loops that share one computation of a value.
fn hoisted_trips(site: &Site, varies: &[bool]) -> f64 {
    let is_invariant = |&depth: &usize| !varies[depth] && site.path[depth].fixes_position();
    (0..site.path.len()).rev().take_while(is_invariant).map(|depth| site.trips(depth)).product()
}

fn node_work(model: &Model, site: &Site, id: NodeId, wide: Option<Width>, varies: &[Vec<bool>]) -> Work {
    let (prices, node, lanes) = (model.prices(), &site.body[id], wide.map_or(Lanes::ONE, Width::register));
    match (node.access(), wide) {
        (Some(access), Some(width)) => {
            let is_indexed = access.data_offset.is_some_and(|offset| varies[offset.node.0][width.depth]);
            wide_access(model, site, id, width, is_indexed)
        }
        (Some(_), None) => prices.access(Direction::of(node.is_store()), node.ty, lanes),
        // Of a rare call, only the test runs.
        _ if node.is_rare_call() || matches!(node.op, Op::Index(_)) => prices.simple(node.ty, lanes),
        _ => prices.operation(site.operation(id, lanes)).work,
    }
}

/// The accesses and the shuffles that move one vector.
fn wide_access(model: &Model, site: &Site, id: NodeId, width: Width, is_indexed: bool) -> Work {
    let (prices, node, lanes) = (model.prices(), &site.body[id], width.register());
    let (whole, shuffle) =
        (prices.access(Direction::of(node.is_store()), node.ty, lanes), prices.shuffle(node.ty, lanes));
    let is_transposed = (0..site.path.len()).any(|depth| {
        let band = site.path[depth];
        band.kind == BandKind::Jam && band.step as f64 >= width.lanes && site.spacing(model, id, depth).is_one()
    });
    match site.spacing(model, id, width.depth) {
        // Half of these are in a register already, and the others need one lane from memory shifted in.
        _ if is_forwarded(site, id, width.depth) => {
            (prices.access(Direction::Load, node.ty, Lanes::ONE) + shuffle) * 0.5
        }
        _ if is_indexed => prices.scattered(&scattered(site, id, width, true)),
        spacing if spacing.is_one() && site.stride(model, id, width.depth).is_negative() => whole + shuffle,
        spacing if spacing.is_one() => whole,
        _ if is_transposed => whole * TRANSPOSING_ACCESSES + transposing(prices, node.ty, lanes),
        spacing if spacing <= WIDEST_GROUP.into() => {
            (whole + prices.permute(node.ty, lanes)) * rounded(spacing).max(1.0)
        }
        // An offset from data is added for each lane anew, even if all share it.
        _ => prices.scattered(&scattered(site, id, width, node.access().is_some_and(|it| it.data_offset.is_some()))),
    }
}

fn scattered(site: &Site, id: NodeId, width: Width, is_indexed: bool) -> Scattered {
    let node = &site.body[id];
    let (direction, align) = (Direction::of(node.is_store()), node.access().map_or(1, |access| access.align));
    Scattered { direction, ty: node.ty, lanes: width.register(), align, is_indexed, is_masked: false }
}

/// One vector's share of transposing a square.
fn transposing(prices: &Prices, ty: Scalar, lanes: Lanes) -> Work {
    prices.shuffle(ty, lanes) * (f64::from(lanes.count).log2() * TRANSPOSING_SHUFFLES)
}

/// Whether a load of a wavefront reads what its own lane or the one before has just stored.
fn is_forwarded(site: &Site, id: NodeId, vector: usize) -> bool {
    let Op::Load(load) = &site.body[id].op else { return false };
    let is_behind = |store: &Access| {
        let constants =
            |access: &Access| access.subscripts.iter().map(|subscript| subscript.constant).collect::<Vec<_>>();
        let is_parallel = load.subscripts.iter().zip(&store.subscripts).all(|(a, b)| a.terms() == b.terms());
        store.array == load.array && is_parallel && constants(load) < constants(store)
    };
    !site.path[vector].is_independent
        && site.path[vector].is_strip()
        && site.body.stores().any(|(_, store)| is_behind(store))
}

/// The cycles of filling one pack, over the whole region.
fn pack_cycles(model: &Model, site: &Site, operand: NodeId, depth: usize, varies: &[Vec<bool>]) -> f64 {
    let reused = site.points().filter(|&inner| !varies[operand.0][inner]);
    let reuse: f64 = reused.map(|inner| site.extent(inner, depth)).product();
    let needed = site.body.needed_by([operand]);
    let (prices, lanes) = (model.prices(), Lanes::fixed(site.vector().map_or(1, |(_, lanes)| lanes as u32)));
    let along = site.vector().map(|(depth, _)| depth).filter(|&depth| varies[operand.0][depth]);
    let each = site.body.loads().filter(|(id, _)| needed[id.0]).map(|(id, _)| {
        let is_contiguous = |inner: usize| site.spacing(model, id, inner) <= 1.into();
        let (ty, count) = (site.body[id].ty, f64::from(lanes.count));
        let copy = |lanes| prices.access(Direction::Load, ty, lanes) + prices.access(Direction::Store, ty, lanes);
        let is_row = |inner: usize| inner >= depth.saturating_sub(1) && site.moves(id, inner) && is_contiguous(inner);
        match along {
            Some(vector) if is_contiguous(vector) => copy(lanes).cycles() / count,
            _ if site.points().any(is_row) => {
                (copy(lanes) * TRANSPOSING_ACCESSES + transposing(prices, ty, lanes)).cycles() / count
            }
            _ => (copy(Lanes::ONE) + prices.loop_step()).cycles(),
        }
    });
    site.shape.count / reuse * each.sum::<f64>() * SHORT_LOOP_FACTOR
}
