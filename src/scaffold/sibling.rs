//! New functions that are compiled just as the one that they come from.

use crate::llvm::{Architecture, Function, Type};

/// The string attribute on every function that the pass has made.
const GENERATED_FUNCTION: &str = "polynest-generated";

/// The built-in attributes that say how to compile a function, as opposed to what it does.
///
/// `ssp` and `sspstrong` would make new code call the C library where its parent does not.
const INHERITED: &[&str] = &[
    "disable_sanitizer_instrumentation",
    "fn_ret_thunk_extern",
    "minsize",
    "nocf_check",
    "noimplicitfloat",
    "noprofile",
    "noredzone",
    "nosanitize_bounds",
    "nosanitize_coverage",
    "null_pointer_is_valid",
    "optsize",
    "safestack",
    "sanitize_address",
    "sanitize_hwaddress",
    "sanitize_memory",
    "sanitize_memtag",
    "sanitize_thread",
    "shadowcallstack",
    "speculative_load_hardening",
    "sspreq",
    "strictfp",
    "uwtable",
    "vscale_range",
];

/// The starts of the string attributes that are about the user's function, and about no part of it.
const PARENTS_OWN: [&str; 4] = ["alloc-", "dontcall-", "instrument-function-", "warn-stack-size"];
/// These keep LLVM from turning new loops into calls, for which the program may have no library.
const NO_CALLS: [&str; 3] = ["no-builtin-memcpy", "no-builtin-memmove", "no-builtin-memset"];

impl Function {
    pub fn is_generated(self) -> bool {
        self.string_attribute(GENERATED_FUNCTION).is_some()
    }

    /// Such a function is never inlined, which would put its frame into the caller's.
    pub fn mark_as_generated(self) {
        ["noinline", "nounwind"].into_iter().for_each(|attribute| self.add_attribute(attribute));
        NO_CALLS.into_iter().chain([GENERATED_FUNCTION]).for_each(|key| self.set_string_attribute(key, ""));
    }

    /// Gives a new function its parent's target and instrumentation, and marks it as the pass's own.
    pub fn compile_like(self, parent: Self) {
        self.copy_attributes(parent, INHERITED, |key| !PARENTS_OWN.iter().any(|own| key.starts_with(own)));
        self.mark_as_generated();
        // An entry point that is written as a function misaligns the stack of all that it calls. Scalar loops survive that,
        // but a spill of a vector would not.
        let is_bare = parent.has_sibling("_start")
            || parent.name() == "_start"
            || parent.string_attribute("no-builtins").is_some();
        if is_bare && parent.architecture() == Architecture::X86 {
            self.set_string_attribute("stackrealign", "");
        }
        // AArch64's outlined atomics are calls into the compiler's library.
        if let Some(features) = self.string_attribute("target-features") {
            self.set_string_attribute("target-features", &features.replace("+outline-atomics", "-outline-atomics"));
        }
    }
}

pub fn add_sibling(parent: Function, suffix: &str, ty: Type) -> Function {
    let name = parent.name();
    // A worker is named after the user's function too.
    let stem = name.rsplit_once(".polynest").filter(|_| parent.is_generated()).map_or(&*name, |(stem, _)| stem);
    // LLVM's own numbers would also count the functions that were given up, and so depend on what was tried.
    let mut names = [format!("{stem}.{suffix}")].into_iter().chain((1..).map(|at| format!("{stem}.{suffix}.{at}")));
    let own = names.find(|own| *own != name && !parent.has_sibling(own)).expect("there is no last number");
    let sibling = parent.add_sibling(&own, ty);
    sibling.compile_like(parent);
    sibling.copy_section(parent);
    sibling
}
