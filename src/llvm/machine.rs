//! Target machines: the processor that the command line generates code for.

use std::ffi::{CString, c_char};
use std::ptr::null_mut;
use std::sync::Once;

use inkwell::llvm_sys::LLVMAttributeFunctionIndex;
use inkwell::llvm_sys::core::LLVMRemoveStringAttributeAtIndex;
use inkwell::llvm_sys::target_machine::*;

use super::{Function, owned_text};

unsafe extern "C" {
    fn polynest_initialize_targets();
    fn polynest_knows_processor(machine: LLVMTargetMachineRef, name: *const c_char) -> bool;
}

/// A target at its baseline. Each function names its own processor.
pub struct Machine(pub(super) LLVMTargetMachineRef);

/// A processor, with features such as `+avx2,-sse4a` where it differs from others of its name.
pub struct Processor {
    name: String,
    features: String,
}

// SAFETY, for each block: the machine lives until `drop`, and C strings outlive their calls.
impl Machine {
    /// An empty triple stands for this computer's. Returns nothing if LLVM has no such target.
    pub fn new(triple: &str) -> Option<Self> {
        let triple = CString::new(if triple.is_empty() { host_triple() } else { triple.to_owned() }).ok()?;
        let mut target = null_mut();
        // Two threads that register a target at once can close LLVM's list of targets into a ring.
        static REGISTERED: Once = Once::new();
        unsafe {
            REGISTERED.call_once(|| polynest_initialize_targets());
            if LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, null_mut()) != 0 {
                return None;
            }
            let machine = LLVMCreateTargetMachine(
                target,
                triple.as_ptr(),
                c"".as_ptr(),
                c"".as_ptr(),
                LLVMCodeGenOptLevel::LLVMCodeGenLevelAggressive,
                LLVMRelocMode::LLVMRelocPIC,
                LLVMCodeModel::LLVMCodeModelDefault,
            );
            (!machine.is_null()).then(|| Self(machine))
        }
    }

    /// The processor of this name, or this computer's for `native`, if it is one of this target's.
    pub fn processor(&self, name: &str) -> Option<Processor> {
        let processor = if name == "native" {
            unsafe {
                Processor { name: owned_text(LLVMGetHostCPUName()), features: owned_text(LLVMGetHostCPUFeatures()) }
            }
        } else {
            Processor { name: name.to_owned(), features: String::new() }
        };
        let name = CString::new(processor.name.as_str()).ok()?;
        unsafe { polynest_knows_processor(self.0, name.as_ptr()) }.then_some(processor)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // SAFETY: pipelines refer to the machine only while they run.
        unsafe { LLVMDisposeTargetMachine(self.0) }
    }
}

impl Function {
    /// Replaces the processor that the function is compiled and tuned for.
    pub fn set_processor(self, processor: &Processor) {
        self.set_string_attribute("target-cpu", &processor.name);
        self.set_string_attribute("target-features", &processor.features);
        let tuning = "tune-cpu";
        // SAFETY: the function is live.
        unsafe {
            LLVMRemoveStringAttributeAtIndex(
                self.0,
                LLVMAttributeFunctionIndex,
                tuning.as_ptr().cast(),
                tuning.len() as u32,
            );
        }
    }
}

fn host_triple() -> String {
    // SAFETY: LLVM returns a string from `malloc`.
    unsafe { owned_text(LLVMGetDefaultTargetTriple()) }
}
