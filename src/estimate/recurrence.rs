//! The chains that a block hands from one iteration of a loop to the next, through registers and through memory.

use super::time::{LEVELS, Time};
use crate::machine::Latencies;
use crate::math::{Affine, Var};
use crate::scop::ArrayId;
use crate::vectorize::{Block, Kind, Memory, Pattern, Recipe, Slot};

/// A store from further back than this has retired, or leaves each iteration a small share of its chain.
const FURTHEST: i64 = 3;
/// Enough for chains that reach that far back to settle.
const ROUNDS: usize = 2 * FURTHEST as usize + 2;
/// Bounds the pairs of a store and a load that are compared.
const MOST_PAIRS: usize = 1 << 14;

/// A loop around a block.
pub struct Around<'p> {
    pub counter: Var,
    pub step: i64,
    /// The counters further in that run over one of its tiles or strips, and so move with it.
    pub followers: Vec<Var>,
    /// The slots that each iteration starts afresh, and the arrays that it reads.
    pub resets: Vec<&'p Slot>,
    pub loaded: Vec<ArrayId>,
}

impl Around<'_> {
    pub fn moves(&self, expression: &Affine) -> bool {
        expression.any_var(&|var| var == self.counter || self.followers.contains(&var))
    }

    /// How far one iteration moves a subscript.
    fn shift(&self, subscript: &Affine) -> Option<i64> {
        let mut moving = self.followers.iter().chain([&self.counter]);
        moving.try_fold(0i64, |sum, &var| sum.checked_add(subscript.slope(var)?.checked_mul(self.step)?))
    }
}

