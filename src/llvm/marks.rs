//! What the source says about a function: its annotations, the markers of its nests and its name as written.

use std::ffi::{CStr, c_char};

use inkwell::llvm_sys::LLVMAttributeFunctionIndex;
use inkwell::llvm_sys::core::{
    LLVMAddAttributeAtIndex, LLVMCreateEnumAttribute, LLVMGetEnumAttributeAtIndex, LLVMGetEnumAttributeKindForName,
};
use inkwell::llvm_sys::prelude::LLVMValueRef;

use super::{Function, Value, owned_text};

unsafe extern "C" {
    fn polynest_has_annotation(function: LLVMValueRef, text: *const c_char) -> bool;
    fn polynest_apply_markers(function: LLVMValueRef, name: *const c_char) -> u32;
    fn polynest_demangled_name(function: LLVMValueRef) -> *mut c_char;
}

// SAFETY, for each block: the function and its module are live.
impl Function {
    /// Whether the function was declared with `__attribute__((annotate(text)))`.
    pub fn has_annotation(self, text: &CStr) -> bool {
        unsafe { polynest_has_annotation(self.0, text.as_ptr()) }
    }

    /// Gives a hint of this name to the nest after each marker of this name, once. Returns how many have no nest.
    pub fn apply_markers(self, name: &CStr) -> u32 {
        unsafe { polynest_apply_markers(self.0, name.as_ptr()) }
    }

    /// The name with its scopes but without parameters, if it is mangled as C++ or Rust mangle.
    pub fn demangled_name(self) -> Option<String> {
        let name = unsafe { polynest_demangled_name(self.0) };
        (!name.is_null()).then(|| unsafe { owned_text(name) })
    }

    /// Whether a pointer is an argument that the source has declared `restrict`, or that its language takes for that.
    pub fn is_restricted(self, pointer: Value) -> bool {
        let name = "noalias";
        self.arguments().into_iter().zip(1..).any(|(argument, index)| unsafe {
            let kind = LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len());
            argument == pointer && !LLVMGetEnumAttributeAtIndex(self.0, index, kind).is_null()
        })
    }

    pub fn forbid_inlining(self) {
        let name = "noinline";
        unsafe {
            let kind = LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len());
            let attribute = LLVMCreateEnumAttribute(self.context().0, kind, 0);
            LLVMAddAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, attribute);
        }
    }
}
