//! Structured control flow and 64-bit helpers for the code around the new loops.

use std::ffi::CStr;

use crate::llvm::{Block, Builder, IntPredicate, Type, Value};

/// The hint on every loop that the pass has made or kept as a fallback, so that a second run skips it.
pub const GENERATED_LOOP: &CStr = c"polynest.generated";
/// On the loop over the steps between two rare events, with its number.
pub const LULL: &CStr = c"polynest.lull";

/// The odds that LLVM itself gives to `__builtin_expect`.
const PASSES_PER_FAILURE: i64 = 2000;

/// A variable on the stack, until the function is put into SSA form.
#[derive(Clone, Copy)]
pub struct Slot(Value, Type);

impl Slot {
    pub fn new(builder: &Builder, initial: Value) -> Self {
        let slot = Self(builder.local(initial.ty(), 8), initial.ty());
        slot.set(builder, initial);
        slot
    }

    pub fn get(self, builder: &Builder) -> Value {
        builder.load(self.1, self.0, 8)
    }

    pub fn set(self, builder: &Builder, value: Value) {
        builder.store(value, self.0, 8);
    }

    pub fn add(self, builder: &Builder, amount: Value) {
        self.set(builder, builder.add(self.get(builder), amount));
    }
}

/// A loop whose body is being emitted.
#[must_use]
pub struct Repeat {
    header: Block,
    exit: Block,
}

impl Repeat {
    pub fn begin(builder: &Builder) -> Self {
        let function = builder.function();
        let (header, exit) = (function.add_block(c"polynest.repeat"), function.add_block(c"polynest.repeated"));
        builder.jump(header);
        builder.move_to(header);
        Self { header, exit }
    }

    pub fn leave_unless(&self, builder: &Builder, condition: Value) {
        builder.continue_if(condition, self.exit);
    }

    pub fn end(self, builder: &Builder) {
        // These loops are bookkeeping, on which unrolling and vectorizing would only spend code.
        self.end_with(builder, "llvm.loop.isvectorized");
    }

    /// `hint` is set to 1.
    fn end_with(self, builder: &Builder, hint: &str) {
        let generated = GENERATED_LOOP.to_string_lossy();
        let hints = [(&*generated, Some(1)), (hint, Some(1)), ("llvm.loop.unroll.disable", None)];
        builder.hint_loop(builder.jump(self.header), &hints);
        builder.move_to(self.exit);
    }
}

/// A loop over the integers from `first` up to, but without, `end`.
#[must_use]
pub struct Count {
    pub index: Value,
    counter: Slot,
    repeat: Repeat,
}

impl Count {
    pub fn begin(builder: &Builder, first: Value, end: Value) -> Self {
        let counter = Slot::new(builder, first);
        let repeat = Repeat::begin(builder);
        let index = counter.get(builder);
        repeat.leave_unless(builder, builder.less(index, end));
        Self { index, counter, repeat }
    }

    pub fn end(self, builder: &Builder) {
        self.counter.add(builder, builder.index(1));
        self.repeat.end(builder);
    }

    /// The same, but LLVM may vectorize the loop, one register at a time.
    pub fn end_for_vectors(self, builder: &Builder) {
        self.counter.add(builder, builder.index(1));
        self.repeat.end_with(builder, "llvm.loop.interleave.count");
    }
}

/// Code that runs only under a condition.
#[must_use]
pub struct When(Block);

impl When {
    pub fn begin(builder: &Builder, condition: Value) -> Self {
        let after = builder.function().add_block(c"polynest.join");
        builder.continue_if(condition, after);
        Self(after)
    }

    /// The same, for a condition that hardly ever holds.
    pub fn rarely(builder: &Builder, condition: Value) -> Self {
        let after = builder.function().add_block(c"polynest.join");
        builder.doubt(condition, after);
        Self(after)
    }

    pub fn end(self, builder: &Builder) {
        let after = self.0;
        self.leave(builder, after);
    }

    /// Ends the conditional code with a jump elsewhere.
    pub fn leave(self, builder: &Builder, to: Block) {
        builder.jump(to);
        builder.move_to(self.0);
    }
}

impl Builder {
    /// Goes on in a new block if the condition holds, and returns the branch.
    pub fn continue_if(&self, condition: Value, otherwise: Block) -> Value {
        let next = self.function().add_block(c"polynest.next");
        let branch = self.branch(condition, next, otherwise);
        self.move_to(next);
        branch
    }

    /// The same, for a condition that hardly ever fails.
    pub fn expect(&self, condition: Value, otherwise: Block) {
        let odds = self.context().branch_weights(PASSES_PER_FAILURE, 1);
        self.continue_if(condition, otherwise).set_metadata(c"prof", odds);
    }

    /// The same, for one that is to count as hardly ever holding.
    pub fn doubt(&self, condition: Value, otherwise: Block) {
        let odds = self.context().branch_weights(1, PASSES_PER_FAILURE);
        self.continue_if(condition, otherwise).set_metadata(c"prof", odds);
    }

    pub fn less(&self, left: Value, right: Value) -> Value {
        self.compare(IntPredicate::LLVMIntSLT, left, right)
    }

    pub fn at_most(&self, left: Value, right: Value) -> Value {
        self.compare(IntPredicate::LLVMIntSLE, left, right)
    }

    pub fn differs(&self, left: Value, right: Value) -> Value {
        self.compare(IntPredicate::LLVMIntNE, left, right)
    }

    pub fn least(&self, left: Value, right: Value) -> Value {
        self.pairwise("llvm.smin", left, right)
    }

    pub fn greatest(&self, left: Value, right: Value) -> Value {
        self.pairwise("llvm.smax", left, right)
    }

    pub fn all(&self, conditions: impl IntoIterator<Item = Value>) -> Value {
        conditions.into_iter().reduce(|all, next| self.and(all, next)).unwrap_or(self.boolean(true))
    }

    pub fn any(&self, conditions: impl IntoIterator<Item = Value>) -> Value {
        conditions.into_iter().reduce(|any, next| self.or(any, next)).unwrap_or(self.boolean(false))
    }
}
