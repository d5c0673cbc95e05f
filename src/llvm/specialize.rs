//! Twins of nests, in which conditions that the nest does not change are constants, and of loops, without their rare events.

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
    fn polynest_add_lull(
        quiet: *const LLVMBasicBlockRef,
        quiet_count: usize,
        counters: *const Value,
        counter_count: usize,
        scan_hint: *const c_char,
        twin_hint: *const c_char,
        number: u32,
    );
    fn polynest_discard_function(manager: *mut c_void, function: LLVMValueRef);
    fn polynest_forget_analyses(manager: *mut c_void, function: LLVMValueRef);
}

/// An outermost nest in simple and LCSSA form, and the values that its twin has for instructions from before it.
#[derive(Clone)]
pub struct Twin {
    pub header: Block,
    pub flags: Vec<(Value, bool)>,
}

/// A loop in simple and LCSSA form, by the blocks that its iterations run if they have no rare event.
pub struct Lull {
    /// The header comes first. Each edge to the loop's other blocks, and the latch's exit, is one side of a branch.
    pub quiet: Vec<Block>,
    /// The phis of the header that those branches depend on.
    pub counters: Vec<Value>,
}

/// A copy of a function to try things on. Dropping it deletes it.
pub struct Trial(pub Analyses);

impl Drop for Trial {
    fn drop(&mut self) {
        // SAFETY: the manager is live, and nothing uses the copy.
        unsafe { polynest_discard_function(self.0.manager, self.0.function.0) }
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

    /// Lends out the analyses of another function, which may be changed meanwhile.
    pub fn on<T>(&self, function: Function, work: impl FnOnce(&Self) -> T) -> T {
        let own = self.of(function);
        let result = work(&own);
        own.forget();
        result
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

    /// Adds to each loop one that counts a lull and one that runs it, with these hints, and runs some passes.
    pub fn with_lulls(&self, lulls: &[Lull], hints: [&CStr; 2], passes: &CStr) -> Self {
        self.forget();
        let [scan, twin] = hints.map(CStr::as_ptr);
        for (Lull { quiet, counters }, number) in lulls.iter().zip(0..) {
            let quiet: Vec<_> = quiet.iter().map(|block| block.0).collect();
            unsafe {
                polynest_add_lull(quiet.as_ptr(), quiet.len(), counters.as_ptr(), counters.len(), scan, twin, number)
            };
        }
        self.function.run_passes(passes);
        self.of(self.function)
    }

    /// The same on a copy of the function.
    pub fn try_lulls(&self, lulls: &[Lull], hints: [&CStr; 2], passes: &CStr) -> Trial {
        let parts = |lull: &Lull| {
            let blocks = lull.quiet.iter().map(|block| Value(unsafe { LLVMBasicBlockAsValue(block.0) }));
            blocks.chain(lull.counters.iter().copied()).collect::<Vec<_>>()
        };
        let mut values: Vec<_> = lulls.iter().flat_map(parts).collect();
        let copy = Function(unsafe { polynest_copy_function(self.function.0, values.as_mut_ptr(), values.len()) });
        let mut values = values.into_iter();
        let copied = |lull: &Lull| Lull {
            quiet: values
                .by_ref()
                .take(lull.quiet.len())
                .map(|it| Block(unsafe { LLVMValueAsBasicBlock(it.0) }))
                .collect(),
            counters: values.by_ref().take(lull.counters.len()).collect(),
        };
        let lulls: Vec<_> = lulls.iter().map(copied).collect();
        Trial(self.of(copy).with_lulls(&lulls, hints, passes))
    }
}
