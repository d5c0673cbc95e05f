//! Makes room for a call in front of a loop.

use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMMetadataRef, LLVMValueRef};

use super::{Block, DebugLocation, Function};

unsafe extern "C" {
    fn polynest_split_off_end(block: LLVMBasicBlockRef) -> LLVMBasicBlockRef;
    fn polynest_unplaced(function: LLVMValueRef) -> LLVMMetadataRef;
}

impl Block {
    /// Moves the terminator to a new block, which this one then jumps to, and which its successors' phis name.
    pub fn split_off_end(self) -> Self {
        // SAFETY: the block is live and finished.
        Self(unsafe { polynest_split_off_end(self.0) })
    }
}

impl Function {
    /// A location without a line, if the function has debug information. Its calls then need one.
    pub fn unplaced(self) -> Option<DebugLocation> {
        // SAFETY: the function is live.
        DebugLocation::new(unsafe { polynest_unplaced(self.0) })
    }
}
