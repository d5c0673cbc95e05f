//! New functions that are compiled just as the one that they come from.

use crate::llvm::{Function, Type};

/// The string attribute on every function that the pass has made.
const GENERATED_FUNCTION: &str = "polynest-generated";

/// The built-in attributes that say how to compile a function, as opposed to what it does.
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
    "ssp",
    "sspreq",
    "sspstrong",
    "strictfp",
    "uwtable",
    "vscale_range",
];

impl Function {
    pub fn is_generated(self) -> bool {
        self.string_attribute(GENERATED_FUNCTION).is_some()
    }
}

pub fn add_sibling(parent: Function, suffix: &str, ty: Type) -> Function {
    let name = parent.name();
    // A worker is named after the function that its parent will become a part of.
    let stem = name.rsplit_once(".region").filter(|_| parent.is_generated()).map_or(&*name, |(stem, _)| stem);
    let sibling = parent.add_sibling(&format!("{stem}.{suffix}"), ty);
    let describes_parent = |key: &str| key.starts_with("alloc-") || key.starts_with("dontcall-");
    sibling.copy_attributes(parent, INHERITED, |key| !describes_parent(key));
    sibling.add_attribute("nounwind");
    sibling.set_string_attribute(GENERATED_FUNCTION, "");
    sibling
}
