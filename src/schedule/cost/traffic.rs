//! The cycles that each leaf spends moving data into each level of cache.
//!
//! Where one iteration of a loop touches less than a cache holds, the whole loop brings each line in once.

use num_traits::Zero;
use rustc_hash::FxHashSet;

use super::Model;
use super::site::{Site, dim_bytes};
use super::slope::rounded;
use super::sweep::{Sweep, Sweeps};
use crate::machine;
use crate::schedule::tree::BandKind;
use crate::scop::{Access, ArrayId, NodeId, StmtId, Storage};

const CACHE_LINE: f64 = machine::CACHE_LINE as f64;

/// What an allocator puts between its blocks.
const ALLOCATION_BYTES: f64 = 16.0;
/// Addresses this far apart share a set of the first cache. Rows must be so aligned to crowd into a few of them.
const WAY_BYTES: f64 = 4096.0;
const CROWDED_ALIGNMENT: f64 = 512.0;
const AWAITED_FACTOR: f64 = 6.0;
/// The prefetchers follow this many times as many rows of several arrays as of one.
const SHARED_STREAMS_FACTOR: f64 = 1.5;

/// A level of cache at one of the stretches, which are told by their places.
#[derive(Clone, Copy)]
struct Cache {
    stretch: usize,
    level: usize,
    capacity: f64,
}

/// For each site, with the caches taken to be each of `stretches` times as large as a working set can count on.
pub fn cycles<const N: usize>(model: &Model, sites: &[Site], sweeps: &Sweeps, stretches: [f64; N]) -> Vec<[f64; N]> {
    let (memory, mut by_cache) = (&model.prices().family.memory, vec![[[0.0; 3]; N]; sites.len()]);
    let cache = |stretch: usize, level: usize| {
        let capacity = model.target.caches[level] as f64 * memory.usable_share[level] * stretches[stretch];
        Cache { stretch, level, capacity }
    };
    let caches = (0..N).flat_map(|stretch| (0..3).map(move |level| cache(stretch, level)));
    // Data that fit a cache as a whole are taken to be there already.
    let whole = footprint(model, sites, &sweeps.all, 0);
    let overflowed: Vec<_> = caches.filter(|cache| whole > cache.capacity).collect();
    if !overflowed.is_empty() {
        visit(model, sites, sweeps, &overflowed, &mut by_cache);
    }
    let of_site = |(site, cycles): (&Site, [[f64; 3]; N])| {
        let (conflicts, packing) = (conflicts(model, site, sites), packing(model, site));
        cycles.map(|cycles| {
            let (slowest, all) = (cycles.into_iter().fold(0.0, f64::max), cycles.iter().sum::<f64>());
            slowest + memory.overlapping_share * (all - slowest) + conflicts + packing
        })
    };
    sites.iter().zip(by_cache).map(of_site).collect()
}

/// Charges `sites` for the caches that one iteration of the bands that they share overflows.
fn visit<const N: usize>(
    model: &Model,
    sites: &[Site],
    outer: &Sweeps,
    caches: &[Cache],
    cycles: &mut [[[f64; 3]; N]],
) {
    let (memory, depth) = (&model.prices().family.memory, outer.shared);
    for (run, inner) in outer.inner(model, sites) {
        let (members, cycles, sweeps) = (&sites[run.clone()], &mut cycles[run.clone()], &inner.all);
        let one_iteration = if inner.shared == depth { 0.0 } else { footprint(model, members, sweeps, depth + 1) };
        let (fitting, rest): (Vec<Cache>, Vec<_>) = caches.iter().partition(|cache| one_iteration <= cache.capacity);
        for sweep in sweeps.iter().filter(|sweep| !fitting.is_empty() && !is_contracted(model, members, sweep.array)) {
            let (at, node, bytes) = widest(model, members, sweep, depth);
            let site = &members[at];
            let total = bytes * if sweep.is_written { memory.written_factor } else { 1.0 } * site.shape.count
                / site.instances(depth);
            let (is_streamed, together) = (is_streamed(model, site, node), lines_at_once(model, site));
            for &Cache { stretch, level, .. } in &fitting {
                let factor = if is_streamed { 1.0 } else { 1.0 + (memory.unprefetched_factor[level] - 1.0) / together };
                cycles[at][stretch][level] += total / memory.bytes_per_cycle[level] * factor;
            }
        }
        if !rest.is_empty() {
            visit(model, members, inner, &rest, cycles);
        }
    }
}

