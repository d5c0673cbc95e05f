//! Counts the instructions and the chains of a block, at the machine's prices.

use super::role::Role;
use super::{Block, Kind, Pattern, Recipe, Slot, ValueId};
use crate::machine::{Direction, Operation, Real, Scattered, Work};
use crate::math::{Affine, Var};
use crate::plain::{Lanes, Scalar};
use crate::scop::{Binary, Op, Routine};
use crate::target::Target;

/// Clamping a count of lanes, spreading it and comparing it with the lanes' numbers.
const LANE_MASK_INSTRUCTIONS: f64 = 6.0;

/// The share of the vectors of a regular table that lie at its ends.
const BORDER_SHARE: f64 = 0.06;
/// The share of the wait for a call's arguments that the core cannot fill with other iterations, since the routine's own
/// instructions wait too and take its queues up.
const EXPOSED_WAIT: f64 = 0.6;

/// One iteration of a loop.
#[derive(Clone, Copy, Default, Debug)]
pub struct Cost {
    pub work: Work,
    /// The cycles of the longest chain from one iteration to the next.
    pub chain: f64,
    /// Vector registers that it needs at once.
    pub pressure: u32,
}

/// The shares of iterations in which a condition on data may hold: all, about one lane of each vector, and none.
/// Nothing tells which it will be, so a plan has to be good at each.
pub const DENSITIES: [f64; 3] = [1.0, 0.125, 0.0];

impl Cost {
    /// The cost of `block` as the body of a loop at each of `DENSITIES`, leaving out what LLVM will move before or
    /// after the loop.
    pub fn of(block: &Block, counter: Var, target: &Target) -> [Self; 3] {
        let changes = changing(block, counter);
        let is_read =
            |slot: &Slot| block.recipes.iter().any(|recipe| matches!(&recipe.kind, Kind::Read(read) if read == slot));
        let is_needed = block.needed_by(|recipe| match &recipe.kind {
            Kind::Write(slot) => is_read(slot),
            _ => recipe.has_effect(),
        });
        let runs: Vec<_> = changes.iter().zip(is_needed).map(|(changes, is_needed)| *changes && is_needed).collect();
        let (works, pressure) = (work(block, &runs, target), pressure(block, &changes, target));
        std::array::from_fn(|at| {
            let latencies = latencies(block, DENSITIES[at], target);
            Self { work: works[at], chain: longest_chain(block, &|id| latencies[id.0]), pressure }
        })
    }

    /// With its share of the loop's step, where each iteration of the loop runs `copies` such blocks.
    pub fn cycles(self, copies: u32, target: &Target) -> f64 {
        (self.work + target.prices.loop_step() * f64::from(copies).recip()).cycles_with_chain(self.chain)
    }
}

/// Of the recipes that `run`, with their branches and spills, at each of `DENSITIES`.
pub fn work(block: &Block, runs: &[bool], target: &Target) -> [Work; 3] {
    let prices = &target.prices;
    let costs: Vec<_> = block.ids().filter(|id| runs[id.0]).map(|id| (id, recipe_work(block, id, target))).collect();
    let spills = (i64::from(pressure(block, runs, target)) - target.vector_registers).max(0) as f64;
    let register = Lanes::fixed((target.vector_bytes / Scalar::Double.bytes()).max(1) as u32);
    let mut branches: Vec<_> =
        block.recipes.iter().filter_map(|recipe| recipe.when).filter(|when| runs[when.0]).collect();
    branches.sort();
    branches.dedup();
    let waiting = Work::stall(EXPOSED_WAIT * wait_for_calls(block, runs, target));
    DENSITIES.map(|density| {
        let chances = chances(block, density, target);
        let chance = |when: Option<ValueId>| when.map_or(1.0, |when| chances[when.0]);
        let test = |&when: &ValueId| {
            let (reached, taken) = (chance(block[when].when), chances[when.0]);
            prices.branch() * reached + Work::stall(prices.misprediction() * taken.min(reached - taken).max(0.0))
        };
        let own = costs.iter().map(|&(id, cost)| cost * chance(block[id].when));
        own.chain(branches.iter().map(test)).sum::<Work>() + waiting + prices.spill(Scalar::Double, register) * spills
    })
}

