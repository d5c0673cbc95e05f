//! The loops of LLVM's loop info.

use std::ffi::{CStr, c_char, c_void};

use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMMetadataRef};

use super::{Block, DebugLocation, Push, Value, collect};

pub(super) type RawLoop = *mut c_void;

unsafe extern "C" {
    fn polynest_loop_parent(of: RawLoop) -> RawLoop;
    fn polynest_loop_header(of: RawLoop) -> LLVMBasicBlockRef;
    fn polynest_loop_latch(of: RawLoop) -> LLVMBasicBlockRef;
    fn polynest_loop_preheader(of: RawLoop) -> LLVMBasicBlockRef;
    fn polynest_loop_contains(of: RawLoop, block: LLVMBasicBlockRef) -> bool;
    fn polynest_loop_location(of: RawLoop) -> LLVMMetadataRef;
    fn polynest_loop_blocks(of: RawLoop, list: *mut c_void, add: Push);
    fn polynest_loop_measured_trips(of: RawLoop) -> u64;
    fn polynest_loop_hint(of: RawLoop, name: *const c_char) -> i64;
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Loop(pub(super) RawLoop);

// SAFETY, for each block: the loop info that owns the loop is live.
impl Loop {
    pub(super) fn new(raw: RawLoop) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    pub fn parent(self) -> Option<Self> {
        Self::new(unsafe { polynest_loop_parent(self.0) })
    }

    pub fn header(self) -> Block {
        Block(unsafe { polynest_loop_header(self.0) })
    }

    pub fn latch(self) -> Option<Block> {
        Some(Block(unsafe { polynest_loop_latch(self.0) })).filter(|block| !block.0.is_null())
    }

    pub fn preheader(self) -> Option<Block> {
        Some(Block(unsafe { polynest_loop_preheader(self.0) })).filter(|block| !block.0.is_null())
    }

    pub fn contains(self, block: Block) -> bool {
        unsafe { polynest_loop_contains(self.0, block.0) }
    }

    /// Whether `value` is an instruction inside the loop.
    pub fn defines(self, value: Value) -> bool {
        value.block().is_some_and(|block| self.contains(block))
    }

    pub fn blocks(self) -> Vec<Block> {
        collect(|list, add| unsafe { polynest_loop_blocks(self.0, list, add) }).into_iter().map(Block).collect()
    }

    /// flang and rustc record no location for a loop, but the branches that repeat it are on the line that opens it.
    pub fn location(self) -> Option<DebugLocation> {
        let branches = self.latch().into_iter().chain([self.header()]).chain(self.preheader());
        let recorded = DebugLocation::new(unsafe { polynest_loop_location(self.0) });
        let mut places = recorded.into_iter().chain(branches.filter_map(|block| block.terminator().location()));
        places.find_map(DebugLocation::in_users_code)
    }

    /// The mean number of iterations of one run, if the function has a profile in which the loop ran.
    pub fn measured_trips(self) -> Option<u64> {
        // `__builtin_expect` overrides the counts of clang's own profiles with odds of 2000 to 1, and rotating the loop
        // drops the mark of their origin. These are the estimates that they give before and after that.
        const EXPECTED: [u64; 2] = [2001, 2016];
        Some(unsafe { polynest_loop_measured_trips(self.0) }).filter(|trips| *trips > 0 && !EXPECTED.contains(trips))
    }

    /// The number in a hint such as `llvm.loop.vectorize.width`; 1 for a hint that has none.
    pub fn hint(self, name: &CStr) -> Option<u32> {
        u32::try_from(unsafe { polynest_loop_hint(self.0, name.as_ptr()) }).ok()
    }
}
