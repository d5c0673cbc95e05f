//! Prefetches for strips whose lanes each read a short row.
//!
//! Such a strip goes through a few pages column by column, which no hardware prefetcher follows. The next strip's rows come
//! right after its own, so they are fetched in the order in which they lie, at the pace at which this one reads.

use super::fetch;
use crate::machine::CACHE_LINE;
use crate::math::Affine;
use crate::scop::{Binary, Comparison, Scop, Storage};
use crate::vectorize::draft::Draft;
use crate::vectorize::{Block, Kind, Memory, Pattern, Recipe};

/// From here on a row is a stream of its own to the hardware.
const PAGE_BYTES: i64 = 4096;
/// A block that takes less of each row would fetch each line many times.
const FEWEST_BYTES: i64 = CACHE_LINE / 2;

/// The `refined` block with prefetches for what its `source` loads across rows.
pub fn prefetch_rows(source: &Block, refined: Block, scop: &Scop) -> Block {
    let mut loads: Vec<_> = source.recipes.iter().filter_map(|load| across_rows(source, load, scop)).collect();
    loads.sort_by_key(|(_, memory, _)| memory.access.array);
    let mut draft = None;
    for group in loads.chunk_by(|a, b| a.1.access.array == b.1.access.array) {
        let (first, memory, dim) = group[0];
        let mut starts: Vec<_> = group.iter().map(|(_, own, _)| &own.access.subscripts[..=dim]).collect();
        starts.sort();
        starts.dedup();
        let (rows, bytes) =
            (starts.len() as i64 * i64::from(first.lanes.count), group.len() as i64 * first.element_bytes());
        let (dims, subscripts) = (&scop[memory.access.array].dims, &memory.access.subscripts);
        if bytes < FEWEST_BYTES * starts.len() as i64 || subscripts[dim + 1..].iter().all(Affine::is_invariant) {
            continue;
        }
        let draft = draft.get_or_insert_with(|| {
            let mut draft = Draft::default();
            draft.rewrite(&refined, |draft, _, recipe| draft.push(recipe));
            draft.role = None;
            draft
        });
        let stride = draft.affine(dims[dim].stride.clone());
        let mut ahead = draft.affine(&dims[dim].stride * rows);
        for (own, subscript) in dims.iter().zip(subscripts).skip(dim + 1) {
            let [pace, column] = [&own.stride * (rows - 1), subscript.clone()].map(|it| draft.affine(it));
            let passed = draft.binary(Binary::Mul, pace, column);
            ahead = draft.binary(Binary::Add, ahead, passed);
        }
        let [page, nowhere] = [PAGE_BYTES, 0].map(|number| draft.number(number));
        let is_short = draft.compare(Comparison::Ult, stride, page);
        let ahead = draft.select(is_short, ahead, nowhere);
        fetch(draft, &memory.access, ahead, bytes * i64::from(first.lanes.count) / CACHE_LINE);
    }
    draft.map_or(refined, Draft::finish)
}

/// For a load whose lanes take successive rows of an array that the block only reads: the dimension of those rows.
fn across_rows<'b>(block: &Block, load: &'b Recipe, scop: &Scop) -> Option<(&'b Recipe, &'b Memory, usize)> {
    let Kind::Load(memory @ Memory { pattern: Pattern::Strided(_), slopes, access }) = &load.kind else { return None };
    let array = &scop[access.array];
    let dim = slopes.iter().position(|&slope| slope != 0).filter(|&dim| slopes[dim] == 1)?;
    let is_flat = matches!(array.storage, Storage::Memory(_)) && array.tables() == 0;
    let is_plain =
        load.inputs().next().is_none() && !load.lanes.scalable && slopes[dim + 1..].iter().all(|&it| it == 0);
    let is_short =
        array.dims.get(dim)?.stride.as_constant().is_none_or(|bytes| (CACHE_LINE..PAGE_BYTES).contains(&bytes));
    let mut stores = block.recipes.iter().filter(|it| it.is_store()).filter_map(Recipe::memory);
    (is_flat && is_plain && is_short && stores.all(|it| it.access.array != access.array)).then_some((load, memory, dim))
}
