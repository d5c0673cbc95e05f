//! Questions that reading a loop nest back into source terms needs: constants, dominators and edges.

use std::ffi::c_void;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};

use super::{Analyses, Block, Opcode, Type, Value};
use crate::plain::Lanes;

unsafe extern "C" {
    fn polynest_immediate_dominator(
        manager: *mut c_void,
        function: LLVMValueRef,
        block: LLVMBasicBlockRef,
    ) -> LLVMBasicBlockRef;
}

impl Analyses {
    pub fn immediate_dominator(&self, block: Block) -> Option<Block> {
        // SAFETY: the function, its manager and the block are live.
        let raw = unsafe { polynest_immediate_dominator(self.manager, self.function.0, block.0) };
        (!raw.is_null()).then_some(Block(raw))
    }
}

// SAFETY, for each block: the basic block is live, and its terminator's kind is checked first.
impl Block {
    /// One entry for each edge into this block.
    pub fn sources(self) -> Vec<Self> {
        let as_value = Value(unsafe { LLVMBasicBlockAsValue(self.0) });
        as_value.users().into_iter().filter_map(Value::block).collect()
    }

    /// For a block that ends in a switch, the constants that lead to each successor after the default.
    pub fn case_values(self) -> Vec<Value> {
        let end = self.terminator();
        let count = if end.is(Opcode::LLVMSwitch) { unsafe { LLVMGetNumSuccessors(end.0) } } else { 0 };
        (1..count).map(|at| Value(unsafe { super::version::case_value(end.0, at) })).collect()
    }
}

impl Type {
    /// Whether this is a pair of floats, as which a small struct is passed.
    pub fn is_short_float_vector(self) -> bool {
        self.lanes() == Some(Lanes::fixed(2)) && self.element().float_bits() == Some(32)
    }

    fn lane_at(self, position: Value) -> Option<u32> {
        u32::try_from(position.as_int()?).ok().filter(|&lane| self.lanes().is_some_and(|lanes| lane < lanes.count))
    }
}

// SAFETY, for each block: the value is live.
impl Value {
    /// Whether this is a constant integer, cast to a pointer.
    pub fn is_constant_address(self) -> bool {
        let is_cast =
            unsafe { !LLVMIsAConstantExpr(self.0).is_null() && LLVMGetConstOpcode(self.0) == Opcode::LLVMIntToPtr };
        is_cast && self.operand(0).as_int().is_some()
    }

    /// Whether this is a local variable of fixed size, or a global one whose definition here is final.
    pub fn is_whole_object(self) -> bool {
        use inkwell::llvm_sys::LLVMLinkage::*;
        if self.is(Opcode::LLVMAlloca) {
            return self.operand(0).as_int() == Some(1);
        }
        unsafe {
            !LLVMIsAGlobalVariable(self.0).is_null()
                && LLVMIsDeclaration(self.0) == 0
                && matches!(LLVMGetLinkage(self.0), LLVMExternalLinkage | LLVMInternalLinkage | LLVMPrivateLinkage)
        }
    }

    /// For an extraction of one field, or of one lane at a constant position, the whole and that position.
    pub fn extracted_part(self) -> Option<(Self, u32)> {
        let part = match self.opcode()? {
            Opcode::LLVMExtractValue => unsafe { (LLVMGetNumIndices(self.0) == 1).then(|| *LLVMGetIndices(self.0)) },
            Opcode::LLVMExtractElement => self.operand(0).ty().lane_at(self.operand(1)),
            _ => None,
        };
        part.map(|part| (self.operand(0), part))
    }

    /// The lanes of a short vector of floats that is a constant, or made by inserting into one.
    pub fn lane_values(self) -> Option<Vec<Self>> {
        let count = self.ty().lanes().filter(|_| self.ty().is_short_float_vector())?.count;
        if self.is_constant() {
            return (0..count).map(|lane| Self::new(unsafe { LLVMGetAggregateElement(self.0, lane) })).collect();
        }
        let mut lanes = self.is(Opcode::LLVMInsertElement).then(|| self.operand(0).lane_values()).flatten()?;
        lanes[self.ty().lane_at(self.operand(2))? as usize] = self.operand(1);
        Some(lanes)
    }

    /// Whether an instruction may change memory, or order accesses to it.
    pub fn may_write(self) -> bool {
        use Opcode::*;
        match self.opcode() {
            Some(LLVMCall) => self.call_effects().writes,
            Some(LLVMLoad) => !self.is_plain_access(),
            other => matches!(
                other,
                Some(LLVMStore | LLVMInvoke | LLVMCallBr | LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMFence | LLVMVAArg)
            ),
        }
    }

    /// Whether this is a `getelementptr` whose result is poison unless it lies in the object of its base.
    pub fn is_in_bounds(self) -> bool {
        self.is_address_arithmetic() && unsafe { LLVMIsInBounds(self.0) != 0 }
    }

    /// Whether this is a `getelementptr`, as an instruction or as a constant.
    pub fn is_address_arithmetic(self) -> bool {
        self.is(Opcode::LLVMGetElementPtr)
            || unsafe {
                !LLVMIsAConstantExpr(self.0).is_null() && LLVMGetConstOpcode(self.0) == Opcode::LLVMGetElementPtr
            }
    }
}
