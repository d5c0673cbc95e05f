//! Transformations from plan to plan.

use super::draft::Draft;
use super::role::Role;
use super::warrant::Certain;
use super::{
    Block, Kind, Pattern, Phase, Recipe, Slot, Step, ValueId, branch, cost, exceptions, group, narrow, place, prefetch,
    sums,
};
use crate::machine::CACHE_LINE;
use crate::math::{Affine, Var};
use crate::scop::Scop;
use crate::target::Target;

/// The recipes of a block in which LLVM no longer finds a good order by itself.
const LARGE_BLOCK: usize = 200;

/// A block as the target will run it, unless that takes a fixed width.
pub fn refine(block: &Block, scop: &Scop, target: &Target) -> Option<Block> {
    let as_it_is = refine_in_order(block, scop, target)?;
    let by_rows = sums::along_rows(block, scop, target).and_then(|block| refine_in_order(&block, scop, target));
    let cheaper = by_rows.filter(|it| cost::cycles(it, target) < cost::cycles(&as_it_is, target)).unwrap_or(as_it_is);
    Some(prefetch::prefetch_rows(block, cheaper, scop))
}

fn refine_in_order(block: &Block, scop: &Scop, target: &Target) -> Option<Block> {
    let block = narrow::narrow(block.clone().without_dead_recipes(), target);
    let block = branch::skip_idle_work(&block, target);
    let block = group::legalize(&block, scop, target)?;
    let block = exceptions::silence_idle_lanes(&block.without_dead_recipes(), target);
    Some(place::gather_branches(with_fewer_spills(block.without_dead_recipes(), target)))
}

/// A large statement computes all its values before it stores the first.
fn with_fewer_spills(block: Block, target: &Target) -> Block {
    let pressure = |block: &Block| i64::from(cost::pressure(block, &vec![true; block.recipes.len()], target));
    if block.recipes.len() < LARGE_BLOCK || pressure(&block) <= target.vector_registers {
        return block;
    }
    [block.clone(), place::on_demand(&block)].into_iter().min_by_key(pressure).unwrap_or(block)
}

/// Refines the blocks, all of fixed width, that lie in no further loop.
pub fn refine_steps(steps: &mut [Step], scop: &Scop, target: &Target) {
    for step in steps {
        match step {
            Step::Block(block) => *block = refine(block, scop, target).expect("fixed vectors can go lane by lane"),
            Step::If { then, .. } => refine_steps(then, scop, target),
            Step::Sweep(_) | Step::Parallel(_) => {}
        }
    }
}

