//! LLVM's analyses of the function that the pass runs on.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_void};

use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMMetadataRef, LLVMValueRef};

use super::forecast::Forecasts;
use super::loops::RawLoop;
use super::{Block, DebugLocation, Function, Handles, Loop, Opcode, Push, Value, collect};

type Manager = *mut c_void;

unsafe extern "C" {
    fn polynest_inner_loops(manager: Manager, function: LLVMValueRef, parent: RawLoop, list: *mut c_void, add: Push);
    fn polynest_loop_of(manager: Manager, function: LLVMValueRef, block: LLVMBasicBlockRef) -> RawLoop;
    fn polynest_dominates(manager: Manager, function: LLVMValueRef, a: LLVMBasicBlockRef, b: LLVMBasicBlockRef)
    -> bool;
    fn polynest_range(
        manager: Manager,
        function: LLVMValueRef,
        of: Value,
        is_signed: bool,
        passed: *const LLVMBasicBlockRef,
        count: usize,
        out: &mut [i64; 2],
    ) -> bool;
    fn polynest_may_share_object(manager: Manager, function: LLVMValueRef, a: Value, b: Value) -> bool;
    fn polynest_may_read_back(
        manager: Manager,
        function: LLVMValueRef,
        written: LLVMValueRef,
        write: Value,
        read: LLVMValueRef,
        load: Value,
    ) -> bool;
    fn polynest_may_be_errno(manager: Manager, function: LLVMValueRef, object: Value, access: Value) -> bool;
    fn polynest_may_release(manager: Manager, function: LLVMValueRef, instruction: Value) -> bool;
    fn polynest_outlives(manager: Manager, function: LLVMValueRef, pointer: Value, block: LLVMBasicBlockRef) -> bool;
    fn polynest_has_library_function(manager: Manager, function: LLVMValueRef, name: *const c_char) -> bool;
    fn polynest_is_library_call(manager: Manager, function: LLVMValueRef, call: Value) -> bool;
    fn polynest_has_remark_readers(function: LLVMValueRef) -> bool;
    fn polynest_remark(
        function: LLVMValueRef,
        kind: u32,
        name: *const c_char,
        location: LLVMMetadataRef,
        block: LLVMBasicBlockRef,
        text: *const c_char,
        length: usize,
    );
}

/// A function with the pass manager's cache of analyses. Answers hold until the function changes.
pub struct Analyses {
    pub(super) function: Function,
    pub(super) manager: Manager,
    pub(super) forecasts: Forecasts,
    pub handles: Handles,
    /// Empty outside `supposing_alone`.
    alone: RefCell<Vec<Value>>,
}

/// Which of `-Rpass`, `-Rpass-missed` and `-Rpass-analysis` shows a remark.
#[derive(Clone, Copy, Debug)]
pub enum RemarkKind {
    Passed,
    Missed,
    Analysis,
}

// SAFETY, for each block: `from_raw`'s caller keeps the function and the manager live.
impl Analyses {
    /// # Safety
    /// `function` is a definition, `manager` a `FunctionAnalysisManager` for it, `host` the bridge's `HostPipeline`, and
    /// all outlive the result.
    pub unsafe fn from_raw(function: LLVMValueRef, manager: *mut c_void, host: *const c_void) -> Self {
        let (handles, alone) = Default::default();
        Self { function: Function(function), manager, forecasts: Forecasts::new(host), handles, alone }
    }

    pub fn function(&self) -> Function {
        self.function
    }

    /// The loops directly inside `parent`, or the outermost ones.
    pub fn inner_loops(&self, parent: Option<Loop>) -> Vec<Loop> {
        let parent = parent.map_or(std::ptr::null_mut(), |parent| parent.0);
        let loops =
            collect(|list, add| unsafe { polynest_inner_loops(self.manager, self.function.0, parent, list, add) });
        loops.into_iter().map(Loop).collect()
    }

    /// The innermost loop around a block.
    pub fn loop_of(&self, block: Block) -> Option<Loop> {
        Loop::new(unsafe { polynest_loop_of(self.manager, self.function.0, block.0) })
    }

    pub fn dominates(&self, first: Block, second: Block) -> bool {
        unsafe { polynest_dominates(self.manager, self.function.0, first.0, second.0) }
    }

