//! Emits a plan: its loops and branches here, and its recipes in `recipes`.

mod recipes;

use rustc_hash::FxHashMap;

use crate::llvm::{self, Builder, Opcode, Type, Value};
use crate::machine::CACHE_LINE;
use crate::plain::{Intrinsic, Lanes};
use crate::program::Program;
use crate::scaffold::Frame;
use crate::scaffold::control::{self, GENERATED_LOOP, Repeat, When};
use crate::scop::Storage;
use crate::vectorize::{BOUNDARY, Kind, Parallel, Phase, Plan, Slot, Step, Sweep, VSCALE, blocks};

#[derive(Default)]
struct Emitter {
    /// The stack slots of one function, which become registers afterwards.
    slots: FxHashMap<(Slot, Type), Value>,
    /// The loops and branches around the builder's position, outermost first.
    entries: Vec<Entry>,
}

/// The first block that runs only if a loop or a branch is entered.
struct Entry {
    block: llvm::Block,
    is_branch: bool,
    anchor: Option<Value>,
}

impl Entry {
    fn start(&self) -> Builder {
        let first = self.block.instructions().get(self.block.phis().len()).copied();
        first.map_or_else(|| Builder::at_end(self.block), Builder::before)
    }
}

pub fn emit(plan: &Plan, program: &Program, frame: &mut Frame) {
    let mut emitter = Emitter::default();
    emitter.function_body(&plan.steps, frame);
    for live_out in &program.scop.live_outs {
        let Storage::Register(ty) = program.scop[live_out.variable].storage else { panic!("a live-out is a register") };
        let value = emitter.read(&Slot::Register(live_out.variable, Vec::new()), frame.builder.context().ty(ty), frame);
        frame.live_out(live_out.variable, value);
    }
}

impl Emitter {
    fn function_body(&mut self, steps: &[Step], frame: &mut Frame) {
        // Where no loop steps by it, the call is dead and goes.
        let scale = frame.builder.intrinsic(Intrinsic::named("llvm.vscale"), frame.builder.context().int(64), &[]);
        frame.bind(VSCALE, scale);
        self.enter(&frame.builder, false);
        self.steps(steps, frame);
    }

    fn enter(&mut self, builder: &Builder, is_branch: bool) {
        self.entries.push(Entry { block: builder.block(), is_branch, anchor: None });
    }

    fn begin(&mut self, builder: &Builder, condition: Value, is_branch: bool) -> When {
        let branch = When::begin(builder, condition);
        self.enter(builder, is_branch);
        branch
    }

    fn end(&mut self, branch: When, builder: &Builder) {
        self.entries.pop();
        branch.end(builder);
    }

    /// The anchor of the innermost loop or branch, made when it is first needed.
    fn anchor(&mut self) -> Value {
        let entry = self.entries.last_mut().expect("a function has an entry");
        let anchor = entry.anchor.unwrap_or_else(|| entry.start().anchor());
        *entry.anchor.insert(anchor)
    }

    fn slot(&mut self, slot: &Slot, ty: Type, frame: &Frame) -> Value {
        *self.slots.entry((slot.clone(), ty)).or_insert_with(|| frame.builder.local(ty, 1))
    }

    fn read(&mut self, slot: &Slot, ty: Type, frame: &Frame) -> Value {
        frame.builder.load(ty, self.slot(slot, ty, frame), 1)
    }

    fn write(&mut self, slot: &Slot, value: Value, frame: &Frame) -> Value {
        frame.builder.store(value, self.slot(slot, value.ty(), frame), 1)
    }

    fn steps(&mut self, steps: &[Step], frame: &mut Frame) {
        for step in steps {
            match step {
                Step::Block(block) => self.block(block, frame),
                Step::If { condition, then } => {
                    let branch = self.begin(&frame.builder, frame.holds(condition), true);
                    self.steps(then, frame);
                    self.end(branch, &frame.builder);
                }
                Step::Sweep(sweep) => self.sweep(sweep, frame),
                Step::Parallel(parallel) => self.parallel(parallel, frame),
            }
        }
    }

    fn sweep(&mut self, sweep: &Sweep, frame: &mut Frame) {
        frame.locate(sweep.location);
        let counter = control::Slot::new(&frame.builder, frame.bound(&sweep.lower));
        let Some((last, others)) = sweep.phases.split_last().filter(|_| sweep.repeats) else {
            return (0..sweep.phases.len()).for_each(|at| self.phase(sweep, at, counter, frame));
        };
        let upper = frame.bound(&sweep.upper);
        let round = Repeat::begin(&frame.builder);
        (0..others.len()).for_each(|at| self.phase(sweep, at, counter, frame));
        round.leave_unless(&frame.builder, frame.builder.at_most(counter.get(&frame.builder), upper));
        self.once(sweep, last, counter, frame);
        round.end(&frame.builder);
    }

    /// Runs one iteration of a phase, without a loop.
    fn once(&mut self, sweep: &Sweep, phase: &Phase, counter: control::Slot, frame: &mut Frame) {
        frame.bind(sweep.counter, counter.get(&frame.builder));
        self.enter(&frame.builder, true);
        self.block(&phase.before, frame);
        self.iteration(sweep, phase, counter, frame);
        self.block(&phase.after, frame);
        self.entries.pop();
    }