/// The cycles of real arithmetic that lead up to the calls that always run. Those of a vector's lanes wait just once.
fn wait_for_calls(block: &Block, runs: &[bool], target: &Target) -> f64 {
    let is_call = |id: ValueId| {
        let recipe = &block[id];
        let is_root =
            matches!(&recipe.kind, Kind::Compute(Op::Call { call, .. }) if call.routine == Routine::SquareRoot);
        runs[id.0] && recipe.when.is_none() && !is_root && recipe.real() == Some(Real::Library)
    };
    if !block.ids().any(is_call) {
        return 0.0;
    }
    let mut ready = vec![0.0f64; block.recipes.len()];
    for id in block.ids().filter(|id| runs[id.0]) {
        let own = if block[id].real() == Some(Real::Arithmetic) { latency(block, id, target) } else { 0.0 };
        ready[id.0] = block[id].operands.iter().map(|operand| ready[operand.0]).fold(0.0, f64::max) + own;
    }
    block.ids().filter(|&id| is_call(id)).map(|id| ready[id.0]).fold(0.0, f64::max)
}

/// For each recipe, the mean cycles from its operands to its result.
pub fn latencies(block: &Block, density: f64, target: &Target) -> Vec<f64> {
    let chances = chances(block, density, target);
    let mean = |id| latency(block, id, target) * block[id].when.map_or(1.0, |when| chances[when.0]);
    let mut latencies: Vec<_> = block.ids().map(mean).collect();
    for select in block.recipes.iter().filter(|recipe| is_extremum(block, recipe)) {
        latencies[select.operands[0].0] = 0.0;
    }
    latencies
}

/// Of every recipe, as if none waited for another.
pub fn cycles(block: &Block, target: &Target) -> f64 {
    block.ids().map(|id| recipe_work(block, id, target)).sum::<Work>().cycles()
}

/// For each condition, the chance that it holds: for a vector, in one given lane.
fn chances(block: &Block, density: f64, target: &Target) -> Vec<f64> {
    let is_data = block.depends_on_data();
    // The lanes of which one is enough.
    let mut lanes: Vec<u32> = Vec::with_capacity(block.recipes.len());
    for recipe in &block.recipes {
        let operands = recipe.operands.iter().filter(|&&operand| block[operand].ty == Scalar::BOOL);
        let each = operands.map(|&operand| match recipe.kind {
            Kind::Reduce(_) => target.likely_lanes(block[operand].lanes),
            Kind::Lately(iterations) => lanes[operand.0] * (iterations + 1),
            _ => lanes[operand.0],
        });
        let is_one_lane = recipe.operands.iter().any(|&operand| block[operand].kind == Kind::Extract);
        lanes.push(each.max().filter(|_| !is_one_lane).unwrap_or(1));
    }
    let is_else = else_conditions(block);
    let chance = |(id, is_rare): (ValueId, bool)| match is_data[id.0] {
        true if is_rare => 0.0,
        true if block[id].role == Some(Role::Border) => {
            if is_else[id.0] {
                1.0 - BORDER_SHARE
            } else {
                BORDER_SHARE
            }
        }
        true if is_else[id.0] => 1.0 - density.powi(lanes[id.0] as i32),
        true => 1.0 - (1.0 - density).powi(lanes[id.0] as i32),
        false => 1.0,
    };
    block.ids().zip(rare_conditions(block)).map(chance).collect()
}

/// The conditions that hold where another one fails, which has work of its own. One of the two is dense.
fn else_conditions(block: &Block) -> Vec<bool> {
    // What a test of any lane, or of all, is about.
    let subject = |id: ValueId| {
        let inner =
            |id: &ValueId| matches!(block[*id].kind, Kind::Reduce(_) | Kind::Lately(_)).then(|| block[*id].operands[0]);
        std::iter::successors(Some(id), inner).last().unwrap_or(id)
    };
    let guarding: Vec<_> = block.recipes.iter().filter_map(|recipe| recipe.when).map(subject).collect();
    let mut is_else: Vec<bool> = Vec::with_capacity(block.recipes.len());
    for recipe in &block.recipes {
        is_else.push(
            recipe.ty == Scalar::BOOL
                && match recipe.kind {
                    Kind::Compute(Op::Binary(Binary::Xor)) => guarding.contains(&subject(recipe.operands[0])),
                    Kind::Reduce(_) | Kind::Lately(_) | Kind::Extract => is_else[recipe.operands[0].0],
                    _ => false,
                },
        );
    }
    is_else
}

/// The conditions that hold only where some value is a NaN.
pub fn rare_conditions(block: &Block) -> Vec<bool> {
    /// LLVM's number for `fcmp uno`.
    const UNORDERED: u8 = 8;
    let mut is_rare: Vec<bool> = Vec::with_capacity(block.recipes.len());
    for recipe in &block.recipes {
        let mut operands = recipe.operands.iter().map(|operand| is_rare[operand.0]);
        let is_own = match &recipe.kind {
            Kind::Compute(Op::CompareReal(predicate)) => *predicate == UNORDERED,
            Kind::Compute(Op::Binary(Binary::And)) => operands.any(|is_rare| is_rare),
            Kind::Compute(Op::Select) => operands.next() == Some(true),
            Kind::Compute(Op::Binary(Binary::Or) | Op::Freeze) | Kind::Reduce(_) | Kind::Lately(_) | Kind::Extract => {
                operands.next() == Some(true) && (recipe.kind == Kind::Extract || operands.all(|is_rare| is_rare))
            }
            _ => false,
        };
        is_rare.push(is_own && recipe.ty == Scalar::BOOL);
    }
    is_rare
}

