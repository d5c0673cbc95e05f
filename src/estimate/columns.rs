//! What it takes to bring in the columns that a loop around the region hands to it, one after the other.

use std::collections::BTreeSet;

use crate::math::{Affine, Var};
use crate::schedule::Guesses;
use crate::scop::{ArrayId, Scop, Statement};
use crate::target::Target;

/// The grid is taken to be as large in each dimension as its columns are long.
pub fn cycles(scop: &Scop, prefetched: &BTreeSet<ArrayId>, sizes: &Guesses, target: &Target) -> f64 {
    let (memory, columns) = (&target.prices.family.memory, &scop.trace.columns);
    let each: Vec<_> = columns.iter().map(|&array| (array, extent(scop, array, sizes))).collect();
    let grid: f64 = each.iter().map(|(_, (rows, bytes))| rows.powi(scop.trace.grid_rank as i32) * bytes).sum();
    let Some(cache) = (0..3).rfind(|&cache| grid > target.caches[cache] as f64 * memory.usable_share[cache]) else {
        return 0.0;
    };
    let of_array = |(array, (rows, bytes)): (ArrayId, (f64, f64))| {
        let written = if scop.is_written(array) { memory.written_factor } else { 1.0 };
        let waiting = if prefetched.contains(&array) { 1.0 } else { memory.unprefetched_factor[cache] };
        rows * bytes / memory.bytes_per_cycle[cache] * written * waiting
    };
    each.into_iter().map(of_array).sum()
}

/// The rows of an array's column, and the bytes of each.
fn extent(scop: &Scop, array: ArrayId, sizes: &Guesses) -> (f64, f64) {
    let (mut rows, mut fields) = (0, BTreeSet::new());
    for Statement { loops, domain, body, .. } in &scop.statements {
        for (_, access) in body.accesses().filter(|(_, access)| access.array == array) {
            fields.insert(&access.subscripts[1..]);
            let Some(var) = loops.first().map(|&counter| Var::Iter(counter)) else { continue };
            let values = |bounds: Vec<Affine>| bounds.into_iter().map(|it| it.evaluate(&|var| sizes.value(var)));
            let ends = values(domain.lower_bounds(var)).max().zip(values(domain.upper_bounds(var)).min());
            rows = rows.max(ends.map_or(0, |(first, last)| last.saturating_sub(first)));
        }
    }
    (rows as f64, fields.len() as f64 * scop[array].element_bytes as f64)
}