/// How far apart the rows of an access are aligned, if that crowds them into a few sets of the first cache.
fn row_alignment(model: &Model, site: &Site, node: NodeId) -> Option<f64> {
    let access = site.body[node].access()?;
    let strides =
        (0..access.subscripts.len()).map(|dim| dim_bytes(&model.scop[access.array], access, dim, model.guesses));
    let least = strides.filter(|stride| stride.unsigned_abs() as f64 > CACHE_LINE).map(i64::trailing_zeros).min()?;
    Some(f64::from(least).exp2().min(WAY_BYTES)).filter(|&bytes| bytes >= CROWDED_ALIGNMENT && !site.is_packed[node.0])
}

/// The rows that one iteration of a register tile has in a single set. Large arrays start at the same place in a page, so
/// those of all statements in the tile meet there.
fn rows_in_one_set(model: &Model, site: &Site, all: &[Site]) -> f64 {
    let innermost = |site: &Site| site.path.last().map(|band| band.coord);
    let mut leaves = all.chunk_by(|one, other| innermost(one) == innermost(other));
    let is_jammed = site.path.iter().any(|band| band.kind == BandKind::Jam);
    let Some(sites) = leaves.find(|sites| is_jammed && innermost(&sites[0]) == innermost(site)) else { return 0.0 };
    let rows = |Sweep { members, offsets, .. }: Sweep| {
        let ((at, node), depth) = (members[0], site.path.len());
        (row_alignment(model, &sites[at], node)? == WAY_BYTES)
            .then(|| touched(model, &sites[at], node, &offsets, depth).1)
    };
    Sweeps::of(model, sites, site.path.len()).all.into_iter().filter_map(rows).sum()
}

/// The cycles of the lines that the first cache has room for, but loses since rows a power of two apart share its sets.
fn conflicts(model: &Model, site: &Site, all: &[Site]) -> f64 {
    let (family, cache) = (model.prices().family, model.target.caches[0] as f64);
    let alignment = |node: NodeId| row_alignment(model, site, node);
    if site.body.accesses().all(|(node, _)| alignment(node).is_none()) {
        return 0.0;
    }
    let crowd = rows_in_one_set(model, site, all) * WAY_BYTES;
    let of_sweep = |sweep: Sweep| {
        let node = sweep.members[0].1;
        let (alignment, deepest) = (alignment(node)?, site.points().rfind(|&depth| site.moves(node, depth))?);
        let at = |fixed| touched(model, site, node, &sweep.offsets, fixed);
        // The bytes that come in where a cache keeps what passes this test.
        let entering = |fits: &dyn Fn((f64, f64)) -> bool| match (0..=deepest + 1).find(|&fixed| fits(at(fixed))) {
            Some(0) => 0.0,
            kept => {
                let fixed = kept.map_or(deepest + 1, |fixed| fixed - 1);
                at(fixed).0 * site.shape.count / site.instances(fixed)
            }
        };
        let (all, unavoidable) = (
            entering(&|(bytes, runs)| bytes.max(runs * alignment).max(crowd) <= cache),
            entering(&|(bytes, _)| bytes <= cache),
        );
        // Lines that are fetched ahead along a column push each other out, even if each is needed only once.
        let is_column = alignment == WAY_BYTES && !is_streamed(model, site, node);
        let lost = all + if is_column { unavoidable } else { -unavoidable };
        // Each step of a wavefront waits for the line that the step before has lost.
        let is_awaited = sweep.is_written && site.path.iter().any(|band| band.is_strip() && !band.is_independent);
        let line =
            family.memory.conflict[usize::from(sweep.is_written)] * if is_awaited { AWAITED_FACTOR } else { 1.0 };
        Some(lost.max(0.0) / CACHE_LINE * line)
    };
    Sweeps::of(model, std::slice::from_ref(site), site.path.len()).all.into_iter().filter_map(of_sweep).sum()
}