/// Whether a select takes the lesser or the greater of two reals, which with its comparison is one instruction.
fn is_extremum(block: &Block, select: &Recipe) -> bool {
    let (Kind::Compute(Op::Select), &[test, first, second]) = (&select.kind, &select.operands[..]) else {
        return false;
    };
    let compared = &block[test].operands[..];
    matches!(block[test].kind, Kind::Compute(Op::CompareReal(_)))
        && (compared == [first, second] || compared == [second, first])
}

/// The recipes whose values or effects differ between iterations.
fn changing(block: &Block, counter: Var) -> Vec<bool> {
    let mut changes: Vec<bool> = Vec::new();
    let moves = |affine: &Affine| affine.mentions(counter);
    for recipe in &block.recipes {
        let is_own = match &recipe.kind {
            Kind::Index(bound) => bound.parts().into_iter().any(moves),
            Kind::Load(memory) => memory.access.subscripts.iter().any(moves),
            Kind::Read(slot) => block.recipes.iter().any(|other| matches!(&other.kind, Kind::Write(to) if to == slot)),
            _ => recipe.has_effect(),
        };
        changes.push(is_own || recipe.inputs().any(|input| changes[input.0]));
    }
    changes
}

/// The most vector registers in use at once. Invariants are not counted, since reloading one costs little.
pub(super) fn pressure(block: &Block, changes: &[bool], target: &Target) -> u32 {
    let mut change = vec![0i64; block.recipes.len() + 1];
    for (id, users) in block.ids().zip(block.users()) {
        let recipe = &block[id];
        if recipe.is_vector() && changes[id.0] && recipe.ty != Scalar::BOOL && !recipe.has_effect() {
            let start = if matches!(recipe.kind, Kind::Read(_)) { 0 } else { id.0 };
            let is_kept = users.iter().any(|&user| matches!(block[user].kind, Kind::Write(_)));
            let end = if is_kept { block.recipes.len() } else { users.last().map_or(id.0, |last| last.0) };
            let registers = i64::from(target.registers_for(recipe.ty, recipe.lanes));
            change[start] += registers;
            change[end] -= registers;
        }
    }
    let live = change.iter().scan(0, |live, change| {
        *live += change;
        Some(*live)
    });
    live.max().unwrap_or(0) as u32
}

/// The most cycles from reading a slot to writing it.
fn longest_chain(block: &Block, latency: &dyn Fn(ValueId) -> f64) -> f64 {
    let from = |start: ValueId| {
        let Kind::Read(slot) = &block[start].kind else { return 0.0 };
        let (mut ready, mut longest) = (vec![f64::NEG_INFINITY; block.recipes.len()], 0.0f64);
        ready[start.0] = 0.0;
        for id in block.ids().skip(start.0 + 1) {
            let inputs = block[id].inputs().map(|input| ready[input.0]).fold(f64::NEG_INFINITY, f64::max);
            ready[id.0] = inputs + latency(id);
            if matches!(&block[id].kind, Kind::Write(to) if to == slot) {
                longest = longest.max(inputs);
            }
        }
        longest
    };
    block.ids().map(from).fold(0.0, f64::max)
}

fn latency(block: &Block, id: ValueId, target: &Target) -> f64 {
    let (recipe, latency) = (&block[id], &target.prices.family.latency);
    match &recipe.kind {
        _ if is_free(recipe) => 0.0,
        Kind::Compute(op) => target.prices.operation(operation(block, recipe, op)).latency,
        Kind::Variant(_) => latency.call,
        Kind::Reduce(_) if recipe.is_real() => latency.real_add * f64::from(reduced(block, recipe).lanes.count),
        Kind::Load(_) => latency.load,
        Kind::Extract | Kind::Splat => latency.lane,
        _ if recipe.is_vector() => latency.vector,
        _ => 1.0,
    }
}

/// Whether a strided or indexed access should be one instruction rather than one for each lane.
pub fn prefers_gather(recipe: &Recipe, target: &Target) -> bool {
    target.prices.prefers_gather(&Scattered {
        direction: Direction::of(recipe.is_store()),
        ty: recipe.ty,
        lanes: recipe.lanes,
        align: recipe.memory().map_or(1, |memory| memory.access.align),
        is_indexed: recipe.offset().is_some(),
        is_masked: recipe.mask.is_some(),
    })
}

