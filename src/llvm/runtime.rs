//! Shared memory, atomic operations and assembly: what new code uses in place of a library.

use std::ffi::{CStr, c_char};
use std::sync::Once;

use inkwell::llvm_sys::LLVMAtomicOrdering::*;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::llvm_sys::target::{LLVMInitializeAArch64AsmParser, LLVMInitializeX86AsmParser};
use inkwell::llvm_sys::{LLVMAtomicRMWBinOp, LLVMInlineAsmDialect, LLVMLinkage};

use super::{Builder, Function, Opcode, Type, Value};

unsafe extern "C" {
    fn polynest_is_for_process(function: LLVMValueRef) -> bool;
    fn polynest_distance_to_zeros(function: LLVMValueRef, name: *const c_char, bytes: u64, align: u32) -> Value;
    fn polynest_forget_zeros(function: LLVMValueRef, name: *const c_char);
    fn polynest_run_at_start(function: LLVMValueRef, priority: i32);
}

// SAFETY, for each block: the function and its module are live, and C strings outlive their calls.
impl Function {
    /// Whether the triple and the code model are those of a process under an operating system.
    pub fn is_for_process(self) -> bool {
        unsafe { polynest_is_for_process(self.0) }
    }

    /// Undoes `Builder::shared_zeros`, if no code is left that uses the memory.
    pub fn forget_zeros(self, name: &CStr) {
        unsafe { polynest_forget_zeros(self.0, name.as_ptr()) }
    }

    /// Makes this function a constructor of its module, with the first priority that is open to programs.
    pub fn run_at_start(self) {
        const PRIORITY: i32 = 101;
        unsafe { polynest_run_at_start(self.0, PRIORITY) }
    }

    /// The function of this name in this one's module.
    pub fn neighbour(self, name: &CStr) -> Option<Self> {
        let found = unsafe { LLVMGetNamedFunction(LLVMGetGlobalParent(self.0), name.as_ptr()) };
        (!found.is_null()).then_some(Self(found))
    }

    /// A library's function, whose address is null if the program is linked without it.
    pub fn optional(self, name: &CStr, ty: Type) -> Self {
        let declare = || {
            let declared = self.external(name, ty);
            unsafe { LLVMSetLinkage(declared.0, LLVMLinkage::LLVMExternalWeakLinkage) };
            declared
        };
        self.neighbour(name).unwrap_or_else(declare)
    }
}

// SAFETY, for each block: the builder is positioned in a live block, and its operands are live.
impl Builder {
    /// The address of memory that starts as zeros. All objects of a program or shared library get the same.
    pub fn shared_zeros(&self, name: &CStr, bytes: i64, align: u32) -> Value {
        let (word, function) = (self.context().int(64), self.function());
        let anchor = unsafe { polynest_distance_to_zeros(function.0, name.as_ptr(), bytes as u64, align) };
        // Volatile, or LLVM would fold the sum back into a short reference.
        let distance = self.load(word, anchor, 8).make_volatile();
        let address = self.add(self.cast(Opcode::LLVMPtrToInt, anchor, word), distance);
        self.cast(Opcode::LLVMIntToPtr, address, self.context().pointer())
    }

    /// Atomically replaces `expected` by `new`, and returns whether it did. If so, it acquires what was released there.
    pub fn compare_exchange(&self, address: Value, expected: Value, new: Value) -> Value {
        let (success, failure) = (LLVMAtomicOrderingAcquire, LLVMAtomicOrderingMonotonic);
        let both = unsafe { LLVMBuildAtomicCmpXchg(self.raw, address.0, expected.0, new.0, success, failure, 0) };
        self.field(Value(both), 1)
    }

    /// Stores 64 bits atomically, after every access that came before.
    pub fn store_releasing(&self, stored: Value, address: Value) {
        unsafe { LLVMSetOrdering(self.store(stored, address, 8).0, LLVMAtomicOrderingRelease) }
    }

    /// Sets bits atomically, with no ordering.
    pub fn fetch_or(&self, address: Value, bits: Value) {
        let or = LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpOr;
        unsafe { LLVMBuildAtomicRMW(self.raw, or, address.0, bits.0, LLVMAtomicOrderingMonotonic, 0) };
    }

    /// Keeps the greater of two unsigned numbers atomically, with no ordering.
    pub fn fetch_max(&self, address: Value, number: Value) {
        let max = LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpUMax;
        unsafe { LLVMBuildAtomicRMW(self.raw, max, address.0, number.0, LLVMAtomicOrderingMonotonic, 0) };
    }

    /// Inline assembly with side effects. On x86 it is in AT&T's syntax.
    pub fn assembly(&self, text: &str, constraints: &str, result: Type, operands: &[Value]) -> Value {
        // Flang registers no parser for assembly, and could then not write the object.
        static HAS_PARSERS: Once = Once::new();
        HAS_PARSERS.call_once(|| unsafe {
            LLVMInitializeX86AsmParser();
            LLVMInitializeAArch64AsmParser();
        });
        let ty = result.function(&operands.iter().map(|operand| operand.ty()).collect::<Vec<_>>());
        let dialect = LLVMInlineAsmDialect::LLVMInlineAsmDialectATT;
        unsafe {
            let (text_at, constraints_at) = (text.as_ptr().cast(), constraints.as_ptr().cast());
            let code = LLVMGetInlineAsm(ty.0, text_at, text.len(), constraints_at, constraints.len(), 1, 0, dialect, 0);
            let list = operands.as_ptr().cast_mut().cast();
            Value(LLVMBuildCall2(self.raw, ty.0, code, list, operands.len() as u32, c"".as_ptr()))
        }
    }
}