/// Whether this is a scalar that only these sites use, and that will therefore shrink to what is live at once.
pub fn is_contracted(model: &Model, sites: &[Site], array: ArrayId) -> bool {
    let uses = |statement: StmtId| model.scop[statement].body.accesses().any(|(_, access)| access.array == array);
    matches!(model.scop[array].storage, Storage::Variable(_))
        && model.scop.statement_ids().all(|other| sites.iter().any(|site| site.statement == other) || !uses(other))
}

fn footprint(model: &Model, sites: &[Site], sweeps: &[Sweep], fixed: usize) -> f64 {
    sweeps.iter().map(|sweep| widest(model, sites, sweep, fixed).2).sum()
}

/// The member of a sweep that touches the most bytes, and those bytes. Of equals, the one that runs most often.
fn widest(model: &Model, sites: &[Site], sweep: &Sweep, fixed: usize) -> (usize, NodeId, f64) {
    let sized =
        sweep.members.iter().map(|&(at, node)| (at, node, bytes(model, &sites[at], node, &sweep.offsets, fixed)));
    let order = |a: &(usize, _, f64), b: &(usize, _, f64)| {
        a.2.total_cmp(&b.2).then(sites[a.0].shape.count.total_cmp(&sites[b.0].shape.count))
    };
    sized.max_by(order).expect("a sweep has a member")
}

/// The bytes, in whole lines, that an access touches while the first `fixed` bands stay in one iteration.
fn bytes(model: &Model, site: &Site, node: NodeId, offsets: &[(i64, i64)], fixed: usize) -> f64 {
    touched(model, site, node, offsets, fixed).0
}

/// The same, and the number of separate runs that they are in.
fn touched(model: &Model, site: &Site, node: NodeId, offsets: &[(i64, i64)], fixed: usize) -> (f64, f64) {
    let access = site.body[node].access().expect("sweeps hold accesses");
    let array = &model.scop[access.array];
    let is_in_pack = site.is_packed[node.0] && site.packs.iter().all(|&(_, depth)| depth < fixed.max(1));
    let (mut elements, mut rows, mut run) = (1.0, 1.0, array.element_bytes as f64);
    let (mut stencil, slopes) = (1.0, &site.slopes[node.0]);
    let moving = || site.points().filter(|&depth| site.moves(node, depth));
    let visits: f64 = moving().map(|depth| site.extent(depth, fixed)).product();
    // From the inside out, so that whole rows join into one run.
    for (dim, &(low, high)) in offsets.iter().enumerate().rev() {
        let spread = (high - low) as f64 + 1.0;
        let (mut span, mut count) = (spread, spread);
        for depth in moving().filter(|&depth| !slopes[depth][dim].is_zero()) {
            let extent = site.extent(depth, fixed);
            span += rounded(slopes[depth][dim]).abs() * (extent - 1.0);
            count *= extent;
        }
        let stride = dim_bytes(array, access, dim, model.guesses).unsigned_abs() as f64;
        let is_table = array.dims.get(dim).is_some_and(|own| own.row_pointer_at.is_some());
        let (count, stride) =
            (count.min(span), if is_table { stride.min(row_distance(model, site, node)) } else { stride });
        (elements, stencil) = (elements * count, stencil * spread);
        // A guessed stride may be less than the rows are long, and a skewed row looks longer than it is.
        let joined = (run * count).min(visits * spread * array.element_bytes as f64).max(span * stride).max(run);
        if span * stride <= count * (run + CACHE_LINE) { run = joined } else { rows *= count }
    }
    if is_in_pack {
        return (elements.min(visits * stencil) * array.element_bytes as f64, 1.0);
    }
    // A run starts anywhere in a line.
    ((rows * (run + CACHE_LINE - array.element_bytes as f64).max(CACHE_LINE)).min(visits * stencil * CACHE_LINE), rows)
}

