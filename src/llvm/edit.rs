//! Changes to whole blocks and functions, and the metadata and attributes of new code.

use std::ffi::CStr;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::error::LLVMConsumeError;
use inkwell::llvm_sys::prelude::{LLVMMetadataRef, LLVMValueRef};
use inkwell::llvm_sys::transforms::pass_builder::*;
use inkwell::llvm_sys::{LLVMAtomicOrdering, LLVMAttributeFunctionIndex, LLVMLinkage, debuginfo};

use super::{Block, Context, Function, Value, borrowed_text};

unsafe extern "C" {
    fn polynest_drop_unused_arguments(function: LLVMValueRef) -> LLVMValueRef;
    fn polynest_describe_for_debuggers(function: LLVMValueRef, parent: LLVMValueRef, stays_apart: bool, line: u32);
}

#[derive(Clone, Copy, Debug)]
pub struct AliasScope(LLVMMetadataRef);

fn attribute_kind(name: &str) -> u32 {
    // SAFETY: the pointer and length describe `name`.
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

// SAFETY, for each block: the context and the metadata in it are live.
impl Context {
    fn node(self, parts: &mut [LLVMMetadataRef]) -> LLVMMetadataRef {
        unsafe { LLVMMDNodeInContext2(self.0, parts.as_mut_ptr(), parts.len()) }
    }

    /// A node that lists itself first, and so equals no other.
    fn unique_node(self, rest: Option<LLVMMetadataRef>) -> LLVMMetadataRef {
        unsafe {
            let itself = debuginfo::LLVMTemporaryMDNode(self.0, std::ptr::null_mut(), 0);
            let node = self.node(&mut [itself].into_iter().chain(rest).collect::<Vec<_>>());
            debuginfo::LLVMMetadataReplaceAllUsesWith(itself, node);
            node
        }
    }

    /// New scopes in a new domain.
    pub fn alias_scopes(self, count: usize) -> Vec<AliasScope> {
        let domain = self.unique_node(None);
        (0..count).map(|_| AliasScope(self.unique_node(Some(domain)))).collect()
    }

    /// A list of scopes, as `set_metadata` and the intrinsic that declares a scope take it.
    pub fn scope_list(self, scopes: impl IntoIterator<Item = AliasScope>) -> Value {
        let list = self.node(&mut scopes.into_iter().map(|scope| scope.0).collect::<Vec<_>>());
        Value(unsafe { LLVMMetadataAsValue(self.0, list) })
    }

    /// The `prof` metadata of a two-way branch.
    pub fn branch_weights(self, then: i64, otherwise: i64) -> Value {
        let name = c"branch_weights";
        unsafe {
            let weight = |weight| LLVMValueAsMetadata(self.int(32).int(weight).0);
            let name = LLVMMDStringInContext2(self.0, name.as_ptr(), name.count_bytes());
            Value(LLVMMetadataAsValue(self.0, self.node(&mut [name, weight(then), weight(otherwise)])))
        }
    }
}

// SAFETY, for each block: the value is live, and its kind is checked before a kind-specific call.
impl Value {
    pub fn set_metadata(self, kind: &CStr, node: Self) {
        assert!(self.opcode().is_some(), "only an instruction takes metadata");
        unsafe {
            assert!(!LLVMIsAMDNode(node.0).is_null(), "metadata is a node");
            let kind = LLVMGetMDKindIDInContext(self.ty().context().0, kind.as_ptr(), kind.count_bytes() as u32);
            LLVMSetMetadata(self.0, kind, node.0);
        }
    }

    /// The function to which an instruction or an argument belongs.
    pub fn owner(self) -> Option<Function> {
        let is_argument = unsafe { !LLVMIsAArgument(self.0).is_null() };
        if is_argument {
            Some(Function(unsafe { LLVMGetParamParent(self.0) }))
        } else {
            self.block().map(Block::function)
        }
    }

    pub fn set_operand(self, index: usize, operand: Self) {
        assert!(self.opcode().is_some() && self.operand(index).ty() == operand.ty(), "an operand keeps its type");
        unsafe { LLVMSetOperand(self.0, index as u32, operand.0) }
    }

    pub fn make_volatile(self) -> Self {
        assert!(self.is_plain_access(), "only an access can be volatile");
        unsafe { LLVMSetVolatile(self.0, 1) };
        self
    }

    /// Makes an access atomic, with no ordering.
    pub fn make_atomic(self) {
        assert!(self.is_plain_access(), "only an access can be atomic");
        unsafe { LLVMSetOrdering(self.0, LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic) }
    }
}

// SAFETY, for each block: the functions and their module are live.
impl Function {
    fn live(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    pub fn last_in_module(self) -> Self {
        Self(unsafe { LLVMGetLastFunction(LLVMGetGlobalParent(self.0)) })
    }

    /// The functions after this one in its module; new ones are added at the end.
    pub fn followers(self) -> Vec<Self> {
        let next = |function: &Self| Self::live(unsafe { LLVMGetNextFunction(function.0) });
        std::iter::successors(next(&self), next).collect()
    }

    /// The module's 64-bit variable of this name. Unless the module defines it, it is defined now as a weak zero.
    pub fn weak_counter(self, name: &CStr) -> Value {
        let word = self.context().int(64);
        unsafe {
            let module = LLVMGetGlobalParent(self.0);
            let known = Value::new(LLVMGetNamedGlobal(module, name.as_ptr()));
            let counter = known.unwrap_or_else(|| Value(LLVMAddGlobal(module, word.0, name.as_ptr())));
            if LLVMIsDeclaration(counter.0) != 0 && LLVMGlobalGetValueType(counter.0) == word.0 {
                LLVMSetInitializer(counter.0, word.zero().0);
                LLVMSetLinkage(counter.0, LLVMLinkage::LLVMWeakAnyLinkage);
            }
            counter
        }
    }

    pub fn instructions(self) -> Vec<Value> {
        self.blocks().into_iter().flat_map(Block::instructions).collect()
    }

    /// Deletes functions, finished or not, that only use each other.
    pub fn delete_all(functions: &[Self]) {
        let bodies =
            functions.iter().flat_map(|function| function.instructions().into_iter().chain(function.arguments()));
        for value in bodies.chain(functions.iter().map(|function| function.as_value())) {
            if !value.users().is_empty() {
                value.replace_uses(value.ty().poison());
            }
        }
        functions.iter().for_each(|function| function.delete());
    }

    /// Copies the built-in attributes that are named, and the string attributes whose keys pass the test.
    pub fn copy_attributes(self, from: Self, built_in: &[&str], keeps: impl Fn(&str) -> bool) {
        let kinds: Vec<_> = built_in.iter().map(|name| attribute_kind(name)).collect();
        unsafe {
            let count = LLVMGetAttributeCountAtIndex(from.0, LLVMAttributeFunctionIndex);
            let mut attributes = vec![std::ptr::null_mut(); count as usize];
            LLVMGetAttributesAtIndex(from.0, LLVMAttributeFunctionIndex, attributes.as_mut_ptr());
            for attribute in attributes {
                let is_kept = if LLVMIsStringAttribute(attribute) != 0 {
                    let mut length = 0;
                    let key = LLVMGetStringAttributeKind(attribute, &mut length);
                    keeps(&borrowed_text(key, length as usize))
                } else {
                    kinds.contains(&LLVMGetEnumAttributeKind(attribute))
                };
                if is_kept {
                    LLVMAddAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, attribute);
                }
            }
        }
    }

    /// Adds a built-in attribute that takes no value.
    pub fn add_attribute(self, name: &str) {
        assert!(attribute_kind(name) != 0, "LLVM has no attribute {name}");
        unsafe {
            let attribute = LLVMCreateEnumAttribute(self.context().0, attribute_kind(name), 0);
            LLVMAddAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, attribute);
        }
    }

    /// Puts this function into the section that `other` names, if it names one.
    pub fn copy_section(self, other: Self) {
        unsafe {
            let section = LLVMGetSection(other.0);
            if !section.is_null() {
                LLVMSetSection(self.0, section);
            }
        }
    }

    /// Runs a pipeline of function passes, with analyses of its own.
    pub fn run_passes(self, pipeline: &CStr) {
        unsafe {
            let options = LLVMCreatePassBuilderOptions();
            let error = LLVMRunPassesOnFunction(self.0, pipeline.as_ptr(), std::ptr::null_mut(), options);
            LLVMDisposePassBuilderOptions(options);
            if !error.is_null() {
                LLVMConsumeError(error);
                panic!("LLVM does not know the passes {pipeline:?}");
            }
        }
    }

    /// Replaces this function, which nothing may call yet, by one that has only the arguments that are used.
    pub fn drop_unused_arguments(self) -> Self {
        assert!(self.as_value().users().is_empty(), "callers would keep the old arguments");
        Self(unsafe { polynest_drop_unused_arguments(self.0) })
    }

    /// Makes each loop a copy of `parent` to debuggers. A function that `stays_apart` also gets a debug entry.
    pub fn describe_for_debuggers(self, parent: Self, stays_apart: bool, line: u32) {
        unsafe { polynest_describe_for_debuggers(self.0, parent.0, stays_apart, line) }
    }
}
