//! The functions that probes call. Each module gets its own, so a profiled program needs no library but C's.
//!
//! Every call of a nest is counted. Reading the clock would slow a brief nest down, so of its calls only a share is timed,
//! and each of those stands for the ones that were not.

use std::ffi::CStr;

use super::file::{CALLS, Description, NANOSECONDS, OUTCOMES, SIZE_BIAS, STRIPE_BYTES, STRIPES, WORD};
use super::{DEFAULT_FOLDER, FOLDER_VARIABLE};
use crate::llvm::{Builder, Function, Opcode, Type, Value};
use crate::scaffold::control::{Count, When};
use crate::scaffold::outcome::{self, OTHER_SIZES};
use crate::scaffold::runtime::keeping_errno;

/// The words of one process's state for one nest.
mod state {
    /// Null until the file is mapped, and `FAILED` if it could not be.
    pub const COUNTERS: i64 = 0;
    /// One call in two to this power is timed.
    pub const RARITY: i64 = 8;
    /// The timed calls since that was last chosen, and their nanoseconds.
    pub const SAMPLES: i64 = 16;
    pub const SAMPLED: i64 = 24;
    pub const NAME: i64 = 32;
    pub const HEAD: i64 = 40;
    pub const HEAD_BYTES: i64 = 48;
    pub const SIZES_OFFSET: i64 = 56;
    pub const SIZE_COUNT: i64 = 64;
    pub const FAILED: i64 = 1;
}

/// The words that one call of a nest keeps on the stack.
pub mod visit {
    /// Where the call has been counted; zero while the nest is not running.
    pub const STRIPE: i64 = 0;
    /// How many calls its time stands for; zero if it is not timed.
    pub const WEIGHT: i64 = 8;
    pub const START: i64 = 16;
    /// The outcome of the nest around it.
    pub const OUTER_OUTCOME: i64 = 24;
    pub const SIZES: i64 = 32;
}

/// The work between two timed calls, of which timing one costs half a percent.
const NANOSECONDS_PER_SAMPLE: i64 = 20_000;
const SAMPLES_PER_CHOICE: i64 = 2048;
const GREATEST_RARITY: i64 = 10;
/// Two readings of the clock that are further apart have had an interruption between them.
const SLOWEST_CLOCK: i64 = 200;
/// 2^64 over the golden ratio. Its multiples spread evenly, and fall in with no period of the program's.
const GOLDEN: i64 = 0x9e37_79b9_7f4a_7c15_u64 as i64;
/// The stacks of two threads differ above this bit.
const STACK_BITS: i64 = 16;
/// The first priority that is open to programs.
const CONSTRUCTOR_PRIORITY: i32 = 101;

/// Linux has the same values on x86-64 and AArch64.
mod linux {
    pub const PATH_MAX: i64 = 4096;
    pub const AT_FDCWD: i64 = -100;
    pub const O_RDWR: i64 = 0o2;
    pub const O_CREAT: i64 = 0o100;
    pub const O_CLOEXEC: i64 = 0o2_000_000;
    pub const PROT_READ_WRITE: i64 = 3;
    pub const MAP_SHARED: i64 = 1;
    pub const CLOCK_MONOTONIC: i64 = 1;
}

pub struct Runtime {
    /// Both take a nest's state and its visit.
    pub enter: Function,
    pub leave: Function,
}