/// A store and a load, each with its place in the block.
type Pair<'b> = ((usize, &'b Recipe), (usize, &'b Recipe));

/// The recipe `to` waits for `from` of so many iterations before, and `delay` cycles more.
#[derive(Clone, Copy)]
struct Edge {
    from: usize,
    to: usize,
    distance: usize,
    delay: f64,
}

/// The slots that a block writes with values that owe nothing to what they held.
pub fn resets(block: &Block) -> impl Iterator<Item = &Slot> {
    let written =
        block.recipes.iter().filter_map(|it| if let Kind::Write(slot) = &it.kind { Some(slot) } else { None });
    written.filter(|&slot| !block.recipes.iter().any(|it| matches!(&it.kind, Kind::Read(read) if read == slot)))
}

/// The latency and the chains of a block whose recipes have these latencies. `arounds` is outermost first.
///
/// With `forwards`, LLVM hands a stored value to the next iteration of the innermost loop in a register.
pub fn chains(block: &Block, latencies: &[f64], arounds: &[Around], family: &Latencies, forwards: bool) -> Time {
    let accesses = |is_store| {
        let all = block.recipes.iter().enumerate();
        all.filter(move |(_, recipe)| recipe.memory().is_some() && recipe.is_store() == is_store)
    };
    let pairs = accesses(true).flat_map(|store| accesses(false).map(move |load| (store, load)));
    let pairs: Vec<_> = pairs.filter(|&((_, store), (_, load))| are_parallel(store, load)).take(MOST_PAIRS).collect();

    let mut time =
        Time { latency: ready_times(block, latencies, &[], 1).into_iter().fold(0.0, f64::max), ..Time::default() };
    let mut running = slot_edges(block);
    let mut still = pairs.clone();
    for (level, around) in arounds.iter().rev().take(LEVELS).enumerate() {
        let through_memory = |pairs: &[Pair]| -> Vec<Edge> {
            let edges = pairs.iter().filter_map(|&((from, store), (to, load))| {
                let (distance, is_whole) = meeting(store, load, around, from < to)?;
                let delay = if is_whole { family.forwarding } else { family.failed_forwarding };
                Some(Edge {
                    from,
                    to,
                    distance,
                    delay: if forwards && level == 0 && distance <= 1 { 0.0 } else { delay },
                })
            });
            edges.collect()
        };
        let is_reset = |slot: &Slot| around.resets.contains(&slot);
        running.retain(|edge| !matches!(&block.recipes[edge.to].kind, Kind::Read(slot) if is_reset(slot)));
        still.retain(|((_, store), _)| {
            store.memory().is_some_and(|it| !it.access.subscripts.iter().any(|it| around.moves(it)))
        });
        time.running[level] = pace(block, latencies, [&running[..], &through_memory(&still)].concat());
        if still.len() < pairs.len() {
            let in_registers = if level == 0 { &running[..] } else { &[] };
            time.carried[level] = pace(block, latencies, [in_registers, &through_memory(&pairs)].concat());
        }
    }
    Time { blocked: blocked(block, arounds, family.overhang + time.latency), ..time }
}

/// For each loop, how long its iterations wait behind masked stores, where each such wait takes so many cycles.
fn blocked(block: &Block, arounds: &[Around], wait: f64) -> [f64; LEVELS] {
    let (mut cycles, all) = ([0.0; LEVELS], || block.recipes.iter().enumerate());
    if all().all(|(_, recipe)| recipe.kind != Kind::LanesBelow) {
        return cycles;
    }
    let reads = |load: &Recipe, store: &Recipe| {
        !load.is_store() && load.memory().map(|it| it.access.array) == store.memory().map(|it| it.access.array)
    };
    for (level, around) in arounds.iter().rev().take(LEVELS).enumerate() {
        let stores: Vec<_> = all().filter(|(_, it)| it.is_store() && overhangs_next_row(it, around)).collect();
        if stores.is_empty() {
            continue;
        }
        // Jammed rows wait for each other whenever the block runs.
        let next_load = |&(at, store): &(usize, &Recipe)| all().position(|(to, load)| to > at && reads(load, store));
        let mut inside: Vec<_> = stores.iter().filter_map(next_load).collect();
        inside.dedup();
        cycles[0] += inside.len() as f64 * wait;
        // A scalar of the same row is read again after each store.
        let rereads = all().any(|(_, load)| !load.is_vector() && stores.iter().any(|(_, store)| reads(load, store)));
        cycles[level] += if rereads { 2.0 * wait } else { wait };
        break;
    }
    cycles
}

/// A load waits for a masked store even where it meets only lanes that are switched off. Those at the end of a row cover
/// the start of the next.
fn overhangs_next_row(store: &Recipe, around: &Around) -> bool {
    let Some(Memory { access, pattern: Pattern::Consecutive, .. }) = store.memory() else { return false };
    let row = access.subscripts.iter().nth_back(1);
    store.is_vector()
        && store.mask.is_some()
        && around.loaded.contains(&access.array)
        && row.and_then(|row| around.shift(row)).is_some_and(|rows| rows > 0)
}

fn slot_edges(block: &Block) -> Vec<Edge> {
    let all = || block.recipes.iter().enumerate();
    let edge = |(to, read): (usize, &Recipe)| {
        let Kind::Read(slot) = &read.kind else { return None };
        let (from, _) = all().rfind(|(_, write)| matches!(&write.kind, Kind::Write(own) if own == slot))?;
        Some(Edge { from, to, distance: usize::from(from > to), delay: 0.0 })
    };
    all().filter_map(edge).collect()
}

/// Whether two accesses stay a constant number of elements apart.
fn are_parallel(store: &Recipe, load: &Recipe) -> bool {
    let (Some(stored), Some(loaded)) = (store.memory(), load.memory()) else { return false };
    let (stored, loaded) = (&stored.access, &loaded.access);
    (stored.array, stored.field) == (loaded.array, loaded.field)
        && stored.data_offset.or(loaded.data_offset).is_none()
        && stored.subscripts.iter().zip(&loaded.subscripts).all(|(stored, loaded)| stored.terms() == loaded.terms())
}

/// How many iterations after a store a load first reads it, and whether the core can hand the value over.
fn meeting(store: &Recipe, load: &Recipe, around: &Around, comes_later: bool) -> Option<(usize, bool)> {
    let (stored, loaded) = (store.memory()?, load.memory()?);
    let span = |recipe: &Recipe, slope: i64, start: i64| {
        let end = start.saturating_add(slope.saturating_mul(i64::from(recipe.lanes.count) - 1));
        (start.min(end), start.max(end))
    };
    let at_distance = |distance: i64| {
        let mut is_inside = true;
        for (dim, (own, other)) in stored.access.subscripts.iter().zip(&loaded.access.subscripts).enumerate() {
            let start = other.constant.saturating_add(around.shift(other)?.saturating_mul(distance));
            let (written, read) =
                (span(store, stored.slopes[dim], own.constant), span(load, loaded.slopes[dim], start));
            (read.0 <= written.1 && written.0 <= read.1).then_some(())?;
            is_inside &= written.0 <= read.0 && read.1 <= written.1;
        }
        let is_plain = store.mask.is_none() && stored.pattern == Pattern::Consecutive;
        Some((distance as usize, is_inside && is_plain))
    };
    (i64::from(!comes_later)..=FURTHEST).find_map(at_distance)
}

/// The cycles between iterations on a machine with unlimited units.
fn pace(block: &Block, latencies: &[f64], mut edges: Vec<Edge>) -> f64 {
    if edges.iter().all(|edge| edge.distance == 0) {
        return 0.0;
    }
    edges.sort_by_key(|edge| edge.to);
    let (ready, count) = (ready_times(block, latencies, &edges, ROUNDS), block.recipes.len());
    let back = FURTHEST as usize;
    let gained = |edge: &Edge| ready[(ROUNDS - 1) * count + edge.from] - ready[(ROUNDS - 1 - back) * count + edge.from];
    edges.iter().map(gained).fold(0.0, f64::max) / back as f64
}

/// For each round and recipe, when its result is there. The edges are sorted by their ends.
fn ready_times(block: &Block, latencies: &[f64], edges: &[Edge], rounds: usize) -> Vec<f64> {
    let (count, mut ready) = (block.recipes.len(), Vec::new());
    for round in 0..rounds {
        let mut edges = edges.iter().peekable();
        for (at, recipe) in block.recipes.iter().enumerate() {
            // A branch is predicted, so nothing waits for its condition.
            let inputs = recipe.operands.iter().chain(&recipe.mask).map(|input| ready[round * count + input.0]);
            let mut time = inputs.fold(0.0, f64::max) + latencies[at];
            while let Some(edge) = edges.next_if(|edge| edge.to == at) {
                if let Some(earlier) = round.checked_sub(edge.distance) {
                    time = time.max(ready[earlier * count + edge.from] + edge.delay);
                }
            }
            ready.push(time);
        }
    }
    ready
}