/// The bytes from one row of a table to the next, if they were allocated in turn; infinite for any other array.
fn row_distance(model: &Model, site: &Site, node: NodeId) -> f64 {
    let Some(array) = site.body[node].access().map(|access| &model.scop[access.array]).filter(|it| it.tables() > 0)
    else {
        return f64::INFINITY;
    };
    let along = |depth: usize| {
        site.slopes[node.0][depth].last().map_or(0.0, |&slope| rounded(slope).abs()) * site.extent(depth, 0)
    };
    let row = site.points().map(along).sum::<f64>() * array.element_bytes as f64;
    // A row that the loops do not walk along may be of any length.
    if row > 0.0 { row + ALLOCATION_BYTES } else { f64::INFINITY }
}

/// The cycles of writing packs that are too large for the first cache.
fn packing(model: &Model, site: &Site) -> f64 {
    let of_pack = |&(operand, depth): &(NodeId, usize)| {
        let needed = site.body.needed_by([operand]);
        let moves = |inner: usize| site.body.loads().any(|(id, _)| needed[id.0] && site.moves(id, inner));
        let bytes = site.points().filter(|&inner| moves(inner)).map(|inner| site.extent(inner, depth)).product::<f64>()
            * site.body[operand].bytes() as f64;
        let lines = bytes / CACHE_LINE * site.shape.count / site.instances(depth);
        if bytes > model.target.caches[0] as f64 { lines * model.prices().family.memory.packed_line } else { 0.0 }
    };
    site.packs.iter().map(of_pack).sum()
}

/// The neighbouring lines that one vector of records covers. Their misses overlap, and hide those of the other accesses.
fn lines_at_once(model: &Model, site: &Site) -> f64 {
    let Some((depth, lanes)) = site.vector() else { return 1.0 };
    let strides = site.body.accesses().map(|(node, _)| rounded(site.stride(model, node, depth)).abs());
    let widest = strides.filter(|&stride| stride <= CACHE_LINE).fold(0.0, f64::max);
    (widest * lanes as f64 / CACHE_LINE).max(1.0)
}

/// Whether the access walks along a few rows at a time.
fn is_streamed(model: &Model, site: &Site, node: NodeId) -> bool {
    if site.is_packed[node.0] {
        return true;
    }
    let memory = &model.prices().family.memory;
    let furthest = row_distance(model, site, node);
    let stride = |depth| rounded(site.stride(model, node, depth)).abs().min(furthest);
    let is_jump = |depth| stride(depth) > CACHE_LINE;
    let mut streams: f64 = site
        .points()
        .filter(|&depth| site.path[depth].is_strip() && is_jump(depth))
        .map(|depth| site.path[depth].step as f64)
        .product();
    // The rows of all arrays that a strip takes apart share the prefetchers.
    let is_parted = |&(id, access): &(NodeId, &Access)| {
        let jumps =
            |depth: usize| site.path[depth].is_strip() && rounded(site.stride(model, id, depth)).abs() > CACHE_LINE;
        let is_in_memory = !model.scop[access.array].dims.is_empty();
        is_in_memory && !site.is_packed[id.0] && site.points().any(jumps)
    };
    let parted = || site.body.accesses().filter(is_parted).map(|(_, access)| access.array).collect::<FxHashSet<_>>();
    if streams > 1.0 && streams * parted().len() as f64 > SHARED_STREAMS_FACTOR * memory.streams {
        return false;
    }
    // A loop that starts where the ones inside it end goes on with their run.
    let mut run = CACHE_LINE;
    for depth in site.points().filter(|&depth| site.moves(node, depth)).rev() {
        if stride(depth) > run {
            streams *= site.trips(depth);
            continue;
        }
        run = run.max(site.extent(depth, depth) * stride(depth));
        if run >= memory.shortest_stream * CACHE_LINE {
            break;
        }
    }
    streams <= memory.streams
}
