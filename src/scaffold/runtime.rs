//! Calls to the C library that leave no trace in `errno`.

use std::ffi::CStr;

use crate::llvm::{Analyses, Builder, Function, Value};

/// The function of the target's C library that returns the address of this thread's `errno`.
fn errno_function(function: Function) -> Option<&'static CStr> {
    let known = [
        ("android", c"__errno"),
        ("linux", c"__errno_location"),
        ("apple", c"__error"),
        ("freebsd", c"__error"),
        ("netbsd", c"__errno"),
        ("openbsd", c"__errno"),
    ];
    let triple = function.triple();
    known.into_iter().find(|(system, _)| triple.contains(system)).map(|(_, name)| name)
}

/// Whether new code may use the heap and threads. It may not in a freestanding build, nor inside an allocator.
pub fn is_hosted(analyses: &Analyses) -> bool {
    let function = analyses.function();
    let is_provided = |name| analyses.has_library_function(name) && !function.module_defines(name);
    errno_function(function).is_some() && is_provided(c"malloc") && is_provided(c"free")
}

/// This thread's `errno`. Accesses are volatile, since LLVM assumes that some functions which set it do not.
pub struct Errno(Value);

impl Errno {
    pub fn locate(builder: &Builder) -> Self {
        let name = errno_function(builder.function()).expect("only hosted code calls the C library");
        Self(builder.call_external(name, builder.context().pointer(), &[]))
    }

    pub fn get(&self, builder: &Builder) -> Value {
        builder.load(builder.context().int(32), self.0, 4).make_volatile()
    }

    pub fn set(&self, builder: &Builder, value: Value) {
        builder.store(value, self.0, 4).make_volatile();
    }
}

pub fn keeping_errno<T>(builder: &Builder, emit: impl FnOnce() -> T) -> T {
    let errno = Errno::locate(builder);
    let saved = errno.get(builder);
    let result = emit();
    errno.set(builder, saved);
    result
}

/// The result is null if there is no memory.
pub fn allocate(builder: &Builder, bytes: Value) -> Value {
    keeping_errno(builder, || builder.call_external(c"malloc", builder.context().pointer(), &[bytes]))
}

pub fn release(builder: &Builder, memory: Value) {
    keeping_errno(builder, || builder.call_external(c"free", builder.context().void(), &[memory]));
}
