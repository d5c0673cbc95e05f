//! Safe wrappers over LLVM's C interface and the C++ bridge.
//!
//! Handles are plain copies of LLVM's pointers. They are valid during one run of the pass over one function, and
//! the crate never lets one outlive that run; the `unsafe` blocks in this folder rest on that.

mod allocation;
mod analyses;
mod builder;
mod costs;
mod declarations;
mod edit;
mod evolution;
mod features;
mod forecast;
mod function;
mod globals;
mod handles;
mod install;
mod intrinsic;
mod location;
mod loops;
mod machine;
mod marks;
mod module;
mod pairs;
mod pass;
mod runtime;
mod scalars;
mod source;
mod specialize;
mod split;
mod text;
mod triple;
mod types;
mod value;
mod version;

use std::ffi::{CStr, c_char, c_void};

pub use allocation::Heap;
pub use analyses::{Analyses, RemarkKind};
pub use builder::Builder;
pub use costs::{Core, CostModel, LegalAccesses};
pub use declarations::{LoopVariable, LowerBound, Sighting};
pub use evolution::{OwnAnalyses, OwnScev, ScevKind, SourceScev};
pub use features::OtherTarget;
pub use function::{Block, Function};
pub use handles::Handles;
pub use inkwell::llvm_sys::{
    LLVMIntPredicate as IntPredicate, LLVMOpcode as Opcode, LLVMRealPredicate as RealPredicate,
};
pub use install::Splice;
pub use location::DebugLocation;
pub use loops::Loop;
pub use machine::Machine;
pub use module::{Module, bitcode_producer, exit_on_fatal_error, show_remarks, version};
pub use pairs::SplitPairs;
pub use pass::{Pass, PassBuilder, declare_option, foreign_library, given_options, optimization_level, usage_error};
pub use specialize::{Lull, Twin};
pub use triple::{Architecture, System};
pub use types::{Context, Type};
pub use value::Value;
pub use version::{LIFETIME_OPERAND, MAJOR, PluginInfo, SPLICE_ONE_LANE, WHOLE_AVX512};

type Push = extern "C" fn(*mut c_void, *mut c_void);

/// Gathers the elements that a bridge function pushes.
fn collect<T>(fill: impl FnOnce(*mut c_void, Push)) -> Vec<*mut T> {
    extern "C" fn push(list: *mut c_void, element: *mut c_void) {
        // SAFETY: `list` is the vector below, which outlives the bridge call.
        unsafe { (*list.cast::<Vec<*mut c_void>>()).push(element) }
    }
    let mut list: Vec<*mut c_void> = Vec::new();
    fill((&raw mut list).cast(), push);
    list.into_iter().map(<*mut c_void>::cast).collect()
}

/// Copies text that LLVM keeps.
///
/// # Safety
/// `text` is null or points to `length` bytes.
unsafe fn borrowed_text(text: *const c_char, length: usize) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(text.cast(), length) }).into_owned()
}

/// Copies and frees text that LLVM allocated.
///
/// # Safety
/// `text` is a C string from `malloc` that nothing else frees.
unsafe fn owned_text(text: *mut c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe {
        let copy = CStr::from_ptr(text).to_string_lossy().into_owned();
        inkwell::llvm_sys::core::LLVMDisposeMessage(text);
        copy
    }
}
