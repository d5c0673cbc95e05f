//! The functions that find the profile's folder when a program starts, and map a nest's file when it first runs.

use super::file::{RUN, WORD};
use super::words::{Clock, Words, define, is_set, is_zero, now, only_if, state};
use super::{DEFAULT_FOLDER, FOLDER_VARIABLE};
use crate::llvm::{Architecture, Builder, Function, Opcode, Value};
use crate::scaffold::control::Count;
use crate::scaffold::runtime::keeping_errno;

// Linux has the same values on x86-64 and AArch64.
const PATH_MAX: i64 = 4096;
const AT_FDCWD: i64 = -100;
const O_RDWR: i64 = 0o2;
const O_CREAT: i64 = 0o100;
const O_CLOEXEC: i64 = 0o2_000_000;
const PROT_READ_WRITE: i64 = 3;
const MAP_SHARED: i64 = 1;

// The numbers of system calls on x86-64 and on AArch64.
const OPENAT: [i64; 2] = [257, 56];
const PWRITE: [i64; 2] = [18, 68];
const CLOSE: [i64; 2] = [3, 57];

/// What all objects of a program or library share. It starts with the folder's absolute path, or nothing.
mod shared {
    pub const HAS_WARNED: i64 = super::PATH_MAX;
    pub const STARTED: i64 = HAS_WARNED + 8;
    pub const BYTES: i64 = STARTED + 8;
}

fn shared_words(builder: &Builder) -> Words<'_> {
    Words(builder, builder.shared_zeros(c"polynest.profile.folder", shared::BYTES, 8))
}

/// The function that takes a nest's state, and gives it counters unless it is called from within itself.
pub fn opener(parent: Function) -> Function {
    let locate = define(parent, c"polynest.profile.locate", 0, |builder, _| {
        keeping_errno(builder, || locate_folder(builder));
        // The program may change its directory before its first nest.
        builder.function().run_at_start();
    });
    define(parent, c"polynest.profile.open", 1, |builder, given| {
        // A program may have a `getenv` of its own, with a nest in it.
        let is_busy = Words(builder, builder.function().thread_word(c"polynest.profile.busy"));
        only_if(builder, is_zero(builder, is_busy.get(0)), || {
            is_busy.set(0, builder.index(1));
            builder.call(locate, builder.context().void(), &[]);
            keeping_errno(builder, || open_file(builder, Words(builder, given[0])));
            is_busy.set(0, builder.index(0));
        });
    })
}

fn locate_folder(builder: &Builder) {
    let (context, function, folder) = (builder.context(), builder.function(), shared_words(builder));
    let (byte, int, pointer) = (context.int(8), context.int(32), context.pointer());
    only_if(builder, is_zero(builder, folder.get(shared::STARTED)), || {
        folder.set(shared::STARTED, now(builder, Clock::Calendar));
    });
    only_if(builder, is_zero(builder, folder.get(0)), || {
        let default = function.add_text(DEFAULT_FOLDER);
        let given = builder.call_external(c"getenv", pointer, &[function.add_text(FOLDER_VARIABLE)]);
        let given = builder.select(is_set(builder, given), given, default);
        let name = builder.select(is_set(builder, builder.load(byte, given, 1)), given, default);
        let length = builder.call_external(c"strnlen", context.int(64), &[name, builder.index(PATH_MAX - 2)]);
        let start = builder.local(byte.array(PATH_MAX as u64), 1);
        let each = Count::begin(builder, builder.index(0), length);
        let letter = builder.load(byte, builder.offset(name, each.index), 1);
        builder.store(context.int(16).zero(), builder.offset(start, each.index), 1);
        builder.store(letter, builder.offset(start, each.index), 1);
        let is_last = builder.less(builder.sub(length, each.index), builder.index(2));
        only_if(builder, builder.or(is_last, builder.not(builder.differs(letter, byte.int(b'/'.into())))), || {
            builder.call_external(c"mkdirat", int, &[int.int(AT_FDCWD), start, int.int(0o777)]);
        });
        each.end(builder);
        let found = builder.call_external(c"realpath", pointer, &[name, folder.1]);
        only_if(builder, is_zero(builder, found), || folder.set(0, builder.index(0)));
    });
}

/// The C library's own functions would act on a thread's cancellation, and a program may have a variable `close`.
fn system_call(builder: &Builder, numbers: [i64; 2], arguments: &[Value]) -> Value {
    let parent = builder.function();
    let number = builder.index(numbers[usize::from(parent.architecture() == Architecture::AArch64)]);
    builder.call_external(c"syscall", builder.context().int(64), &[&[number], arguments].concat())
}

/// Each process writes the same bytes and asks for the same length, so any number of them may do so at once.
fn open_file(builder: &Builder, state: Words) {
    let (context, folder) = (builder.context(), shared_words(builder));
    let (int, word, zero) = (context.int(32), context.int(64), builder.index(0));
    let head_bytes = state.get(state::HEAD_BYTES);
    let sizes = builder.mul(state.get(state::SIZE_COUNT), builder.index(2 * WORD));
    let bytes = builder.add(head_bytes, builder.add(state.get(state::SIZES_OFFSET), sizes));
    let failed = builder.function().add_block(c"polynest.failed");
    let open = |within, name, flags| {
        let opened = system_call(builder, OPENAT, &[within, name, word.int(flags | O_CLOEXEC), word.int(0o666)]);
        (opened, builder.at_most(zero, opened))
    };

    let (within, is_open) = open(word.int(AT_FDCWD), folder.1, 0);
    builder.continue_if(is_open, failed);
    let (file, is_open) = open(within, state.follow(state::NAME).1, O_RDWR | O_CREAT);
    system_call(builder, CLOSE, &[within]);
    builder.continue_if(is_open, failed);
    let written = system_call(builder, PWRITE, &[file, state.follow(state::HEAD).1, head_bytes, zero]);
    let number = builder.resize(file, int, true);
    // On a full disk, a store to a page that has no block yet would end the program.
    let refusal = builder.call_external(c"posix_fallocate", int, &[number, zero, bytes]);
    let request = [context.pointer().zero(), bytes, int.int(PROT_READ_WRITE), int.int(MAP_SHARED), number, zero];
    let map = Words(builder, builder.call_external(c"mmap", context.pointer(), &request));
    system_call(builder, CLOSE, &[file]);
    let is_unmapped = builder.less(builder.cast(Opcode::LLVMPtrToInt, map.1, word), zero);
    let faults = [builder.differs(written, head_bytes), is_set(builder, refusal), is_unmapped];
    builder.continue_if(builder.not(builder.any(faults)), failed);
    let counters = map.plus(head_bytes);
    builder.fetch_max(counters.at(RUN), folder.get(shared::STARTED));
    state.set(state::COUNTERS, counters.1);
    let done = builder.function().add_block(c"polynest.join");
    builder.jump(done);

    builder.move_to(failed);
    // Another thread may have succeeded, and be counting.
    builder.fetch_max(state.at(state::COUNTERS), builder.index(state::FAILED));
    only_if(builder, is_zero(builder, builder.fetch_add(folder.at(shared::HAS_WARNED), builder.index(1))), || {
        let message = format!("polynest: warning: cannot write into ${FOLDER_VARIABLE}, or else {DEFAULT_FOLDER}");
        builder.call_external(c"perror", context.void(), &[builder.function().add_text(&message)]);
    });
    builder.jump(done);
    builder.move_to(done);
}