    /// Runs a phase's body once, and gives the counter's next value.
    fn iteration(&mut self, sweep: &Sweep, phase: &Phase, counter: control::Slot, frame: &mut Frame) -> Value {
        let at = counter.get(&frame.builder);
        frame.bind(sweep.counter, at);
        self.steps(&phase.body, frame);
        frame.locate(sweep.location);
        // Bounds are sums of a few parameters, which are far from overflowing.
        let next = frame.builder.add_without_wrap(at, frame.affine(&phase.step));
        counter.set(&frame.builder, next);
        next
    }

    fn phase(&mut self, sweep: &Sweep, at: usize, counter: control::Slot, frame: &mut Frame) {
        let phase = &sweep.phases[at];
        let (first, limit) = (counter.get(&frame.builder), frame.bound(&phase.limit));
        frame.bind(sweep.counter, first);
        let runs = frame.builder.and(frame.builder.at_most(first, limit), frame.holds(&phase.condition));
        let entry = self.begin(&frame.builder, runs, false);
        if let (Some(access), Some(lanes)) = (&phase.aligns, phase.step.as_constant()) {
            let builder = &frame.builder;
            let address = builder.cast(Opcode::LLVMPtrToInt, frame.address(access), first.ty());
            let further =
                frame.floor(builder.and(builder.not(address), builder.index(CACHE_LINE - 1)), CACHE_LINE / lanes);
            let boundary = builder.add(first, further);
            counter.set(builder, builder.add(boundary, builder.index(1)));
            frame.bind(BOUNDARY, boundary);
            self.steps(&phase.body, frame);
            return self.end(entry, &frame.builder);
        }
        if sweep.runs_at_most_once(at) {
            self.once(sweep, phase, counter, frame);
        } else {
            self.repeat(sweep, phase, counter, (first, limit), frame);
        }
        if phase.is_masked {
            counter.set(&frame.builder, frame.builder.add(limit, frame.builder.index(1)));
        }
        self.end(entry, &frame.builder);
    }

    /// Runs all iterations of a phase that has at least one.
    fn repeat(
        &mut self,
        sweep: &Sweep,
        phase: &Phase,
        counter: control::Slot,
        (first, limit): (Value, Value),
        frame: &mut Frame,
    ) {
        self.block(&phase.before, frame);
        // Given the exact end, LLVM needs no counter beside the addresses. It is cheap to find for a power of two.
        let end = phase.step.as_constant().filter(|step| step.count_ones() == 1).map(|step| {
            let builder = &frame.builder;
            let whole_steps = builder.and(builder.sub(limit, first), builder.index(-step));
            builder.add_without_wrap(first, builder.add_without_wrap(whole_steps, builder.index(step)))
        });

        let function = frame.builder.function();
        let header = function.add_block(c"polynest.loop");
        frame.builder.jump(header);
        frame.builder.move_to(header);
        let next = self.iteration(sweep, phase, counter, frame);
        let (builder, exit) = (&frame.builder, function.add_block(c"polynest.looped"));
        let generated = GENERATED_LOOP.to_string_lossy();
        let hints = [(&*generated, Some(1)), ("llvm.loop.isvectorized", Some(1)), ("llvm.loop.unroll.disable", None)];
        let goes_on = end.map_or_else(|| builder.at_most(next, limit), |end| builder.differs(next, end));
        let back_edge = builder.branch(goes_on, header, exit);
        builder.hint_loop(back_edge, if phase.is_left_to_llvm { &hints[..1] } else { &hints });
        builder.move_to(exit);
        self.block(&phase.after, frame);
    }

    fn parallel(&mut self, parallel: &Parallel, frame: &mut Frame) {
        frame.locate(parallel.location);
        let mut shared: Vec<(&Slot, Value)> = Vec::new();
        for recipe in blocks(&parallel.body).into_iter().flat_map(|block| &block.recipes) {
            let Kind::Read(slot @ Slot::Register(array, _)) = &recipe.kind else { continue };
            if !parallel.private.contains(array)
                && recipe.lanes == Lanes::ONE
                && shared.iter().all(|(seen, _)| *seen != slot)
            {
                shared.push((slot, self.read(slot, frame.builder.context().ty(recipe.ty), frame)));
            }
        }
        let (builder, lower) = (&frame.builder, frame.bound(&parallel.lower));
        let count =
            builder.add(frame.floor(builder.sub(frame.bound(&parallel.upper), lower), parallel.step), builder.index(1));
        let scale = frame.lookup(VSCALE);
        frame.in_parallel(count, &parallel.only_if, &parallel.private, &mut |frame, number| {
            let mut inner = Self::default();
            shared.iter().for_each(|&(slot, value)| _ = inner.write(slot, value, frame));
            let builder = &frame.builder;
            frame.bind(parallel.counter, builder.add(lower, builder.mul(number, builder.index(parallel.step))));
            inner.function_body(&parallel.body, frame);
        });
        scale.into_iter().for_each(|scale| frame.bind(VSCALE, scale));
    }
}
