//! Variables and constants that the pass adds to a module.

use std::ffi::CStr;

use inkwell::llvm_sys::LLVMLinkage;
use inkwell::llvm_sys::core::*;

use super::{Function, Value};

// SAFETY, for each block: the function and its module are live, and the lists and strings outlive their calls.
impl Function {
    fn add_global(self, name: &CStr, initial: Value) -> Value {
        unsafe {
            let global = LLVMAddGlobal(LLVMGetGlobalParent(self.0), initial.ty().0, name.as_ptr());
            LLVMSetInitializer(global, initial.0);
            LLVMSetLinkage(global, LLVMLinkage::LLVMInternalLinkage);
            Value(global)
        }
    }

    /// The address of constant bytes, and of a NUL after them.
    pub fn add_text(self, text: &str) -> Value {
        let bytes = unsafe { LLVMConstStringInContext2(self.context().0, text.as_ptr().cast(), text.len(), 0) };
        let global = self.add_global(c"polynest.text", Value(bytes));
        unsafe { LLVMSetGlobalConstant(global.0, 1) };
        global
    }

    /// The address of a new variable that starts with these constants.
    pub fn add_record(self, name: &CStr, fields: &[Value]) -> Value {
        let list = fields.as_ptr().cast_mut().cast();
        self.add_global(
            name,
            Value(unsafe { LLVMConstStructInContext(self.context().0, list, fields.len() as u32, 0) }),
        )
    }

    /// The module's 64-bit variable of this name, of which each thread has its own.
    pub fn thread_word(self, name: &CStr) -> Value {
        let known = Value::new(unsafe { LLVMGetNamedGlobal(LLVMGetGlobalParent(self.0), name.as_ptr()) });
        known.unwrap_or_else(|| {
            let global = self.add_global(name, self.context().int(64).zero());
            unsafe { LLVMSetThreadLocal(global.0, 1) };
            global
        })
    }
}
