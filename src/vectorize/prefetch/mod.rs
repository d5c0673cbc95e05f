//! Has loops fetch memory ahead where the core would not by itself.
//!
//! Few iterations of a long body fit the core's window, so it meets their misses one after the other. A walk down a
//! column misses in every row, once for all the columns that share a line. A prefetch cannot fault or change a result.

mod strips;

use std::collections::BTreeMap;

use super::draft::Draft;
use super::role::Role;
use super::{Block, Kind, Memory, Pattern, Recipe, Step, ValueId, blocks, cost};
use crate::machine::CACHE_LINE;
use crate::math::{Affine, Var};
use crate::plain::{Lanes, Scalar};
use crate::scop::{Access, Array, ArrayId, Scop, Storage};
use crate::target::Target;
pub use strips::prefetch_rows;

/// A dimension with a longer stride, or with one that is not known, has rows and no records.
const LONGEST_RECORD_BYTES: i64 = 256;
/// The instructions of a body that needs help with its streams. Shuffling records hides the pattern of their loads
/// from the hardware's prefetcher as well.
const LONG_BODY: f64 = 200.0;
const LONG_BODY_OF_RECORDS: f64 = 48.0;
/// The fewest instructions for each prefetch, so that it costs little where the data are near anyway.
const INSTRUCTIONS_PER_STREAM_LINE: f64 = 4.0;
const INSTRUCTIONS_PER_COLUMN_LINE: f64 = 2.5;
/// The instructions that run while a line comes from memory.
const LEAD_INSTRUCTIONS: f64 = 1200.0;
const NEAREST_LEAD: i64 = 2;
const FURTHEST_LEAD: i64 = 12;
/// How far ahead a row is fetched where the loop from column to column lies outside the nest.
const NEXT_COLUMNS_BYTES: i64 = 2 * CACHE_LINE;

/// A loop around a block, and how far one iteration moves its counter.
type Around = (Var, i64);

/// Accesses that pass over the same rows of an array: by the constants of their outer subscripts, the first in each.
#[derive(Default)]
struct Walk {
    rows: BTreeMap<Vec<i64>, Access>,
}

struct Prefetcher<'a> {
    scop: &'a Scop,
    target: &'a Target,
}

pub fn add_prefetches(steps: &mut [Step], scop: &Scop, target: &Target) {
    Prefetcher { scop, target }.steps(steps, &mut Vec::new(), &mut Vec::new());
}

/// Fetches so many consecutive lines, from some bytes `ahead` of an access on. They may lie outside its array.
fn fetch(draft: &mut Draft, access: &Access, ahead: ValueId, lines: i64) {
    for line in 0..lines {
        let access = Access { field: access.field + line * CACHE_LINE, ..access.clone() };
        draft.make(Kind::Prefetch(access), &[ahead], Scalar::INDEX, Lanes::ONE);
    }
}

fn start_with(body: &mut Vec<Step>, fetches: Block) {
    match body.first_mut() {
        _ if fetches.recipes.is_empty() => {}
        Some(Step::Block(first)) => *first = Block::joined(&[&fetches, first]),
        _ => body.insert(0, Step::Block(fetches)),
    }
}

/// How many of an array's dimensions pick a row.
fn outer_dims(array: &Array) -> usize {
    let is_near = |stride: &Affine| stride.as_constant().is_some_and(|bytes| bytes.abs() <= LONGEST_RECORD_BYTES);
    array.dims.iter().rposition(|dim| !is_near(&dim.stride)).map_or(0, |last| last + 1)
}

fn is_straight(step: &Step) -> bool {
    match step {
        Step::Block(_) => true,
        Step::If { then, .. } => then.iter().all(is_straight),
        Step::Sweep(_) | Step::Parallel(_) => false,
    }
}