impl Runtime {
    pub fn of(parent: Function) -> Self {
        let locate = define(parent, c"polynest.profile.locate", 0, |builder, _| {
            keeping_errno(builder, || locate_folder(builder));
            // The program may change its directory before its first nest.
            builder.function().run_at_start(CONSTRUCTOR_PRIORITY);
        });
        let open = define(parent, c"polynest.profile.open", 1, |builder, given| {
            builder.call(locate, builder.context().void(), &[]);
            keeping_errno(builder, || open_file(builder, Words(builder, given[0])));
        });
        let begin = define(parent, c"polynest.profile.begin", 2, |builder, given| {
            begin_sample(builder, Words(builder, given[0]), Words(builder, given[1]));
        });
        let end = define(parent, c"polynest.profile.end", 2, |builder, given| {
            end_sample(builder, Words(builder, given[0]), Words(builder, given[1]));
        });
        Self {
            enter: define(parent, c"polynest.profile.enter", 2, |builder, given| enter(builder, given, open, begin)),
            leave: define(parent, c"polynest.profile.leave", 2, |builder, given| leave(builder, given, end)),
        }
    }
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

/// The module's function of this name, which takes so many pointers.
fn define(parent: Function, name: &CStr, pointers: usize, build: impl FnOnce(&Builder, &[Value])) -> Function {
    parent.neighbour(name).unwrap_or_else(|| {
        let context = parent.context();
        let ty = context.void().function(&vec![context.pointer(); pointers]);
        let function = parent.add_sibling(&name.to_string_lossy(), ty);
        function.mark_as_generated();
        let builder = Builder::at_end(function.add_block(c"start"));
        build(&builder, &function.arguments());
        builder.ret(None);
        function
    })
}

/// The 64-bit words at an address. Threads share some, and may lose each other's updates of those.
#[derive(Clone, Copy)]
struct Words<'a>(&'a Builder, Value);

impl Words<'_> {
    fn at(self, offset: i64) -> Value {
        self.0.offset(self.1, self.0.index(offset))
    }

    fn load(self, ty: Type, offset: i64) -> Value {
        let value = self.0.load(ty, self.at(offset), 8);
        value.make_atomic();
        value
    }

    fn get(self, offset: i64) -> Value {
        self.load(self.0.context().int(64), offset)
    }

    fn follow(self, offset: i64) -> Self {
        Self(self.0, self.load(self.0.context().pointer(), offset))
    }

    fn plus(self, bytes: Value) -> Self {
        Self(self.0, self.0.offset(self.1, bytes))
    }

    fn set(self, offset: i64, value: Value) {
        self.0.store(value, self.at(offset), 8).make_atomic();
    }
}

fn only_if(builder: &Builder, condition: Value, build: impl FnOnce()) {
    let when = When::begin(builder, condition);
    build();
    when.end(builder);
}

fn is_set(builder: &Builder, value: Value) -> Value {
    builder.differs(value, value.ty().zero())
}

fn shifted(builder: &Builder, value: Value, bits: Value) -> Value {
    builder.binary(Opcode::LLVMShl, value, bits)
}

/// So many of the highest bits of a number's hash.
fn hash_bits(builder: &Builder, number: Value, bits: Value) -> Value {
    let right = |value, by| builder.binary(Opcode::LLVMLShr, value, by);
    // A shift by 64 would be poison.
    right(right(builder.mul(number, builder.index(GOLDEN)), builder.index(1)), builder.sub(builder.index(63), bits))
}

/// The folder's absolute path, or nothing. The word after it says whether a failure has been told of.
fn folder_path(builder: &Builder) -> Words<'_> {
    Words(builder, builder.shared_zeros(c"polynest.profile.folder", linux::PATH_MAX + WORD, 8))
}

fn locate_folder(builder: &Builder) {
    let (context, function, folder) = (builder.context(), builder.function(), folder_path(builder));
    let (byte, int, pointer) = (context.int(8), context.int(32), context.pointer());
    only_if(builder, builder.not(is_set(builder, folder.get(0))), || {
        let default = function.add_text(DEFAULT_FOLDER);
        let given = builder.call_external(c"getenv", pointer, &[function.add_text(FOLDER_VARIABLE)]);
        let given = builder.select(is_set(builder, given), given, default);
        let name = builder.select(is_set(builder, builder.load(byte, given, 1)), given, default);
        let length = builder.call_external(c"strnlen", context.int(64), &[name, builder.index(linux::PATH_MAX - 2)]);
        let start = builder.local(byte.array(linux::PATH_MAX as u64), 1);
        let each = Count::begin(builder, builder.index(0), length);
        let letter = builder.load(byte, builder.offset(name, each.index), 1);
        builder.store(context.int(16).zero(), builder.offset(start, each.index), 1);
        builder.store(letter, builder.offset(start, each.index), 1);
        let is_last = builder.less(builder.sub(length, each.index), builder.index(2));
        only_if(builder, builder.or(is_last, builder.not(builder.differs(letter, byte.int(b'/'.into())))), || {
            builder.call_external(c"mkdirat", int, &[int.int(linux::AT_FDCWD), start, int.int(0o777)]);
        });
        each.end(builder);
        let found = builder.call_external(c"realpath", pointer, &[name, folder.1]);
        only_if(builder, builder.not(is_set(builder, found)), || folder.set(0, builder.index(0)));
    });
}