    /// The least and the greatest that an integer can be, by its attributes and metadata, and by the assumptions and
    /// branches up to the ends of some blocks that have run since it was computed. A 64-bit integer counts as signed.
    pub fn range(&self, of: Value, is_signed: bool, passed: &[Block]) -> Option<(i64, i64)> {
        let is_signed = is_signed || of.ty().int_bits()? == 64;
        let (passed, mut ends): (Vec<_>, _) = (passed.iter().map(|block| block.0).collect(), [0; 2]);
        let is_known = of.ty().int_bits()? <= 64
            && unsafe {
                polynest_range(self.manager, self.function.0, of, is_signed, passed.as_ptr(), passed.len(), &mut ends)
            };
        is_known.then_some(ends.into())
    }

    /// Whether accesses at any offsets from two pointers can meet. Neither types nor `noalias` scopes take part,
    /// since they hold only within one iteration and one inlined call.
    pub fn may_share_object(&self, a: Value, b: Value) -> bool {
        !self.are_supposed_apart([a, b]) && unsafe { polynest_may_share_object(self.manager, self.function.0, a, b) }
    }

    /// Does some work as if these pointers were `restrict` arguments. No code may come of that.
    pub fn supposing_alone<T>(&self, pointers: &[Value], work: impl FnOnce() -> T) -> T {
        self.alone.replace(pointers.to_vec());
        let result = work();
        self.alone.take();
        result
    }

    fn are_supposed_apart(&self, pointers: [Value; 2]) -> bool {
        let base = |pointer| {
            std::iter::successors(Some(pointer), |it: &Value| it.is_address_arithmetic().then(|| it.operand(0))).last()
        };
        let alone = self.alone.borrow();
        !alone.is_empty() && {
            let [a, b] = pointers.map(base);
            a != b && alone.iter().any(|&own| [a, b].contains(&Some(own)))
        }
    }

    /// Whether a load can read what a write has left, going by their types and by the objects of the two, if given.
    pub fn may_read_back(&self, write: Value, load: Value, objects: Option<[Value; 2]>) -> bool {
        assert!(write.opcode().is_some() && load.opcode().is_some(), "accesses are instructions");
        if objects.is_some_and(|objects| self.are_supposed_apart(objects)) {
            return false;
        }
        let [written, read] = objects.map_or([std::ptr::null_mut(); 2], |objects| objects.map(|object| object.0));
        unsafe { polynest_may_read_back(self.manager, self.function.0, written, write, read, load) }
    }

    pub fn may_be_errno(&self, object: Value, access: Value) -> bool {
        access.opcode().is_none() || unsafe { polynest_may_be_errno(self.manager, self.function.0, object, access) }
    }

    /// Whether memory that could be read before an instruction may be gone after it.
    pub fn may_release(&self, instruction: Value) -> bool {
        instruction.opcode().is_some() && unsafe { polynest_may_release(self.manager, self.function.0, instruction) }
    }

    /// Whether what a pointer pointed to when it was defined is still there at the end of a block.
    pub fn outlives(&self, pointer: Value, block: Block) -> bool {
        unsafe { polynest_outlives(self.manager, self.function.0, pointer, block.0) }
    }

    /// Whether the program may be assumed to link with this function of the C library.
    pub fn has_library_function(&self, name: &CStr) -> bool {
        unsafe { polynest_has_library_function(self.manager, self.function.0, name.as_ptr()) }
    }

    /// Whether a call goes to the C library's function of its name.
    pub fn is_library_call(&self, call: Value) -> bool {
        call.is(Opcode::LLVMCall) && unsafe { polynest_is_library_call(self.manager, self.function.0, call) }
    }

    /// Whether the compiler prints or saves any of this pass's remarks.
    pub fn has_remark_readers(&self) -> bool {
        unsafe { polynest_has_remark_readers(self.function.0) }
    }

    pub fn remark(
        &self,
        kind: RemarkKind,
        name: &'static CStr,
        location: Option<DebugLocation>,
        at: Block,
        text: &str,
    ) {
        let (function, location) = (self.function.0, DebugLocation::raw(location));
        unsafe {
            polynest_remark(function, kind as u32, name.as_ptr(), location, at.0, text.as_ptr().cast(), text.len())
        }
    }
}
