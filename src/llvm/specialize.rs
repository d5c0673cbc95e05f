//! Twins of nests, in which conditions that the nest does not change are constants.

use std::ffi::{CStr, c_char, c_void};

use inkwell::llvm_sys::core::{LLVMBasicBlockAsValue, LLVMValueAsBasicBlock};
use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};

use super::{Analyses, Block, Function, Value};

unsafe extern "C" {
    fn polynest_copy_function(function: LLVMValueRef, values: *mut Value, count: usize) -> LLVMValueRef;
    fn polynest_add_twin(
        header: LLVMBasicBlockRef,
        flags: *const Value,
        truths: *const bool,
        count: usize,
        hint: *const c_char,
        number: u32,
    );
    fn polynest_forget_analyses(manager: *mut c_void, function: LLVMValueRef);
}

/// An outermost nest in simple and LCSSA form, and the values that its twin has for instructions from before it.
#[derive(Clone)]
pub struct Twin {
    pub header: Block,
    pub flags: Vec<(Value, bool)>,
}

/// A copy of a function to try things on. Dropping it deletes it.
pub struct Trial(pub Analyses);

impl Drop for Trial {
    fn drop(&mut self) {
        self.0.forget();
        self.0.function.delete();
    }
}

// SAFETY, for each block: the function and the manager are live, and the lists outlive the calls.
impl Analyses {
    fn forget(&self) {
        unsafe { polynest_forget_analyses(self.manager, self.function.0) }
    }

    fn of(&self, function: Function) -> Self {
        unsafe { Self::from_raw(function.0, self.manager, self.forecasts.host) }
    }

    /// Adds the twins, each with its number as a hint, and runs some passes. These analyses give way to the new ones.
    pub fn with_twins(&self, twins: &[Twin], hint: &CStr, passes: &CStr) -> Self {
        self.forget();
        for (Twin { header, flags }, number) in twins.iter().zip(0..) {
            let (flags, truths): (Vec<_>, Vec<_>) = flags.iter().copied().unzip();
            unsafe { polynest_add_twin(header.0, flags.as_ptr(), truths.as_ptr(), flags.len(), hint.as_ptr(), number) };
        }
        self.function.run_passes(passes);
        self.of(self.function)
    }

    /// The same on a copy of the function.
    pub fn try_twins(&self, twins: &[Twin], hint: &CStr, passes: &CStr) -> Trial {
        let parts = |twin: &Twin| {
            let header = Value(unsafe { LLVMBasicBlockAsValue(twin.header.0) });
            [header].into_iter().chain(twin.flags.iter().map(|flag| flag.0)).collect::<Vec<_>>()
        };
        let mut values: Vec<_> = twins.iter().flat_map(parts).collect();
        let copy = Function(unsafe { polynest_copy_function(self.function.0, values.as_mut_ptr(), values.len()) });
        let mut values = values.into_iter();
        let mut next = || values.next().expect("each part has its copy");
        let copied = |twin: &Twin| Twin {
            header: Block(unsafe { LLVMValueAsBasicBlock(next().0) }),
            flags: twin.flags.iter().map(|flag| (next(), flag.1)).collect(),
        };
        let twins: Vec<_> = twins.iter().map(copied).collect();
        Trial(self.of(copy).with_twins(&twins, hint, passes))
    }
}
