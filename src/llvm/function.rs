//! Functions and their blocks.

use std::ffi::{CStr, CString, c_char};

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMModuleRef, LLVMValueRef};
use inkwell::llvm_sys::target::{LLVMGetModuleDataLayout, LLVMPointerSize};
use inkwell::llvm_sys::{LLVMAttributeFunctionIndex, LLVMLinkage};

use super::{Context, Opcode, Type, Value, borrowed_text, owned_text};

unsafe extern "C" {
    fn polynest_verify(function: LLVMValueRef) -> *mut c_char;
    fn polynest_dereferenceable_bytes(function: LLVMValueRef, pointer: LLVMValueRef) -> u64;
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(transparent)]
pub struct Function(pub(super) LLVMValueRef);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Block(pub(super) LLVMBasicBlockRef);

// SAFETY, for each block: the function and its module are live.
impl Function {
    fn module(self) -> LLVMModuleRef {
        unsafe { LLVMGetGlobalParent(self.0) }
    }

    pub fn as_value(self) -> Value {
        Value(self.0)
    }

    pub fn name(self) -> String {
        self.as_value().name()
    }

    pub fn context(self) -> Context {
        self.as_value().ty().context()
    }

    pub fn triple(self) -> String {
        unsafe { CStr::from_ptr(LLVMGetTarget(self.module())) }.to_string_lossy().into_owned()
    }

    /// The path that the compiler was given for the function's module.
    pub fn source_file(self) -> String {
        let mut length = 0;
        unsafe { borrowed_text(LLVMGetSourceFileName(self.module(), &mut length), length) }
    }

    /// Whether no other file of a program may define a function of this name.
    pub fn is_sole_definition(self) -> bool {
        unsafe { LLVMGetLinkage(self.0) == LLVMLinkage::LLVMExternalLinkage && !self.name().contains(".llvm.") }
    }

    /// Whether its module has another function with this symbol.
    pub fn has_sibling(self, symbol: &str) -> bool {
        let found = unsafe { LLVMGetNamedFunctionWithLength(self.module(), symbol.as_ptr().cast(), symbol.len()) };
        !found.is_null() && found != self.0
    }

    pub fn pointer_bytes(self) -> u32 {
        unsafe { LLVMPointerSize(LLVMGetModuleDataLayout(self.module())) }
    }

    pub fn arguments(self) -> Vec<Value> {
        (0..unsafe { LLVMCountParams(self.0) }).map(|at| Value(unsafe { LLVMGetParam(self.0, at) })).collect()
    }

    pub fn blocks(self) -> Vec<Block> {
        let live = |raw: LLVMBasicBlockRef| (!raw.is_null()).then_some(Block(raw));
        let first = live(unsafe { LLVMGetFirstBasicBlock(self.0) });
        std::iter::successors(first, |block| live(unsafe { LLVMGetNextBasicBlock(block.0) })).collect()
    }

    pub fn add_block(self, name: &CStr) -> Block {
        Block(unsafe { LLVMAppendBasicBlockInContext(self.context().0, self.0, name.as_ptr()) })
    }

    /// Whether the function has a built-in attribute, such as `optsize`.
    pub fn has_attribute(self, name: &str) -> bool {
        unsafe {
            let kind = LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len());
            kind != 0 && !LLVMGetEnumAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, kind).is_null()
        }
    }

    pub fn string_attribute(self, key: &str) -> Option<String> {
        let mut length = 0;
        unsafe {
            let found = LLVMGetStringAttributeAtIndex(
                self.0,
                LLVMAttributeFunctionIndex,
                key.as_ptr().cast(),
                key.len() as u32,
            );
            (!found.is_null()).then(|| {
                let text = LLVMGetStringAttributeValue(found, &mut length);
                borrowed_text(text, length as usize)
            })
        }
    }

    pub fn set_string_attribute(self, key: &str, text: &str) {
        unsafe {
            let attribute = LLVMCreateStringAttribute(
                self.context().0,
                key.as_ptr().cast(),
                key.len() as u32,
                text.as_ptr().cast(),
                text.len() as u32,
            );
            LLVMAddAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, attribute);
        }
    }

    /// How many bytes can be read from `pointer` anywhere in this function.
    pub fn dereferenceable_bytes(self, pointer: Value) -> u64 {
        if pointer.ty().is_pointer() { unsafe { polynest_dereferenceable_bytes(self.0, pointer.0) } } else { 0 }
    }

    /// Adds an empty internal function to this one's module, named after this one.
    pub fn add_sibling(self, name: &str, ty: Type) -> Self {
        let name = CString::new(name.replace('\0', "")).unwrap_or_default();
        unsafe {
            let sibling = LLVMAddFunction(self.module(), name.as_ptr(), ty.0);
            LLVMSetLinkage(sibling, LLVMLinkage::LLVMInternalLinkage);
            Self(sibling)
        }
    }

    /// The module's function of this name, declared now if it is missing.
    pub fn external(self, name: &CStr, ty: Type) -> Self {
        Self(unsafe { super::version::get_or_insert_function(self.module(), name, ty.0) })
    }

    pub fn verify(self) -> Result<(), String> {
        let message = unsafe { polynest_verify(self.0) };
        if message.is_null() { Ok(()) } else { Err(unsafe { owned_text(message) }) }
    }

    /// Deletes a function that nothing uses.
    pub fn delete(self) {
        assert!(self.as_value().users().is_empty(), "only an unused function can be deleted");
        unsafe { LLVMDeleteFunction(self.0) }
    }
}

// SAFETY, for each block: the basic block is live.
impl Block {
    pub fn function(self) -> Function {
        Function(unsafe { LLVMGetBasicBlockParent(self.0) })
    }

    pub fn name(self) -> String {
        Value(unsafe { LLVMBasicBlockAsValue(self.0) }).name()
    }

    pub fn instructions(self) -> Vec<Value> {
        let first = Value::new(unsafe { LLVMGetFirstInstruction(self.0) });
        std::iter::successors(first, |at| Value::new(unsafe { LLVMGetNextInstruction(at.0) })).collect()
    }

    pub fn phis(self) -> Vec<Value> {
        self.instructions().into_iter().take_while(|instruction| instruction.is(Opcode::LLVMPHI)).collect()
    }

    pub fn terminator(self) -> Value {
        Value::new(unsafe { LLVMGetBasicBlockTerminator(self.0) }).expect("a finished block has a terminator")
    }

    /// The successors; for a conditional branch, the one taken on true comes first.
    pub fn successors(self) -> Vec<Self> {
        let end = self.terminator().0;
        (0..unsafe { LLVMGetNumSuccessors(end) }).map(|at| Self(unsafe { LLVMGetSuccessor(end, at) })).collect()
    }

    /// The condition of a two-way branch.
    pub fn condition(self) -> Option<Value> {
        let end = self.terminator();
        (end.is(Opcode::LLVMBr) && unsafe { LLVMIsConditional(end.0) } != 0)
            .then(|| Value(unsafe { LLVMGetCondition(end.0) }))
    }
}