/// Whether it becomes no instruction that runs as a rule.
fn is_free(recipe: &Recipe) -> bool {
    match recipe.kind {
        Kind::Read(_) | Kind::Write(_) | Kind::Fence | Kind::Pin | Kind::Poison | Kind::Steps | Kind::RareCall(_) => {
            true
        }
        // The target's instruction for a dot product widens, multiplies and adds up neighbours by itself.
        Kind::Shuffle(_) | Kind::Reduce(_) | Kind::Compute(Op::Cast(_) | Op::Binary(Binary::Mul)) => {
            recipe.role == Some(Role::DotProduct)
        }
        // A call that only sets `errno` hardly ever runs.
        Kind::Compute(Op::Call { .. }) => recipe.role == Some(Role::Errno),
        _ => false,
    }
}

/// Its cycles are infinite if the target cannot do it.
pub fn recipe_work(block: &Block, id: ValueId, target: &Target) -> Work {
    let (prices, recipe @ &Recipe { ty, lanes, .. }) = (&target.prices, &block[id]);
    match &recipe.kind {
        _ if is_free(recipe) => Work::default(),
        Kind::Compute(op) => prices.operation(operation(block, recipe, op)).work,
        Kind::Variant(_) => prices.call(),
        Kind::Prefetch(_) => prices.access(Direction::Load, ty, lanes),
        Kind::Load(memory) | Kind::Store(memory) => {
            let direction = Direction::of(recipe.is_store());
            let whole = match recipe.mask {
                Some(_) if recipe.is_vector() => prices.masked_access(direction, ty, lanes),
                _ => prices.access(direction, ty, lanes),
            };
            match memory.pattern {
                Pattern::Consecutive => whole,
                Pattern::Reversed => whole + prices.shuffle(ty, lanes),
                Pattern::Strided(_) | Pattern::Rows => prices.gather(direction, lanes),
            }
        }
        Kind::Splat | Kind::Splice | Kind::Interleave | Kind::Deinterleave { .. } => prices.shuffle(ty, lanes),
        Kind::LanesBelow => prices.integer() * LANE_MASK_INSTRUCTIONS,
        Kind::Extract => prices.lane_move(),
        Kind::Pack => prices.lane_move() * recipe.operands.len() as f64,
        Kind::Shuffle(picks) => prices.permute(ty, lanes) * permutes(picks, recipe, target),
        Kind::Reduce(_) if ty != Scalar::BOOL => {
            let &Recipe { ty, lanes, .. } = reduced(block, recipe);
            let (count, round) = (prices.likely_lanes(lanes), prices.lane_move() + prices.simple(ty, Lanes::ONE));
            if recipe.role == Some(Role::OrderedReduction) {
                round * count
            } else {
                prices.simple(ty, lanes) + round * count.log2()
            }
        }
        _ => prices.simple(ty, lanes),
    }
}

/// What a scalar operation would cost on so many lanes; nothing for any other recipe.
pub fn widened_work(block: &Block, id: ValueId, lanes: Lanes, target: &Target) -> Work {
    match &block[id].kind {
        Kind::Compute(op) if !is_free(&block[id]) => {
            target.prices.operation(Operation { lanes, ..operation(block, &block[id], op) }).work
        }
        _ => Work::default(),
    }
}

/// The vector whose lanes a reduction combines.
fn reduced<'b>(block: &'b Block, reduction: &Recipe) -> &'b Recipe {
    &block[reduction.operands[reduction.operands.len() - 1]]
}

/// One for each pair of registers that a register of the result draws on, and none to take one whole.
fn permutes(picks: &[Option<u32>], recipe: &Recipe, target: &Target) -> f64 {
    let per_register = (target.vector_bytes.max(8) as u32 * 8 / recipe.ty.bits().max(8)).max(1);
    let for_register = |picks: &[Option<u32>]| {
        let mut sources: Vec<_> = picks.iter().flatten().map(|pick| pick / per_register).collect();
        sources.sort_unstable();
        sources.dedup();
        let is_in_place = (0..).zip(picks).all(|(lane, pick)| pick.is_none_or(|pick| pick % per_register == lane));
        if is_in_place && sources.len() <= 1 { 0.0 } else { (sources.len() as f64 - 1.0).max(1.0) }
    };
    picks.chunks(per_register as usize).map(for_register).sum()
}

fn operation(block: &Block, recipe: &Recipe, op: &Op) -> Operation {
    let operands = recipe.operands.iter().map(|&operand| block[operand].ty).collect();
    let constant = recipe.operands.get(1).and_then(|&second| block.as_constant(second));
    Operation { op: op.clone(), ty: recipe.ty, operands, lanes: recipe.lanes, constant }
}
