//! The instructions of each recipe.

use super::Emitter;
use crate::llvm::{self, Builder, SPLICE_ONE_LANE, Type, Value};
use crate::plain::{Intrinsic, Lanes};
use crate::scaffold::Frame;
use crate::scaffold::control::{Count, Slot, When};
use crate::scaffold::operations::compute;
use crate::scop::Op;
use crate::vectorize::{Block, Kind, Memory, Pattern, Recipe, ValueId, lane_count};

const RARE_CALL_ODDS: i64 = 1 << 20;

/// A branch of a block that is still open.
struct Open {
    condition: ValueId,
    branch: When,
    skipping: llvm::Block,
    /// The first recipe behind it.
    start: usize,
}

impl Emitter {
    pub(super) fn block(&mut self, block: &Block, frame: &Frame) {
        let builder = &frame.builder;
        let mut values: Vec<Value> = Vec::with_capacity(block.recipes.len());
        let mut open: Vec<Open> = Vec::new();
        for region in block.recipes.chunk_by(|first, second| first.when == second.when) {
            let path = block.branches_to(region[0].when);
            let shared = open.iter().zip(&path).take_while(|&(open, &condition)| open.condition == condition).count();
            open.drain(shared..).rev().for_each(|each| self.close(each, &mut values, builder));
            for &condition in &path[shared..] {
                let (skipping, start) = (builder.block(), values.len());
                open.push(Open { condition, branch: self.begin(builder, values[condition.0], true), skipping, start });
            }
            let is_rare = region.iter().any(|recipe| matches!(recipe.kind, Kind::RareCall(_)));
            if let Some(Open { skipping, .. }) = open.last().filter(|_| is_rare) {
                // This keeps the spills around the calls off the usual path.
                skipping.terminator().set_metadata(c"prof", builder.context().branch_weights(1, RARE_CALL_ODDS));
            }
            // LLVM would trade a short branch for running its operations always.
            if self.entries.last().is_some_and(|entry| entry.is_branch) && region.iter().any(Recipe::may_raise) {
                self.anchor();
            }
            for recipe in region {
                if recipe.location.is_some() {
                    frame.locate(recipe.location);
                }
                let value = self.recipe(recipe, &|id| values[id.0], frame);
                values.push(value);
            }
        }
        open.into_iter().rev().for_each(|each| self.close(each, &mut values, builder));
    }

    fn close(&mut self, Open { branch, skipping, start, .. }: Open, values: &mut [Value], builder: &Builder) {
        let running = builder.block();
        self.end(branch, builder);
        for value in values[start..].iter_mut().filter(|value| value.ty() != builder.context().void()) {
            *value = builder.phi(value.ty(), &[(*value, running), (value.ty().zero(), skipping)]);
        }
    }

    /// Shifts the condition into a register, which starts empty with the innermost loop.
    fn lately(&self, condition: Value, iterations: u32, builder: &Builder) -> Value {
        let start = self.entries.iter().rfind(|entry| !entry.is_branch).expect("a function has an entry").start();
        let history = Slot::new(&start, builder.index(0));
        let earlier = history.get(builder);
        let all = builder.or(builder.add(earlier, earlier), builder.resize(condition, earlier.ty(), false));
        history.set(builder, all);
        builder.differs(builder.and(all, builder.index((2 << iterations) - 1)), builder.index(0))
    }

    fn recipe(&mut self, recipe: &Recipe, value_of: &dyn Fn(ValueId) -> Value, frame: &Frame) -> Value {
        let (builder, ty) = (&frame.builder, frame.builder.context().ty(recipe.ty.widen(recipe.lanes)));
        let operands: Vec<_> = recipe.operands.iter().map(|&operand| value_of(operand)).collect();
        let named = |name: &str, ty, operands: &[Value]| builder.intrinsic(Intrinsic::named(name), ty, operands);
        let value = match &recipe.kind {
            Kind::Compute(Op::Constant(value)) => return builder.context().constant(*value),
            Kind::Compute(Op::Param(param)) => return frame.param(*param),
            Kind::Compute(op) => compute(op, &operands, ty, frame),
            Kind::Index(bound) => frame.bound(bound),
            Kind::Variant(name) => builder.call_variant(name, ty, &operands),
            Kind::RareCall(call) => return call_by_lane(call, &operands, ty, frame),
            Kind::Load(memory) | Kind::Store(memory) => access(recipe, memory, value_of, frame),
            Kind::Prefetch(access) => {
                // For reading, into every cache, and as data.
                let [read, near, data] = [0, 3, 1].map(|flag| builder.context().int(32).int(flag));
                let address = builder.offset(frame.address(access), operands[0]);
                builder.intrinsic(Intrinsic::Prefetch, builder.context().void(), &[address, read, near, data])
            }
            Kind::Read(slot) => self.read(slot, ty, frame),
            Kind::Write(slot) => self.write(slot, operands[0], frame),
            Kind::Fence => builder.fence(operands[0]),
            Kind::Pin => builder.fence(builder.select(self.anchor(), operands[0], ty.zero())),
            &Kind::Lately(iterations) => self.lately(operands[0], iterations, builder),
            Kind::Poison => ty.poison(),
            Kind::Splat => builder.splat(operands[0], recipe.lanes),
            Kind::Steps => steps(ty.element(), recipe.lanes, builder),
            Kind::LanesBelow => lanes_below(operands[0], recipe.lanes, builder),
            Kind::Extract => builder.extract(operands[0], operands[1]),
            Kind::Pack => pack(ty, operands.iter().copied(), builder),
            Kind::Shuffle(picks) => {
                builder.shuffle(operands[0], operands.get(1).copied().unwrap_or(operands[0].ty().poison()), picks)
            }
            Kind::Splice if recipe.lanes.scalable => named(
                "llvm.vector.splice.right",
                ty,
                &[operands[0], operands[1], builder.context().int(32).int(SPLICE_ONE_LANE)],
            ),
            Kind::Splice => {
                let picks: Vec<_> = (0..recipe.lanes.count).map(|lane| Some(lane + recipe.lanes.count - 1)).collect();
                builder.shuffle(operands[0], operands[1], &picks)
            }
            Kind::Interleave => named(&format!("llvm.vector.interleave{}", operands.len()), ty, &operands),
            &Kind::Deinterleave { factor, member } => {
                let members = builder.context().record(&vec![ty; factor as usize]);
                builder.field(named(&format!("llvm.vector.deinterleave{factor}"), members, &operands), member)
            }
            Kind::Reduce(intrinsic) => builder.intrinsic(*intrinsic, ty, &operands),
        };
        // The builder may have folded the operation into one of its operands, whose flags are its own.
        if recipe.fast_math != 0 && !operands.contains(&value) {
            value.set_fast_math(recipe.fast_math);
        }
        value
    }
}

