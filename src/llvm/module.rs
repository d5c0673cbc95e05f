//! Whole modules, for the command line: reading them, running passes over them and writing them out.

use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;

use inkwell::llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use inkwell::llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::error_handling::LLVMInstallFatalErrorHandler;
use inkwell::llvm_sys::prelude::{LLVMContextRef, LLVMMemoryBufferRef, LLVMModuleRef, LLVMValueRef};
use inkwell::llvm_sys::support::LLVMParseCommandLineOptions;
use inkwell::llvm_sys::target::{LLVMDisposeTargetData, LLVMSetModuleDataLayout};
use inkwell::llvm_sys::target_machine::*;

use super::pass::Hooks;
use super::{Function, Machine, Pass, owned_text};

unsafe extern "C" {
    fn polynest_bitcode_producer(bytes: *const u8, length: usize) -> *mut c_char;
    fn polynest_has_vectorized_loop(function: LLVMValueRef) -> bool;
    fn polynest_run_passes(module: LLVMModuleRef, machine: LLVMTargetMachineRef, pipeline: *const c_char, pass: Hooks);
}

/// A module with a context of its own.
pub struct Module {
    context: LLVMContextRef,
    raw: LLVMModuleRef,
}

// SAFETY, for each block: the module and its context live until `drop`, and C strings outlive their calls.
impl Module {
    /// Reads text or bitcode, which may still be invalid. `name` is for messages.
    pub fn parse(bytes: &[u8], name: &str) -> Result<Self, String> {
        let name = CString::new(name).unwrap_or_default();
        let mut module = Self { context: unsafe { LLVMContextCreate() }, raw: null_mut() };
        let mut message = null_mut();
        unsafe {
            let buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes.as_ptr().cast(), bytes.len(), name.as_ptr());
            let failed = super::version::parse_ir(module.context, buffer, &mut module.raw, &mut message);
            if failed { Err(owned_text(message)) } else { Ok(module) }
        }
    }

    pub fn verify(&self) -> Result<(), String> {
        let mut message = null_mut();
        let action = LLVMVerifierFailureAction::LLVMReturnStatusAction;
        let failed = unsafe { LLVMVerifyModule(self.raw, action, &mut message) } != 0;
        let message = unsafe { owned_text(message) };
        if failed { Err(message) } else { Ok(()) }
    }

    /// Empty if the module names no target.
    pub fn triple(&self) -> String {
        unsafe { CStr::from_ptr(LLVMGetTarget(self.raw)) }.to_string_lossy().into_owned()
    }

    /// Takes the machine's triple, and its data layout unless the module has one.
    pub fn set_target(&mut self, machine: &Machine) {
        unsafe {
            let triple = LLVMGetTargetMachineTriple(machine.0);
            LLVMSetTarget(self.raw, triple);
            LLVMDisposeMessage(triple);
            if CStr::from_ptr(LLVMGetDataLayoutStr(self.raw)).is_empty() {
                let layout = LLVMCreateTargetDataLayout(machine.0);
                LLVMSetModuleDataLayout(self.raw, layout);
                LLVMDisposeTargetData(layout);
            }
        }
    }

    /// The functions that have a body. The handles last until passes run.
    pub fn definitions(&self) -> Vec<Function> {
        let live = |raw: LLVMValueRef| (!raw.is_null()).then_some(Function(raw));
        let first = live(unsafe { LLVMGetFirstFunction(self.raw) });
        std::iter::successors(first, |function| live(unsafe { LLVMGetNextFunction(function.0) }))
            .filter(|function| unsafe { LLVMIsDeclaration(function.0) } == 0)
            .collect()
    }

    /// Runs a pipeline written as for `opt -passes`, in which `pass` is `polynest` and has its place in `default<O3>`.
    pub fn run_passes(&mut self, machine: &Machine, pipeline: &'static CStr, pass: &impl Pass) {
        unsafe { polynest_run_passes(self.raw, machine.0, pipeline.as_ptr(), Hooks::new(pass)) }
    }

    pub fn text(&self) -> String {
        unsafe { owned_text(LLVMPrintModuleToString(self.raw)) }
    }

    pub fn bitcode(&self) -> Vec<u8> {
        unsafe { owned_bytes(LLVMWriteBitcodeToMemoryBuffer(self.raw)) }
    }

    pub fn assembly(self, machine: &Machine) -> Result<Vec<u8>, String> {
        self.compile(machine, LLVMCodeGenFileType::LLVMAssemblyFile)
    }

    pub fn object(self, machine: &Machine) -> Result<Vec<u8>, String> {
        self.compile(machine, LLVMCodeGenFileType::LLVMObjectFile)
    }

    fn compile(self, machine: &Machine, kind: LLVMCodeGenFileType) -> Result<Vec<u8>, String> {
        let (mut message, mut buffer) = (null_mut(), null_mut());
        unsafe {
            let failed = LLVMTargetMachineEmitToMemoryBuffer(machine.0, self.raw, kind, &mut message, &mut buffer) != 0;
            let bytes = owned_bytes(buffer);
            if failed { Err(owned_text(message)) } else { Ok(bytes) }
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: nothing else refers to the context, which frees its module.
        unsafe { LLVMContextDispose(self.context) }
    }
}

impl Function {
    pub fn has_vectorized_loop(self) -> bool {
        // SAFETY: the function is live, and verified to have a terminator in each block.
        unsafe { polynest_has_vectorized_loop(self.0) }
    }
}

/// What wrote these bytes, such as `LLVM22.1.8`, if they are bitcode.
pub fn bitcode_producer(bytes: &[u8]) -> Option<String> {
    // SAFETY: the bridge reads the slice and returns null or a string from `malloc`.
    unsafe {
        let producer = polynest_bitcode_producer(bytes.as_ptr(), bytes.len());
        (!producer.is_null()).then(|| owned_text(producer))
    }
}

/// The version of the loaded LLVM.
pub fn version() -> String {
    let [mut major, mut minor, mut patch] = [0; 3];
    // SAFETY: LLVM only writes the three numbers.
    unsafe { LLVMGetVersion(&mut major, &mut minor, &mut patch) };
    format!("{major}.{minor}.{patch}")
}

/// Prints this process's `-Rpass=polynest` and `-Rpass-missed=polynest` remarks on standard error.
pub fn show_remarks() {
    let words = [c"polynest", c"-pass-remarks=^polynest$", c"-pass-remarks-missed=^polynest$"].map(CStr::as_ptr);
    // SAFETY: the words are static C strings.
    unsafe { LLVMParseCommandLineOptions(words.len() as i32, words.as_ptr(), c"".as_ptr()) }
}

/// LLVM gives up on some input, such as an instruction that the processor lacks, by aborting. Makes that a plain error.
pub fn exit_on_fatal_error() {
    extern "C" fn report(reason: *const c_char) {
        // SAFETY: LLVM passes a C string.
        eprintln!("polynest: error: {}", unsafe { CStr::from_ptr(reason) }.to_string_lossy().trim_end());
        std::process::exit(1);
    }
    // SAFETY: the handler does not return, as LLVM asks.
    unsafe { LLVMInstallFatalErrorHandler(Some(report)) }
}

/// # Safety
/// `buffer` is live, and nothing else frees it.
unsafe fn owned_bytes(buffer: LLVMMemoryBufferRef) -> Vec<u8> {
    // SAFETY: the caller's promise.
    unsafe {
        let bytes = std::slice::from_raw_parts(LLVMGetBufferStart(buffer).cast(), LLVMGetBufferSize(buffer)).to_vec();
        LLVMDisposeMemoryBuffer(buffer);
        bytes
    }
}
