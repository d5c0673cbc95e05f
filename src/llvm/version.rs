//! All of LLVM's C interface and IR that differs between the versions that polynest serves. `bridge/version.h` has the rest.
//!
//! A Cargo feature chooses the version. Each module below has the same items.

use std::ffi::{CStr, c_char};

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::ir_reader;
use inkwell::llvm_sys::prelude::*;

use super::PassBuilder;

#[cfg(feature = "llvm21")]
pub use v21::*;
#[cfg(feature = "llvm22")]
pub use v22::*;

/// LLVM's `PassPluginLibraryInfo`.
#[repr(C)]
pub struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: extern "C" fn(PassBuilder),
    /// Null pointers.
    other_callbacks: [usize; OTHER_PLUGIN_CALLBACKS],
}

impl PluginInfo {
    pub fn new(name: &'static CStr, version: *const c_char, register: extern "C" fn(PassBuilder)) -> Self {
        let other_callbacks = Default::default();
        Self { api_version: PLUGIN_API_VERSION, name: name.as_ptr(), version, register, other_callbacks }
    }
}

// SAFETY, for each function: its caller passes live handles, as LLVM's function of the like name requires.
#[cfg(feature = "llvm22")]
mod v22 {
    use super::*;

    pub const MAJOR: u32 = 22;
    pub(super) const PLUGIN_API_VERSION: u32 = 2;
    pub(super) const OTHER_PLUGIN_CALLBACKS: usize = 1;
    /// Which operand of a lifetime marker is its variable.
    pub const LIFETIME_OPERAND: usize = 0;
    /// The operand that makes `llvm.vector.splice.right` take one lane from its first vector.
    pub const SPLICE_ONE_LANE: i64 = 1;
    /// The intrinsics that have another name than in the newest LLVM.
    pub const RENAMED_INTRINSICS: &[(&str, &str)] = &[];
    /// The features that AVX-512 needs for its whole registers.
    pub const WHOLE_AVX512: &[&str] = &[];

    pub unsafe fn case_value(switch: LLVMValueRef, successor: u32) -> LLVMValueRef {
        unsafe { LLVMGetSwitchCaseValue(switch, successor) }
    }

    pub unsafe fn get_or_insert_function(module: LLVMModuleRef, name: &CStr, ty: LLVMTypeRef) -> LLVMValueRef {
        unsafe { LLVMGetOrInsertFunction(module, name.as_ptr(), name.count_bytes(), ty) }
    }

    /// It frees the buffer, and returns whether it has failed.
    pub unsafe fn parse_ir(
        context: LLVMContextRef,
        buffer: LLVMMemoryBufferRef,
        module: &mut LLVMModuleRef,
        message: &mut *mut c_char,
    ) -> bool {
        let failed = unsafe { ir_reader::LLVMParseIRInContext2(context, buffer, module, message) } != 0;
        unsafe { LLVMDisposeMemoryBuffer(buffer) };
        failed
    }
}

#[cfg(feature = "llvm21")]
mod v21 {
    use super::*;

    pub const MAJOR: u32 = 21;
    pub(super) const PLUGIN_API_VERSION: u32 = 1;
    pub(super) const OTHER_PLUGIN_CALLBACKS: usize = 0;
    pub const LIFETIME_OPERAND: usize = 1;
    pub const SPLICE_ONE_LANE: i64 = -1;
    pub const WHOLE_AVX512: &[&str] = &["evex512"];
    pub const RENAMED_INTRINSICS: &[(&str, &str)] = &[
        ("llvm.vector.partial.reduce.add", "llvm.experimental.vector.partial.reduce.add"),
        ("llvm.vector.splice.right", "llvm.vector.splice"),
    ];

    pub unsafe fn case_value(switch: LLVMValueRef, successor: u32) -> LLVMValueRef {
        unsafe { LLVMGetOperand(switch, 2 * successor) }
    }

    pub unsafe fn get_or_insert_function(module: LLVMModuleRef, name: &CStr, ty: LLVMTypeRef) -> LLVMValueRef {
        let function = unsafe { LLVMGetNamedFunction(module, name.as_ptr()) };
        let alias = unsafe { LLVMGetNamedGlobalAlias(module, name.as_ptr(), name.count_bytes()) };
        let known = [function, alias].into_iter().find(|found| !found.is_null());
        known.unwrap_or_else(|| unsafe { LLVMAddFunction(module, name.as_ptr(), ty) })
    }

    pub unsafe fn parse_ir(
        context: LLVMContextRef,
        buffer: LLVMMemoryBufferRef,
        module: &mut LLVMModuleRef,
        message: &mut *mut c_char,
    ) -> bool {
        unsafe { ir_reader::LLVMParseIRInContext(context, buffer, module, message) != 0 }
    }
}

/// This version's name for what the newest LLVM calls so.
pub fn intrinsic_name(newest: &str) -> &str {
    RENAMED_INTRINSICS.iter().find(|(name, _)| *name == newest).map_or(newest, |(_, own)| own)
}