fn call_by_lane(call: &Op, operands: &[Value], ty: Type, frame: &Frame) -> Value {
    let (builder, lanes) = (&frame.builder, ty.lanes().expect("the call is for a vector"));
    let (&mask, arguments) = operands.split_last().expect("the call has a mask");
    let results = Slot::new(builder, ty.zero());
    let lane = Count::begin(builder, builder.index(0), builder.index(lanes.count.into()));
    let is_set = When::begin(builder, builder.extract(mask, lane.index));
    let arguments: Vec<_> = arguments.iter().map(|&vector| builder.extract(vector, lane.index)).collect();
    let result = compute(call, &arguments, ty.element(), frame);
    results.set(builder, builder.insert(results.get(builder), result, lane.index));
    is_set.end(builder);
    lane.end(builder);
    results.get(builder)
}

fn pack(ty: Type, elements: impl IntoIterator<Item = Value>, builder: &Builder) -> Value {
    (0..)
        .zip(elements)
        .fold(ty.poison(), |vector, (lane, element)| builder.insert(vector, element, builder.index(lane)))
}

fn steps(element: Type, lanes: Lanes, builder: &Builder) -> Value {
    if !lanes.scalable {
        return pack(element.widen(lanes), (0..lanes.count).map(|lane| element.int(lane.into())), builder);
    }
    // The intrinsic takes no element below 8 bits.
    let wide = builder.context().int(element.bits().unwrap_or(0).max(8)).widen(lanes);
    builder.resize(builder.intrinsic(Intrinsic::named("llvm.stepvector"), wide, &[]), element.widen(lanes), false)
}

fn lanes_below(count: Value, lanes: Lanes, builder: &Builder) -> Value {
    let (context, count) = (builder.context(), builder.greatest(count, builder.index(0)));
    if lanes.scalable {
        let intrinsic = Intrinsic::named("llvm.get.active.lane.mask");
        return builder.intrinsic(intrinsic, context.int(1).widen(lanes), &[builder.index(0), count]);
    }
    // The comparison then fits one register.
    let int = context.int(if (17..128).contains(&lanes.count) { 8 } else { 32 });
    let count = builder.resize(builder.least(count, builder.index(lanes.count.into())), int, false);
    builder.less(steps(int, lanes, builder), builder.splat(count, lanes))
}

fn access(recipe: &Recipe, memory: &Memory, value_of: &dyn Fn(ValueId) -> Value, frame: &Frame) -> Value {
    let (builder, lanes, align) = (&frame.builder, recipe.lanes, memory.access.align);
    let in_memory_order = |vector: Value| match memory.pattern {
        Pattern::Reversed => builder.reverse(vector),
        _ => vector,
    };
    let mut mask = recipe.mask.map(value_of).map(in_memory_order);
    let mut address = frame.moved_address(&memory.access, recipe.offset().map(value_of));
    match &memory.pattern {
        Pattern::Consecutive => {}
        Pattern::Rows => unreachable!("a refined block looks up rows one by one"),
        Pattern::Reversed => {
            address = builder.offset(address, frame.affine(&((lane_count(lanes) - 1) * -recipe.element_bytes())))
        }
        Pattern::Strided(stride) => {
            if stride.as_constant() != Some(0) || address.ty().lanes().is_none() {
                let numbers = steps(builder.context().int(64), lanes, builder);
                address = builder.offset(address, builder.mul(numbers, builder.splat(frame.affine(stride), lanes)));
            }
            mask = mask.or(Some(builder.context().int(1).widen(lanes).all_ones()));
        }
    }
    let (ty, stored) = (
        builder.context().ty(recipe.ty.widen(lanes)),
        recipe.is_store().then(|| in_memory_order(value_of(recipe.operands[0]))),
    );
    let instruction = match (stored, mask) {
        (None, None) => builder.load(ty, address, align),
        (None, Some(mask)) => builder.masked_load(ty, address, align, mask),
        (Some(stored), None) => builder.store(stored, address, align),
        (Some(stored), Some(mask)) => builder.masked_store(stored, address, align, mask),
    };
    frame.tag_access(instruction, memory.access.array);
    if recipe.is_store() { instruction } else { in_memory_order(instruction) }
}

impl Builder {
    fn reverse(&self, vector: Value) -> Value {
        match vector.ty().lanes() {
            Some(Lanes { count, scalable: false }) => {
                self.shuffle(vector, vector.ty().poison(), &(0..count).rev().map(Some).collect::<Vec<_>>())
            }
            _ => self.intrinsic(Intrinsic::named("llvm.vector.reverse"), vector.ty(), &[vector]),
        }
    }
}
