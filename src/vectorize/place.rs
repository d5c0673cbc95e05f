//! Orders the recipes of a block so that each branch is tested as seldom as their dependences allow.

use rustc_hash::FxHashMap;

use super::{Block, Kind, Recipe, Slot, ValueId};
use crate::scop::ArrayId;

/// Moves the work that only one branch needs into it, and the recipes of each branch together.
pub fn gather_branches(block: Block) -> Block {
    if block.recipes.iter().all(|recipe| recipe.when.is_none()) {
        return block;
    }
    let block = sink(&block);
    let mut followers = vec![Vec::new(); block.recipes.len()];
    for (id, earlier) in block.ids().zip(prerequisites(&block)) {
        earlier.into_iter().for_each(|earlier| followers[earlier.0].push(id));
    }
    let paths: Vec<_> = block.recipes.iter().map(|recipe| block.branches_to(recipe.when)).collect();
    let mut order: Vec<_> = block.ids().collect();
    if !block.recipes.iter().any(Recipe::is_vector) {
        // What only takes results out of branches would part those of jammed lanes. Vectors need their registers back sooner.
        let mut leads_to_branch = vec![false; order.len()];
        for id in block.ids().rev() {
            leads_to_branch[id.0] = block[id].when.is_some() || followers[id.0].iter().any(|it| leads_to_branch[it.0]);
        }
        order.sort_by_key(|id| !leads_to_branch[id.0]);
    }
    gather(&mut order, 0, &paths, &followers);
    block.reordered(order)
}

/// The same block, of which some recipes have been given inputs that come later, with each after its inputs again.
pub fn inputs_first(block: &Block) -> Block {
    after_prerequisites(block, block.ids())
}

/// The effects in their order, and all else just before it is first needed, which frees registers soonest.
pub fn on_demand(block: &Block) -> Block {
    after_prerequisites(block, block.ids().filter(|&id| block[id].has_effect()))
}

fn after_prerequisites(block: &Block, roots: impl DoubleEndedIterator<Item = ValueId>) -> Block {
    let prerequisites = prerequisites(block);
    let (mut order, mut is_seen) = (Vec::new(), vec![false; block.recipes.len()]);
    let mut pending: Vec<_> = roots.rev().map(|id| (id, false)).collect();
    while let Some((id, is_ready)) = pending.pop() {
        if is_ready {
            order.push(id);
        } else if !std::mem::replace(&mut is_seen[id.0], true) {
            pending.push((id, true));
            pending.extend(prerequisites[id.0].iter().rev().map(|&earlier| (earlier, false)));
        }
    }
    block.reordered(order)
}

/// What each recipe has to follow: its inputs, and earlier uses of its array, its slot or `errno` if either one writes.
fn prerequisites(block: &Block) -> Vec<Vec<ValueId>> {
    #[derive(PartialEq, Eq, Hash)]
    enum State<'a> {
        Array(ArrayId),
        Slot(&'a Slot),
        Errno,
    }
    // The last write, and the reads since.
    let mut uses: FxHashMap<State, (Option<ValueId>, Vec<ValueId>)> = FxHashMap::default();
    let each = block.ids().zip(&block.recipes).map(|(id, recipe)| {
        let mut earlier: Vec<_> = recipe.inputs().collect();
        let state = match &recipe.kind {
            Kind::Load(memory) | Kind::Store(memory) => State::Array(memory.access.array),
            Kind::Read(slot) | Kind::Write(slot) => State::Slot(slot),
            _ if recipe.has_effect() => State::Errno,
            _ => return earlier,
        };
        let (write, reads) = uses.entry(state).or_default();
        earlier.extend(*write);
        if recipe.has_effect() {
            earlier.append(reads);
            *write = Some(id);
        } else {
            reads.push(id);
        }
        earlier
    });
    each.collect()
}

/// Gives each pure recipe the innermost branch that holds all its users. A condition stays where it is, and so does what
/// may raise an exception, which could not leave its loop from there.
fn sink(block: &Block) -> Block {
    let (users, mut block) = (block.users(), block.clone());
    for id in block.ids().rev() {
        let recipe = &block[id];
        let is_condition = users[id.0].iter().any(|&user| block[user].when == Some(id));
        if !recipe.is_pure() || recipe.operands.is_empty() || is_condition || recipe.may_raise() {
            continue;
        }
        let paths = users[id.0].iter().map(|&user| block.branches_to(block[user].when));
        let common =
            paths.reduce(|one, other| one.into_iter().zip(other).map_while(|(a, b)| (a == b).then_some(a)).collect());
        let common = common.unwrap_or_default();
        if recipe.when.is_none_or(|own| common.contains(&own)) {
            block.recipes[id.0].when = common.last().copied();
        }
    }
    // A recipe may now come before its condition.
    inputs_first(&block)
}

/// Among recipes that share their first `depth` branches, lets each one behind a further branch wait for the next one
/// behind it, unless something needs it sooner.
fn gather(order: &mut [ValueId], depth: usize, paths: &[Vec<ValueId>], followers: &[Vec<ValueId>]) {
    let branch = |id: &ValueId| paths[id.0].get(depth).copied();
    // The position that each recipe moves to, and the same for the nearest one of each branch.
    let (mut places, mut next) = (FxHashMap::<ValueId, usize>::default(), FxHashMap::<ValueId, usize>::default());
    for (at, id) in order.iter().enumerate().rev() {
        let wished = branch(id).and_then(|branch| next.get(&branch).copied()).unwrap_or(at);
        let place =
            followers[id.0].iter().filter_map(|follower| places.get(follower).copied()).fold(wished, usize::min);
        places.insert(*id, place);
        next.extend(branch(id).map(|branch| (branch, place)));
    }
    order.sort_by_key(|id| places[id]);
    for run in order.chunk_by_mut(|first, second| branch(first) == branch(second)) {
        if branch(&run[0]).is_some() {
            gather(run, depth + 1, paths, followers);
        }
    }
}