impl Prefetcher<'_> {
    /// `served` has the arrays whose next columns an earlier loop beside these has fetched.
    fn steps(&self, steps: &mut [Step], arounds: &mut Vec<Around>, served: &mut Vec<ArrayId>) {
        for step in steps {
            match step {
                Step::Block(_) => {}
                Step::If { then, .. } => self.steps(then, arounds, served),
                Step::Parallel(parallel) => {
                    arounds.push((parallel.counter, parallel.step));
                    self.steps(&mut parallel.body, arounds, &mut Vec::new());
                    arounds.pop();
                }
                Step::Sweep(sweep) => {
                    let earlier = served.clone();
                    let has_columns = !self.scop.trace.columns.is_empty();
                    for phase in sweep.phases.iter_mut().filter(|phase| !phase.is_left_to_llvm || has_columns) {
                        let Some(step) = phase.step.as_constant().filter(|_| phase.aligns.is_none()) else { continue };
                        arounds.push((sweep.counter, step));
                        match phase.body.iter().all(is_straight) {
                            true => {
                                let fetches = self.lines(&blocks(&phase.body), arounds, &earlier, served);
                                start_with(&mut phase.body, fetches);
                            }
                            false => self.steps(&mut phase.body, arounds, &mut Vec::new()),
                        }
                        arounds.pop();
                    }
                }
            }
        }
    }

    /// What each iteration of an innermost loop fetches.
    fn lines(&self, body: &[&Block], arounds: &[Around], earlier: &[ArrayId], served: &mut Vec<ArrayId>) -> Block {
        let works = body.iter().flat_map(|block| block.ids().map(|id| cost::recipe_work(block, id, self.target)));
        let instructions: f64 = works.map(|work| work.instructions).sum();
        let mut recipes = body.iter().flat_map(|block| &block.recipes);
        // Beside a prefetch, LLVM leaves in the loop a masked load that it would have moved out.
        let counter = arounds[arounds.len() - 1].0;
        let stays = |memory: &Memory| !memory.access.subscripts.iter().any(|it| it.mentions(counter));
        if recipes.clone().any(|it| !it.is_store() && it.mask.is_some() && it.memory().is_some_and(stays)) {
            return Block::default();
        }
        let has_records = recipes.any(|recipe| matches!(recipe.role, Some(Role::InterleaveGroup | Role::Transpose)));
        let is_long = instructions >= if has_records { LONG_BODY_OF_RECORDS } else { LONG_BODY };
        let lead = ((LEAD_INSTRUCTIONS / instructions) as i64).clamp(NEAREST_LEAD, FURTHEST_LEAD);
        let (mut draft, mut price, mut columns, innermost) = (Draft::default(), 0.0, Vec::new(), arounds.len() - 1);
        for Walk { rows } in self.walks(body, arounds[innermost].0) {
            let Some(first) = rows.values().next() else { continue };
            let array = &self.scop[first.array];
            let outer = outer_dims(array);
            let along = |&(counter, step): &Around| -> i64 {
                let dims = array.dims.iter().zip(&first.subscripts).skip(outer);
                dims.map(|(dim, subscript)| dim.stride.constant * subscript.coefficient(counter) * step).sum()
            };
            let crosses = |around: &&Around| first.subscripts[..outer].iter().any(|it| it.mentions(around.0));
            // Of a stencil's rows, all but the last that a loop comes to have been read before.
            let fresh = arounds.iter().filter(crosses).map(|around| around.1 as usize).max().unwrap_or(1);
            let is_column = crosses(&&arounds[innermost]);
            let advance = arounds.iter().rev().map(along).find(|&bytes| bytes != 0);
            let (distance, count) = match (advance, is_column) {
                (_, true) if earlier.contains(&first.array) => continue,
                (Some(bytes), false) if is_long => (bytes * lead, bytes),
                (Some(bytes), true) if is_long && has_records && bytes.abs() >= CACHE_LINE => (bytes, bytes),
                (None, true) if self.scop.trace.columns.contains(&first.array) => (NEXT_COLUMNS_BYTES, 1),
                _ => continue,
            };
            let count = count.unsigned_abs().div_ceil(CACHE_LINE as u64).min(instructions as u64) as i64;
            for row in rows.values().rev().take(fresh) {
                let ahead = draft.number(distance);
                fetch(&mut draft, row, ahead, count);
                price +=
                    count as f64 * if is_column { INSTRUCTIONS_PER_COLUMN_LINE } else { INSTRUCTIONS_PER_STREAM_LINE };
            }
            columns.extend(is_column.then_some(first.array));
        }
        if price > instructions {
            return Block::default();
        }
        served.extend(columns);
        draft.finish()
    }

    /// The accesses to the program's flat arrays that a loop moves and that no condition on data skips.
    fn walks(&self, body: &[&Block], counter: Var) -> Vec<Walk> {
        let mut walks: BTreeMap<_, Walk> = BTreeMap::new();
        for block in body {
            let is_data = block.depends_on_data();
            let is_fetched =
                |array| block.recipes.iter().any(|it| matches!(&it.kind, Kind::Prefetch(line) if line.array == array));
            let is_sure = |recipe: &&Recipe| {
                recipe.offset().is_none() && recipe.mask.into_iter().chain(recipe.when).all(|own| !is_data[own.0])
            };
            for (recipe, memory) in block.recipes.iter().filter(is_sure).filter_map(|it| Some((it, it.memory()?))) {
                let (array, subscripts) = (&self.scop[memory.access.array], &memory.access.subscripts);
                let is_flat = matches!(array.storage, Storage::Memory(_)) && array.tables() == 0;
                let is_linear = subscripts.iter().all(|subscript| subscript.slope(counter).is_some());
                let moves = subscripts.iter().any(|subscript| subscript.mentions(counter));
                if !is_flat || !is_linear || !moves || is_fetched(memory.access.array) {
                    continue;
                }
                // An outer subscript that no loop moves picks a part of the array, such as one field of many.
                let outer = outer_dims(array);
                let moving = |(dim, subscript): (usize, &Affine)| match dim < outer && subscript.is_invariant() {
                    true => subscript.clone(),
                    false => subscript - subscript.constant,
                };
                let key: Vec<_> = subscripts.iter().enumerate().map(moving).collect();
                let walk = walks.entry((memory.access.array, key)).or_default();
                let is_gather = matches!(memory.pattern, Pattern::Strided(_));
                for access in (0..if is_gather { recipe.lanes.count } else { 1 }).map(|lane| memory.lane(lane)) {
                    let row = access.subscripts[..outer].iter().map(|subscript| subscript.constant).collect();
                    walk.rows.entry(row).or_insert(access);
                }
            }
        }
        walks.into_values().collect()
    }
}