/// Each process writes the same bytes and asks for the same length, so any number of them may do so at once.
fn open_file(builder: &Builder, state: Words) {
    use linux::*;
    let (context, folder) = (builder.context(), folder_path(builder));
    let (int, word, zero) = (context.int(32), context.int(64), builder.index(0));
    let head_bytes = state.get(state::HEAD_BYTES);
    let sizes = builder.mul(state.get(state::SIZE_COUNT), builder.index(2 * WORD));
    let bytes = builder.add(head_bytes, builder.add(state.get(state::SIZES_OFFSET), sizes));
    let failed = builder.function().add_block(c"polynest.failed");
    let open = |within, name, flags| {
        let opened = builder.call_external(c"openat", int, &[within, name, int.int(flags | O_CLOEXEC), int.int(0o666)]);
        (opened, builder.at_most(int.zero(), opened))
    };
    let close = |opened| _ = builder.call_external(c"close", int, &[opened]);

    let (within, is_open) = open(int.int(AT_FDCWD), folder.1, 0);
    builder.continue_if(is_open, failed);
    let (file, is_open) = open(within, state.follow(state::NAME).1, O_RDWR | O_CREAT);
    close(within);
    builder.continue_if(is_open, failed);
    let written = builder.call_external(c"pwrite", word, &[file, state.follow(state::HEAD).1, head_bytes, zero]);
    // On a full disk, a store to a page that has no block yet would end the program.
    let refusal = builder.call_external(c"posix_fallocate", int, &[file, zero, bytes]);
    let request = [context.pointer().zero(), bytes, int.int(PROT_READ_WRITE), int.int(MAP_SHARED), file, zero];
    let map = builder.cast(Opcode::LLVMPtrToInt, builder.call_external(c"mmap", context.pointer(), &request), word);
    close(file);
    let faults = [builder.differs(written, head_bytes), is_set(builder, refusal), builder.less(map, zero)];
    builder.continue_if(builder.not(builder.any(faults)), failed);
    state.set(state::COUNTERS, builder.add(map, head_bytes));
    let done = builder.function().add_block(c"polynest.join");
    builder.jump(done);

    builder.move_to(failed);
    state.set(state::COUNTERS, builder.index(state::FAILED));
    only_if(builder, builder.not(is_set(builder, builder.fetch_add(folder.at(PATH_MAX), builder.index(1)))), || {
        let message = format!("polynest: warning: cannot write into ${FOLDER_VARIABLE}, or else {DEFAULT_FOLDER}");
        builder.call_external(c"perror", context.void(), &[builder.function().add_text(&message)]);
    });
    builder.jump(done);
    builder.move_to(done);
}

fn now(builder: &Builder) -> Value {
    let (int, word) = (builder.context().int(32), builder.context().int(64));
    let time = Words(builder, builder.local(word.array(2), 8));
    builder.call_external(c"clock_gettime", int, &[int.int(linux::CLOCK_MONOTONIC), time.1]);
    builder.add(builder.mul(time.get(0), builder.index(1_000_000_000)), time.get(WORD))
}

