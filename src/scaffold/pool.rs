//! Memory without an allocator: slots in `.bss` that the whole program shares.
//!
//! Taking a slot never waits and calls nothing, so it is safe in a signal handler, on a real-time thread and after
//! `fork`. A slot's first word names its owner, or is zero. The name is an address in the owner's stack frame. No two
//! live frames share an address, so code that finds its own name has been left by `longjmp`, and takes the slot back.

use std::ffi::CStr;
use std::ops::RangeInclusive;

use super::SCRATCH_ALIGN;
use super::control::{Count, Slot, When};
use crate::llvm::{Builder, Function, IntPredicate, Opcode, Value};
use crate::target::MOST_SCRATCH_BYTES;

/// Slots of one size. A program has only those classes that its nests may need.
struct Class {
    /// Objects from different versions of polynest may meet in one program, so a new layout needs a new symbol.
    symbol: &'static CStr,
    bytes: i64,
    /// A power of two.
    slots: i64,
}

const CLASSES: [Class; 3] = [
    Class { symbol: c"polynest.pool.32k", bytes: 32 << 10, slots: 128 },
    Class { symbol: c"polynest.pool.1m", bytes: 1 << 20, slots: 64 },
    Class { symbol: c"polynest.pool.4m", bytes: MOST_SCRATCH_BYTES, slots: 8 },
];
/// Each slot has this much more, for its owner's name and for aligning the arrays in it.
const SPARE_BYTES: i64 = 4 << 10;
const HEADER_BYTES: i64 = SCRATCH_ALIGN;
/// The most that one request can get.
pub const LARGEST_REQUEST: i64 = CLASSES[CLASSES.len() - 1].capacity();

/// Stack addresses that agree above this many bits are probably one thread's.
const STACK_BITS: i64 = 20;
/// 2^64 divided by the golden ratio, which spreads evenly spaced stacks over the slots.
const SPREAD: i64 = 0x9e37_79b9_7f4a_7c15_u64 as i64;

impl Class {
    const fn stride(&self) -> i64 {
        self.bytes + SPARE_BYTES
    }

    const fn capacity(&self) -> i64 {
        self.stride() - HEADER_BYTES
    }

    /// The first slot, the distance between slots, and their number.
    fn layout(&self, builder: &Builder) -> [Value; 3] {
        let first = builder.shared_zeros(self.symbol, self.slots * self.stride(), SCRATCH_ALIGN as u32);
        [first, builder.index(self.stride()), builder.index(self.slots)]
    }
}

/// Whether new code may have a pool. Kernels and firmware, whose memory is all real, get none.
///
/// Their compilers often name a Linux target, and then tell by sparing the red zone or the vector registers.
pub fn has_pool(function: Function, has_vectors: bool) -> bool {
    function.is_for_process() && has_vectors && !function.has_attribute("noredzone")
}

/// Memory that starts on a cache line, or null if there is none. It must be released before this code runs again.
pub fn allocate(builder: &Builder, bytes: Value) -> Value {
    allocate_within(builder, bytes, 0..=LARGEST_REQUEST)
}

/// The same, for a size that is known to lie in `range`.
pub fn allocate_within(builder: &Builder, bytes: Value, range: RangeInclusive<i64>) -> Value {
    let class_of = |bytes: i64| CLASSES.iter().position(|class| bytes <= class.capacity()).unwrap_or(CLASSES.len() - 1);
    let classes = &CLASSES[class_of(*range.start())..=class_of(*range.end())];
    let fits = |class: &Class| builder.compare(IntPredicate::LLVMIntULE, bytes, builder.index(class.capacity()));
    let (largest, smaller) = classes.split_last().expect("a range has a class");

    let memory = Slot::new(builder, builder.context().pointer().zero());
    let done = builder.function().add_block(c"polynest.allocated");
    builder.expect(fits(largest), done);
    let [first, stride, slots] = smaller.iter().rev().fold(largest.layout(builder), |larger, class| {
        let (fits, own) = (fits(class), class.layout(builder));
        std::array::from_fn(|at| builder.select(fits, own[at], larger[at]))
    });

    let (word, shift) = (bytes.ty(), |value, bits| builder.binary(Opcode::LLVMLShr, value, builder.index(bits)));
    let name = builder.cast(Opcode::LLVMPtrToInt, builder.local(word, 8), word);
    // Each thread starts at a slot of its own, which it then finds free and in its cache.
    let home = shift(builder.mul(shift(name, STACK_BITS), builder.index(SPREAD)), 64 - slot_bits());
    let visit = Count::begin(builder, home, builder.add(home, slots));
    let number = builder.and(visit.index, builder.sub(slots, builder.index(1)));
    let slot = builder.offset(first, builder.mul(number, stride));
    let owner = builder.load(word, slot, 8);
    owner.make_atomic();
    let is_taken = builder.and(builder.differs(owner, word.zero()), builder.differs(owner, name));
    let is_free = When::begin(builder, builder.not(is_taken));
    let is_won = When::begin(builder, builder.compare_exchange(slot, owner, name));
    memory.set(builder, builder.offset(slot, builder.index(HEADER_BYTES)));
    is_won.leave(builder, done);
    is_free.end(builder);
    visit.end(builder);
    builder.jump(done);
    builder.move_to(done);
    memory.get(builder)
}

fn slot_bits() -> i64 {
    CLASSES.iter().map(|class| class.slots.ilog2().into()).fold(1, i64::max)
}

/// Gives back what `allocate` returned, unless that was null.
pub fn release(builder: &Builder, memory: Value) {
    let is_held = When::begin(builder, builder.differs(memory, memory.ty().zero()));
    builder.store_releasing(builder.index(0), builder.offset(memory, builder.index(-HEADER_BYTES)));
    is_held.end(builder);
}

/// Removes from a function's module the classes that no code uses.
pub fn forget_unused(function: Function) {
    CLASSES.iter().for_each(|class| function.forget_zeros(class.symbol));
}
