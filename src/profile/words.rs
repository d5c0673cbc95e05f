//! What the profile's generated functions are built from: the records that they pass, and words of memory.

use std::ffi::CStr;

use super::file::{Description, WORD};
use crate::llvm::{Builder, Function, Type, Value};
use crate::scaffold::control::When;

/// The string attribute on those functions.
const OF_PROFILE: &str = "polynest-profile";

/// The words of one process's state for one nest.
pub mod state {
    /// Null until the file is mapped, and `FAILED` if it could not be.
    pub const COUNTERS: i64 = 0;
    /// One call in two to this power is timed.
    pub const RARITY: i64 = 8;
    /// The timed calls since that was last chosen, and their nanoseconds.
    pub const SAMPLES: i64 = 16;
    pub const SAMPLED: i64 = 24;
    /// The nanoseconds that reading the clock took lately.
    pub const CLOCK_COST: i64 = 32;
    pub const NAME: i64 = 40;
    pub const HEAD: i64 = 48;
    pub const HEAD_BYTES: i64 = 56;
    pub const SIZES_OFFSET: i64 = 64;
    pub const SIZE_COUNT: i64 = 72;
    pub const FAILED: i64 = 1;
}

/// The words that one call of a function keeps on the stack for one of its nests.
pub mod visit {
    /// This thread's counters; null until the nest has run.
    pub const STRIPE: i64 = 0;
    /// Zero while the nest is not running. Otherwise how many calls its time stands for, or `UNTIMED`.
    pub const WEIGHT: i64 = 8;
    /// The calls of a batch that the file has yet to get.
    pub const CALLS: i64 = 16;
    /// How many calls in a row have had `OUTCOME`, which the file has yet to get too.
    pub const REPEATS: i64 = 24;
    pub const OUTCOME: i64 = 32;
    /// The words up to here start as zeros.
    pub const START: i64 = 40;
    /// The outcome of the nest around it.
    pub const OUTER_OUTCOME: i64 = 48;
    pub const BYTES: i64 = 56;
    pub const UNTIMED: i64 = -1;
}

pub fn add_state(function: Function, description: &Description) -> Value {
    let (head, word) = (description.head(), function.context().int(64));
    let texts = [description.file_name(&head).as_str(), &head].map(|text| function.add_text(text));
    let lengths =
        [head.len() as i64, description.sizes_offset(), description.sizes.len() as i64].map(|it| word.int(it));
    function.add_record(
        c"polynest.profile",
        &[&[word.zero(); (state::NAME / WORD) as usize][..], &texts, &lengths].concat(),
    )
}

pub fn is_of_profile(function: Function) -> bool {
    function.string_attribute(OF_PROFILE).is_some()
}

/// A new function without a result. No sanitizer instruments it.
pub fn add_function(parent: Function, name: &str, takes: &[Type], build: impl FnOnce(&Builder, &[Value])) -> Function {
    let function = parent.add_sibling(name, parent.context().void().function(takes));
    function.mark_as_generated();
    function.set_string_attribute(OF_PROFILE, "");
    let builder = Builder::at_end(function.add_block(c"start"));
    build(&builder, &function.arguments());
    builder.ret(None);
    function
}

/// The module's function of this name, which takes so many pointers.
pub fn define(parent: Function, name: &CStr, pointers: usize, build: impl FnOnce(&Builder, &[Value])) -> Function {
    let takes = vec![parent.context().pointer(); pointers];
    parent.neighbour(name).unwrap_or_else(|| add_function(parent, &name.to_string_lossy(), &takes, build))
}

/// The 64-bit words at an address. Threads share some, and may lose each other's updates of those.
#[derive(Clone, Copy)]
pub struct Words<'a>(pub &'a Builder, pub Value);

impl Words<'_> {
    pub fn at(self, offset: i64) -> Value {
        self.0.offset(self.1, self.0.index(offset))
    }

    fn load(self, ty: Type, offset: i64) -> Value {
        let value = self.0.load(ty, self.at(offset), 8);
        value.make_atomic();
        value
    }

    pub fn get(self, offset: i64) -> Value {
        self.load(self.0.context().int(64), offset)
    }

    pub fn follow(self, offset: i64) -> Self {
        Self(self.0, self.load(self.0.context().pointer(), offset))
    }

    pub fn plus(self, bytes: Value) -> Self {
        Self(self.0, self.0.offset(self.1, bytes))
    }

    pub fn set(self, offset: i64, value: Value) {
        self.0.store(value, self.at(offset), 8).make_atomic();
    }
}

pub fn only_if(builder: &Builder, condition: Value, build: impl FnOnce()) {
    let when = When::begin(builder, condition);
    build();
    when.end(builder);
}

pub fn is_set(builder: &Builder, value: Value) -> Value {
    builder.differs(value, value.ty().zero())
}

pub fn is_zero(builder: &Builder, value: Value) -> Value {
    builder.not(is_set(builder, value))
}

/// Linux's numbers for them.
pub enum Clock {
    Calendar = 0,
    Steady = 1,
}

/// In nanoseconds.
pub fn now(builder: &Builder, clock: Clock) -> Value {
    let (int, word) = (builder.context().int(32), builder.context().int(64));
    let time = Words(builder, builder.local(word.array(2), 8));
    builder.call_external(c"clock_gettime", int, &[int.int(clock as i64), time.1]);
    builder.add(builder.mul(time.get(0), builder.index(1_000_000_000)), time.get(WORD))
}
