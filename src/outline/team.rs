//! The threads of the OpenMP runtime: how many there are, and how they start on a worker.

use std::ffi::CStr;

use super::capture::capture;
use super::environment::Environment;
use super::signals::may_be_in_handler;
use crate::llvm::{Builder, Function, Value};
use crate::scaffold::add_sibling;
use crate::scaffold::control::{Slot, When};
use crate::scaffold::runtime::keeping_errno;

/// The process that loaded the code.
const FIRST_PROCESS: &CStr = c"polynest.process";
const CONSTRUCTOR: &CStr = c"polynest.start";
/// A function that only libomp has.
const LIBOMP_ENTRY: &CStr = c"__kmpc_fork_call";

/// The most threads that take part in a region's parallel loops; at least one.
///
/// The first question starts the runtime, which takes milliseconds, so it is put only if `is_wanted`.
pub fn team_size(builder: &Builder, is_wanted: Value) -> Value {
    let (int, size) = (builder.context().int(32), Slot::new(builder, builder.index(1)));
    let wanted = When::begin(builder, is_wanted);
    let is_safe = builder.not(keeping_errno(builder, || may_be_in_handler(builder)));
    let can_start = When::begin(builder, builder.and(is_safe, can_start_threads(builder)));
    let ask = |question| builder.call_external(question, int, &[]);
    let most = keeping_errno(builder, || builder.least(ask(c"omp_get_max_threads"), ask(c"omp_get_thread_limit")));
    // Inside a parallel region, the program's own threads have the cores.
    let is_nested = builder.differs(keeping_errno(builder, || ask(c"omp_in_parallel")), int.zero());
    let most = builder.select(is_nested, int.zero(), most);
    size.set(builder, builder.greatest(builder.resize(most, builder.context().int(64), true), builder.index(1)));
    can_start.end(builder);
    wanted.end(builder);
    size.get(builder)
}

/// In a forked child, libomp starts new threads, whereas libgomp would wait forever for those of the parent.
fn can_start_threads(builder: &Builder) -> Value {
    let int = builder.context().int(32);
    let libomp = builder.function().optional(LIBOMP_ENTRY, builder.context().void().function(&[])).as_value();
    let can_start = Slot::new(builder, builder.boolean(true));
    let is_other_runtime = When::begin(builder, builder.not(builder.differs(libomp, libomp.ty().zero())));
    let first = builder.load(int, first_process(builder), 4);
    can_start.set(builder, builder.not(builder.differs(first, builder.call_external(c"getpid", int, &[]))));
    is_other_runtime.end(builder);
    can_start.get(builder)
}

fn first_process(builder: &Builder) -> Value {
    builder.shared_zeros(FIRST_PROCESS, 4, 4)
}

/// Makes a module with parallel loops note its process when it loads: the program may start libgomp's threads by
/// itself, and fork before any of our loops has run.
pub fn note_first_process(parent: Function) {
    if parent.neighbour(CONSTRUCTOR).is_some() {
        return;
    }
    let context = parent.context();
    let constructor = parent.add_sibling(&CONSTRUCTOR.to_string_lossy(), context.void().function(&[]));
    constructor.compile_like(parent);
    let builder = Builder::at_end(constructor.add_block(c"start"));
    builder.store(builder.call_external(c"getpid", context.int(32), &[]), first_process(&builder), 4);
    builder.ret(None);
    constructor.run_at_start();
}

/// Removes from a function's module what only parallel loops that are gone have used.
pub fn forget_unused(function: Function) {
    function.forget_zeros(FIRST_PROCESS);
}

/// Calls `worker` with `record` and a thread's number on each of `threads`, in this thread's floating-point mode, and
/// raises here the flags that they raised.
pub fn launch(builder: &Builder, worker: Function, record: Value, threads: Value) {
    let context = builder.context();
    let (void, int, word) = (context.void(), context.int(32), context.int(64));
    let (callers, raised) = (Environment::read(builder), builder.local(word, 8));
    builder.store(callers.flags, raised, 8);

    // Arithmetic may move across a change of mode within one function, so this one has none.
    let entry = add_sibling(builder.function(), "thread", void.function(&[context.pointer()]));
    let thread = Builder::at_end(entry.add_block(c"start"));
    let number = thread.resize(thread.call_external(c"omp_get_thread_num", int, &[]), word, true);
    let own = Environment::read(&thread);
    callers.write(&thread);
    thread.call(worker, void, &[record, number]);
    thread.fetch_or(raised, Environment::read(&thread).flags);
    own.write(&thread);
    thread.ret(None);

    let arguments = [entry.as_value(), capture(builder, entry), builder.resize(threads, int, true), int.zero()];
    builder.call_external(c"GOMP_parallel", void, &arguments);
    Environment { flags: builder.load(word, raised, 8), ..callers }.write(builder);
}
