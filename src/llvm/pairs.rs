//! Clang passes small structs of floats as vectors of two, and an accumulator of such a type becomes a vector phi.

use std::ffi::c_void;
use std::ptr::NonNull;

use inkwell::llvm_sys::prelude::LLVMValueRef;

use super::Function;

unsafe extern "C" {
    fn polynest_split_pairs(function: LLVMValueRef) -> Option<NonNull<c_void>>;
    fn polynest_finish_pairs(pairs: NonNull<c_void>, undo: bool);
}

/// While this lives, the function has scalar phis and selects in place of those of pairs. Dropping it undoes that.
pub struct SplitPairs(Option<NonNull<c_void>>);

// SAFETY, for each block: the function is live, and the bridge's record is finished once.
impl SplitPairs {
    pub fn new(function: Function) -> Self {
        Self(unsafe { polynest_split_pairs(function.0) })
    }

    /// Must come before any other change to the function.
    pub fn keep(mut self) {
        self.finish(false);
    }

    fn finish(&mut self, undo: bool) {
        self.0.take().into_iter().for_each(|pairs| unsafe { polynest_finish_pairs(pairs, undo) });
    }
}

impl Drop for SplitPairs {
    fn drop(&mut self) {
        self.finish(true);
    }
}
