//! The one change that the pass makes to a function of the source.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;

use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};

use super::{Block, Function, Loop, SplitPairs, Value};

unsafe extern "C" {
    fn polynest_install(
        function: LLVMValueRef,
        regions: List<RawSplice>,
        hint: *const c_char,
        mark: *const c_char,
        shares_state: bool,
    );
    fn polynest_count_iterations(counted: *mut c_void) -> Value;
}

/// The string attribute on the copy of a function that holds its original code.
const ORIGINAL_FUNCTION: &CStr = c"polynest-original";

impl Loop {
    /// Adds a phi that counts the loop's iterations from zero.
    pub fn count_iterations(self) -> Value {
        // SAFETY: the loop info that owns the loop is live.
        unsafe { polynest_count_iterations(self.0) }
    }
}

/// A function whose blocks are to go in front of a region, which stays as their fallback.
pub struct Splice<'a> {
    /// It returns true and then each live-out value, or the constant zero to ask for the fallback.
    pub gate: Function,
    /// Whether it turns small sizes away, so that the original loops are no rare case.
    pub tests_size: bool,
    /// What its arguments stand for.
    pub imports: &'a [Value],
    pub entry: Block,
    pub exit: Block,
    pub loops: &'a [Loop],
    pub live_outs: &'a [Value],
    /// The local variables whose lifetimes start before the gate, and end again on the way to the fallback.
    pub started: &'a [Value],
    /// Those whose lifetimes end once the new code has run.
    pub ended: &'a [Value],
}

#[repr(C)]
struct List<'a, T>(*const T, usize, PhantomData<&'a T>);

impl<'a, T> List<'a, T> {
    fn new(slice: &'a [T]) -> Self {
        Self(slice.as_ptr(), slice.len(), PhantomData)
    }
}

#[repr(C)]
struct RawSplice<'a> {
    gate: LLVMValueRef,
    ends: [LLVMBasicBlockRef; 2],
    loops: List<'a, *mut c_void>,
    imports: List<'a, Value>,
    live_outs: List<'a, Value>,
    started: List<'a, Value>,
    ended: List<'a, Value>,
}

impl Splice<'_> {
    fn check(&self) {
        let types = |values: &[Value]| values.iter().map(|value| value.ty()).collect::<Vec<_>>();
        assert_eq!(types(&self.gate.arguments()), types(self.imports), "each argument is an import");
        assert!(self.live_outs.iter().all(|value| value.opcode().is_some()), "a live-out is an instruction");
    }
}

impl Function {
    /// Whether this is the copy that `install` made of another function, which is to be compiled as it is.
    pub fn is_original(self) -> bool {
        self.string_attribute(&ORIGINAL_FUNCTION.to_string_lossy()).is_some()
    }

    /// Empties the gates into this function, after which its analyses are stale. A panic can only come before that.
    ///
    /// The original loops get `hint`. With `shares_state`, the function stops promising what memory it touches.
    pub fn install(self, splices: &[Splice], pairs: SplitPairs, hint: &CStr, shares_state: bool) {
        splices.iter().for_each(Splice::check);
        let lists: Vec<Vec<_>> =
            splices.iter().map(|splice| splice.loops.iter().map(|inner| inner.0).collect()).collect();
        let raw = splices.iter().zip(&lists).map(|(splice, loops)| RawSplice {
            gate: splice.gate.0,
            ends: [splice.entry.0, splice.exit.0],
            loops: List::new(loops),
            imports: List::new(splice.imports),
            live_outs: List::new(splice.live_outs),
            started: List::new(splice.started),
            ended: List::new(splice.ended),
        });
        let raw: Vec<_> = raw.collect();
        let mark = if splices.iter().any(|it| it.tests_size) { ORIGINAL_FUNCTION.as_ptr() } else { std::ptr::null() };
        pairs.keep();
        // SAFETY: the lists outlive the call, and the loop info that owns the loops is live.
        unsafe { polynest_install(self.0, List::new(&raw), hint.as_ptr(), mark, shares_state) }
    }
}
