//! Transformations from plan to plan.

use super::draft::Draft;
use super::lower::Range;
use super::warrant::Certain;
use super::{
    Block, Kind, Pattern, Phase, Recipe, Slot, Step, ValueId, blocks, branch, exceptions, folding, group, narrow, place,
};
use crate::math::{Affine, Var};
use crate::scop::Scop;
use crate::target::{CACHE_LINE, Target};

/// A block as the target will run it, unless that takes a fixed width.
pub fn refine(block: &Block, scop: &Scop, target: &Target) -> Option<Block> {
    let block = narrow::narrow(&without_dead_recipes(block), target);
    let block = branch::skip_idle_work(&without_dead_recipes(&block), target);
    let block = group::legalize(&block, scop, target)?;
    let block = exceptions::silence_idle_lanes(&without_dead_recipes(&block), target);
    Some(place::gather_branches(&without_dead_recipes(&block)))
}

/// The innermost loop around a block.
pub struct Around {
    pub counter: Var,
    pub written: Vec<Slot>,
    /// LLVM may vectorize it, and cannot unroll it so far that its counter becomes a constant.
    pub is_open: bool,
}

/// Keeps LLVM's later passes from changing what the finished steps compute or raise.
pub fn protect_steps(steps: &mut [Step], around: Option<&Around>, target: &Target) {
    /// LLVM unrolls no loop of this many iterations in full, and none by a bound that is above the second number.
    const LONG_LOOP: i64 = 512;
    const LOOSE_BOUND: i64 = 8;
    let inside = |counter, body: &[Step], is_open| {
        let recipes = blocks(body).into_iter().flat_map(|block| &block.recipes);
        let slots = recipes.filter_map(|recipe| if let Kind::Write(slot) = &recipe.kind { Some(slot) } else { None });
        Around { counter, written: slots.cloned().collect(), is_open }
    };
    for step in steps {
        match step {
            Step::Block(block) if block.recipes.iter().any(Recipe::may_raise) => {
                let pinned = around.map(|around| exceptions::pin_invariants(block, around, target));
                *block = folding::hide_constants(pinned.as_ref().unwrap_or(block), around, target);
            }
            Step::Block(_) => {}
            Step::If { then, .. } => protect_steps(then, around, target),
            Step::Parallel(each) => {
                let around = inside(each.counter, &each.body, false);
                protect_steps(&mut each.body, Some(&around), target);
            }
            Step::Sweep(sweep) => {
                let range = Range { counter: sweep.counter, lower: sweep.lower.clone(), upper: sweep.upper.clone() };
                let is_long = range.length().is_none_or(|length| length >= LONG_LOOP)
                    && range.greatest_length().is_none_or(|length| length > LOOSE_BOUND)
                    && range.upper.parts().iter().filter_map(|end| end.as_constant()).all(|end| end >= LONG_LOOP);
                for phase in &mut sweep.phases {
                    let around = inside(sweep.counter, &phase.body, is_long && phase.is_left_to_llvm);
                    protect_steps(&mut phase.body, Some(&around), target);
                }
            }
        }
    }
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

/// The recipes that `roots` need, each marked.
pub fn needed_by(block: &Block, is_root: impl Fn(&Recipe) -> bool) -> Vec<bool> {
    let mut is_needed: Vec<_> = block.recipes.iter().map(is_root).collect();
    for id in block.ids().rev() {
        if is_needed[id.0] {
            block[id].inputs().for_each(|input| is_needed[input.0] = true);
        }
    }
    is_needed
}

pub fn without_dead_recipes(block: &Block) -> Block {
    let is_needed = needed_by(block, Recipe::has_effect);
    block.reordered(block.ids().filter(|id| is_needed[id.0]))
}

/// Makes a vector that lies between two others of the same row by a shuffle, and not by another load.
///
/// A register as wide as a cache line straddles two unless it is aligned, and such loads are what a stencil waits for.
pub fn share_loads(block: &Block, target: &Target) -> Block {
    let stored: Vec<_> = block.recipes.iter().filter(|recipe| recipe.is_store()).filter_map(Recipe::memory).collect();
    let is_shareable = |recipe: &Recipe| {
        let Kind::Load(memory) = &recipe.kind else { return false };
        let is_line =
            recipe.element_bytes() >= 4 && recipe.element_bytes() * i64::from(recipe.lanes.count) == CACHE_LINE;
        let is_plain =
            memory.pattern == Pattern::Consecutive && Certain::of(recipe).is_some() && !recipe.lanes.scalable;
        is_line
            && is_plain
            && target.vector_bytes == CACHE_LINE
            && stored.iter().all(|store| store.access.array != memory.access.array)
    };
    let loads: Vec<_> = block.recipes.iter().filter(|recipe| is_shareable(recipe)).collect();
    let mut draft = Draft::new(target.model.function().context());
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
        draft.as_part_of("shared load", |draft| draft.pick(&[first, second], (0..width).map(|lane| pick(lane) as u32)))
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

    let context = target.model.function().context();
    let (mut before, mut body) = (Draft::new(context), Draft::new(context));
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