fn enter(builder: &Builder, given: &[Value], open: Function, begin: Function) {
    let (state, visit, void) = (Words(builder, given[0]), Words(builder, given[1]), builder.context().void());
    only_if(builder, builder.not(is_set(builder, state.get(state::COUNTERS))), || {
        builder.call(open, void, &[state.1]);
    });
    only_if(builder, builder.differs(state.get(state::COUNTERS), builder.index(state::FAILED)), || {
        let stack = builder.cast(Opcode::LLVMPtrToInt, visit.1, builder.context().int(64));
        let thread = builder.binary(Opcode::LLVMLShr, stack, builder.index(STACK_BITS));
        let number = hash_bits(builder, thread, builder.index(STRIPES.ilog2().into()));
        let stripe = state.follow(state::COUNTERS).plus(builder.mul(number, builder.index(STRIPE_BYTES)));
        let calls = builder.fetch_add(stripe.at(CALLS), builder.index(1));
        visit.set(visit::STRIPE, stripe.1);
        visit.set(visit::WEIGHT, builder.index(0));
        visit.set(visit::OUTER_OUTCOME, outcome::get(builder));
        outcome::set(builder, builder.index(OTHER_SIZES));
        let rarity = state.get(state::RARITY);
        only_if(builder, builder.not(is_set(builder, hash_bits(builder, calls, rarity))), || {
            visit.set(visit::WEIGHT, shifted(builder, builder.index(1), rarity));
            builder.call(begin, void, given);
        });
    });
}

fn leave(builder: &Builder, given: &[Value], end: Function) {
    let (state, visit) = (Words(builder, given[0]), Words(builder, given[1]));
    only_if(builder, is_set(builder, visit.get(visit::STRIPE)), || {
        only_if(builder, is_set(builder, visit.get(visit::WEIGHT)), || {
            builder.call(end, builder.context().void(), given);
        });
        let own = outcome::get(builder);
        only_if(builder, builder.differs(own, builder.index(OTHER_SIZES)), || {
            let counter = state.follow(state::COUNTERS).plus(builder.mul(own, builder.index(WORD)));
            builder.fetch_add(counter.at(OUTCOMES), builder.index(1));
        });
        outcome::set(builder, visit.get(visit::OUTER_OUTCOME));
        visit.set(visit::STRIPE, builder.index(0));
    });
}

fn begin_sample(builder: &Builder, state: Words, visit: Words) {
    let sizes = state.follow(state::COUNTERS).plus(state.get(state::SIZES_OFFSET));
    let each = Count::begin(builder, builder.index(0), state.get(state::SIZE_COUNT));
    let size = visit.plus(builder.mul(each.index, builder.index(WORD))).get(visit::SIZES);
    let ends = sizes.plus(builder.mul(each.index, builder.index(2 * WORD)));
    builder.fetch_max(ends.at(0), builder.sub(builder.index(SIZE_BIAS), size));
    builder.fetch_max(ends.at(WORD), builder.add(builder.index(SIZE_BIAS), size));
    each.end(builder);
    // One reading's own time lies within the call's, and is left out.
    let (first, second) = (now(builder), now(builder));
    visit.set(
        visit::START,
        builder.add(second, builder.least(builder.sub(second, first), builder.index(SLOWEST_CLOCK))),
    );
}

fn end_sample(builder: &Builder, state: Words, visit: Words) {
    let (zero, one) = (builder.index(0), builder.index(1));
    let time = builder.greatest(builder.sub(now(builder), visit.get(visit::START)), zero);
    builder.fetch_add(visit.follow(visit::STRIPE).at(NANOSECONDS), builder.mul(time, visit.get(visit::WEIGHT)));
    let (samples, sampled) =
        (builder.add(state.get(state::SAMPLES), one), builder.add(state.get(state::SAMPLED), time));
    state.set(state::SAMPLES, samples);
    state.set(state::SAMPLED, sampled);

    // Calls that have become long are noticed at once.
    let rarity = state.get(state::RARITY);
    let (work, wanted) = (shifted(builder, sampled, rarity), NANOSECONDS_PER_SAMPLE * SAMPLES_PER_CHOICE);
    let is_too_rare = builder.less(builder.index(4 * wanted), work);
    only_if(builder, builder.or(is_too_rare, builder.at_most(builder.index(SAMPLES_PER_CHOICE), samples)), || {
        let change = builder.select(builder.less(work, builder.index(wanted)), one, zero);
        let rarity = builder.add(rarity, builder.select(is_too_rare, builder.index(-1), change));
        state.set(state::RARITY, builder.least(builder.greatest(rarity, zero), builder.index(GREATEST_RARITY)));
        state.set(state::SAMPLES, zero);
        state.set(state::SAMPLED, zero);
    });
}