/// Makes a vector that lies between two others of the same row by a shuffle, and not by another load.
///
/// A register as wide as a cache line straddles two unless it is aligned, and such loads are what a stencil waits for.
/// A strided load takes several shuffles anyway.
pub fn share_loads(block: &Block, target: &Target) -> Block {
    let stored: Vec<_> = block.recipes.iter().filter(|recipe| recipe.is_store()).filter_map(Recipe::memory).collect();
    let is_shareable = |recipe: &Recipe| {
        let Kind::Load(memory) = &recipe.kind else { return false };
        let is_line =
            recipe.element_bytes() >= 4 && recipe.element_bytes() * i64::from(recipe.lanes.count) == CACHE_LINE;
        let is_dear = match memory.pattern {
            Pattern::Consecutive => is_line && target.vector_bytes == CACHE_LINE,
            Pattern::Strided(_) => true,
            Pattern::Reversed | Pattern::Rows => false,
        };
        is_dear
            && Certain::of(recipe).is_some()
            && !recipe.lanes.scalable
            && stored.iter().all(|store| store.access.array != memory.access.array)
    };
    let loads: Vec<_> = block.recipes.iter().filter(|recipe| is_shareable(recipe)).collect();
    let mut draft = Draft::default();
    let mut loaded: Vec<(&Recipe, ValueId)> = Vec::new();
    draft.rewrite(block, |draft, id, recipe| {
        if !is_shareable(&recipe) {
            return draft.push(recipe);
        }
        let width = i64::from(recipe.lanes.count);
        let mut row: Vec<_> = loads.iter().filter_map(|&other| Some((recipe.lanes_to(other)?, other))).collect();
        row.sort_by_key(|&(position, _)| position);
        // From the row's first load on, each one that is kept is the furthest that leaves no gap.
        let mut pair = [(0, &block[id]); 2];
        let mut kept = row[0];
        while kept.0 < 0 {
            let within_reach = row.iter().rfind(|other| other.0 > kept.0 && other.0 <= kept.0 + width);
            let next = *within_reach.or(row.iter().find(|other| other.0 > kept.0)).unwrap_or(&pair[0]);
            if next.0 > 0 {
                pair = [kept, next];
            }
            kept = next;
        }
        let [first, second] = pair.map(|(_, load)| match loaded.iter().find(|(known, _)| std::ptr::eq(*known, load)) {
            Some(&(_, value)) => value,
            None => {
                loaded.push((load, draft.load_ahead(Certain::of(load).expect("only such loads are shared"))));
                loaded[loaded.len() - 1].1
            }
        });
        let pick = |lane: i64| if lane - pair[0].0 < width { lane - pair[0].0 } else { width + lane - pair[1].0 };
        draft.as_part_of(Role::SharedLoad, |draft| {
            draft.pick(&[first, second], (0..width).map(|lane| pick(lane) as u32))
        })
    });
    draft.finish()
}

/// Keeps a stored value in a register where the next iteration would load it again, which would put the latency of
/// memory into a recurrence.
pub fn carry_stores(phase: &mut Phase, counter: Var, scop: &Scop, target: &Target) {
    let [Step::Block(block)] = &phase.body[..] else { return };
    let stores: Vec<_> = block.ids().filter(|&id| block[id].is_store()).collect();
    let overlapping =
        |id: ValueId| stores.iter().filter(move |&&store| store != id && block[store].may_overlap(&block[id]));
    let next = Affine::from(counter) + &phase.step;
    let source = |load: ValueId| {
        let mut later = block[load].clone();
        let Kind::Load(memory) = &mut later.kind else { return None };
        memory.access.subscripts.iter_mut().for_each(|subscript| *subscript = subscript.substitute(counter, &next));
        let store = *stores.iter().rfind(|&&store| block[store].covers(&later))?;
        let is_intact = overlapping(load).all(|&other| other > load) && overlapping(store).all(|&other| other < store);
        Certain::of(&block[store]).filter(|_| is_intact).map(|_| store)
    };
    let loads = block.ids().filter(|&id| matches!(block[id].kind, Kind::Load(_)) && !stores.is_empty());
    let mut pairs: Vec<_> = loads.filter_map(|load| Some((load, Certain::of(&block[load])?, source(load)?))).collect();
    pairs.truncate(target.vector_registers as usize / 2);
    if pairs.is_empty() {
        return;
    }

    let (mut before, mut body) = (Draft::default(), Draft::default());
    before.rewrite(&phase.before, |draft, _, recipe| draft.push(recipe));
    for &(_, load, store) in &pairs {
        let first = before.load_ahead(load);
        before.write(Slot::Carried(store.0), first);
    }
    let mut stored = Vec::new();
    body.rewrite(block, |draft, id, recipe| {
        if pairs.iter().any(|&(.., store)| store == id) {
            stored.push((Slot::Carried(id.0), recipe.operands[0]));
        }
        match pairs.iter().find(|&&(load, ..)| load == id) {
            Some(&(.., store)) => draft.read(Slot::Carried(store.0), recipe.ty, recipe.lanes),
            None => draft.push(recipe),
        }
    });
    for (slot, value) in stored {
        body.write(slot, value);
    }
    phase.before = refine(&before.finish(), scop, target).expect("fixed vectors can go lane by lane");
    phase.body = vec![Step::Block(body.finish())];
}
