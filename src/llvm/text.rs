//! Constant text for generated code.

use std::ffi::CString;

use inkwell::llvm_sys::core::LLVMBuildGlobalString;

use super::{Builder, Value};

impl Builder {
    pub fn text(&self, text: &str) -> Value {
        let text = CString::new(text.replace('\0', " ")).unwrap_or_default();
        // SAFETY: the builder stands in a function, and both strings end in a zero.
        Value(unsafe { LLVMBuildGlobalString(self.raw, text.as_ptr(), c"polynest.text".as_ptr()) })
    }
}
