//! Appends instructions to a block. Operands that do not fit are left to the verifier.

use std::ffi::{CStr, c_char};

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMBuilderRef, LLVMTypeRef, LLVMValueRef};
use inkwell::llvm_sys::{LLVMAtomicOrdering, LLVMAtomicRMWBinOp, debuginfo};

use super::{Architecture, Block, Context, DebugLocation, Function, IntPredicate, Opcode, RealPredicate, Type, Value};
use crate::plain::{Intrinsic, Lanes};

unsafe extern "C" {
    fn polynest_build_intrinsic(
        builder: LLVMBuilderRef,
        id: u32,
        result: LLVMTypeRef,
        operands: *const Value,
        count: usize,
    ) -> Value;
    fn polynest_build_splat(builder: LLVMBuilderRef, element: Value, lanes: u32, scalable: bool) -> Value;
    fn polynest_build_masked_load(builder: LLVMBuilderRef, ty: Type, address: Value, align: u32, mask: Value) -> Value;
    fn polynest_build_masked_store(
        builder: LLVMBuilderRef,
        stored: Value,
        address: Value,
        align: u32,
        mask: Value,
    ) -> Value;
    fn polynest_build_copy(builder: LLVMBuilderRef, original: Value, operands: *const Value, count: usize) -> Value;
    fn polynest_build_barrier(
        builder: LLVMBuilderRef,
        operand: Value,
        constraints: *const c_char,
        stays: bool,
    ) -> Value;
}

const UNNAMED: *const c_char = c"".as_ptr();

pub struct Builder {
    pub(super) raw: LLVMBuilderRef,
    context: Context,
}

impl Drop for Builder {
    fn drop(&mut self) {
        // SAFETY: the builder is ours alone.
        unsafe { LLVMDisposeBuilder(self.raw) }
    }
}

fn raw_list(values: &[Value]) -> *mut LLVMValueRef {
    values.as_ptr().cast_mut().cast()
}

// SAFETY, for each block: the builder is positioned in a live block, and its operands are live.
impl Builder {
    pub fn at_end(block: Block) -> Self {
        let context = block.function().context();
        let builder = Self { raw: unsafe { LLVMCreateBuilderInContext(context.0) }, context };
        builder.move_to(block);
        builder
    }

    /// A builder that inserts before an instruction, at its source location.
    pub fn before(instruction: Value) -> Self {
        let builder = Self::at_end(instruction.block().expect("only an instruction has a position"));
        unsafe { LLVMPositionBuilderBefore(builder.raw, instruction.0) };
        builder.set_location(instruction.location());
        builder
    }

    pub fn move_to(&self, block: Block) {
        unsafe { LLVMPositionBuilderAtEnd(self.raw, block.0) }
    }

    pub fn context(&self) -> Context {
        self.context
    }

    pub fn block(&self) -> Block {
        Block(unsafe { LLVMGetInsertBlock(self.raw) })
    }

    pub fn function(&self) -> Function {
        self.block().function()
    }

    pub fn location(&self) -> Option<DebugLocation> {
        DebugLocation::new(unsafe { LLVMGetCurrentDebugLocation2(self.raw) })
    }

    pub fn set_location(&self, location: Option<DebugLocation>) {
        unsafe { LLVMSetCurrentDebugLocation2(self.raw, DebugLocation::raw(location)) }
    }

    /// A 64-bit constant.
    pub fn index(&self, value: i64) -> Value {
        self.context.int(64).int(value)
    }

    pub fn boolean(&self, value: bool) -> Value {
        self.context.int(1).int(i64::from(value))
    }

    pub fn binary(&self, opcode: Opcode, left: Value, right: Value) -> Value {
        assert_eq!(left.ty(), right.ty(), "the operands of {opcode:?} have one type");
        Value(unsafe { LLVMBuildBinOp(self.raw, opcode, left.0, right.0, UNNAMED) })
    }

    pub fn add(&self, left: Value, right: Value) -> Value {
        self.binary(Opcode::LLVMAdd, left, right)
    }

    /// A sum that is poison if it overflows as signed.
    pub fn add_without_wrap(&self, left: Value, right: Value) -> Value {
        assert_eq!(left.ty(), right.ty(), "added values have one type");
        Value(unsafe { LLVMBuildNSWAdd(self.raw, left.0, right.0, UNNAMED) })
    }

    pub fn sub(&self, left: Value, right: Value) -> Value {
        self.binary(Opcode::LLVMSub, left, right)
    }

    pub fn mul(&self, left: Value, right: Value) -> Value {
        self.binary(Opcode::LLVMMul, left, right)
    }

    pub fn and(&self, left: Value, right: Value) -> Value {
        self.binary(Opcode::LLVMAnd, left, right)
    }

    pub fn or(&self, left: Value, right: Value) -> Value {
        self.binary(Opcode::LLVMOr, left, right)
    }

    pub fn not(&self, value: Value) -> Value {
        Value(unsafe { LLVMBuildNot(self.raw, value.0, UNNAMED) })
    }

    pub fn negate_real(&self, value: Value) -> Value {
        Value(unsafe { LLVMBuildFNeg(self.raw, value.0, UNNAMED) })
    }

    pub fn cast(&self, opcode: Opcode, value: Value, to: Type) -> Value {
        Value(unsafe { LLVMBuildCast(self.raw, opcode, value.0, to.0, UNNAMED) })
    }

    /// Truncates or extends an integer.
    pub fn resize(&self, value: Value, to: Type, signed: bool) -> Value {
        Value(unsafe { LLVMBuildIntCast2(self.raw, value.0, to.0, signed.into(), UNNAMED) })
    }

    pub fn compare(&self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        assert_eq!(left.ty(), right.ty(), "compared values have one type");
        Value(unsafe { LLVMBuildICmp(self.raw, predicate, left.0, right.0, UNNAMED) })
    }

    pub fn compare_real(&self, predicate: RealPredicate, left: Value, right: Value) -> Value {
        Value(unsafe { LLVMBuildFCmp(self.raw, predicate, left.0, right.0, UNNAMED) })
    }

    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        assert_eq!(then.ty(), otherwise.ty(), "selected values have one type");
        Value(unsafe { LLVMBuildSelect(self.raw, condition.0, then.0, otherwise.0, UNNAMED) })
    }

    pub fn freeze(&self, value: Value) -> Value {
        Value(unsafe { LLVMBuildFreeze(self.raw, value.0, UNNAMED) })
    }

    /// A real or a vector of reals, of which LLVM then knows nothing.
    pub fn fence(&self, value: Value) -> Value {
        let ty = value.ty();
        let knows_halves = || matches!(self.function().architecture(), Architecture::X86 | Architecture::AArch64);
        match ty.element().float_bits() {
            // The pass that assigns x87 registers does not know the intrinsic, nor do all targets for 16 bits.
            Some(80) => unsafe { polynest_build_barrier(self.raw, value, c"={st},0".as_ptr(), false) },
            Some(16) if !knows_halves() => {
                let zero =
                    unsafe { polynest_build_barrier(self.raw, self.context.int(32).zero(), c"=r,0".as_ptr(), false) };
                let zero = self.splat(self.resize(zero, self.context.int(16), false), ty.lanes().unwrap_or(Lanes::ONE));
                let bits = self.cast(Opcode::LLVMBitCast, value, zero.ty());
                self.cast(Opcode::LLVMBitCast, self.or(bits, zero), ty)
            }
            _ => self.intrinsic(Intrinsic::ArithmeticFence, ty, &[value]),
        }
    }

    /// True, but only from here on: its block keeps its branch, and what depends on it cannot run earlier.
    pub fn anchor(&self) -> Value {
        let one = unsafe { polynest_build_barrier(self.raw, self.context.int(32).int(1), c"=r,0".as_ptr(), true) };
        self.compare(IntPredicate::LLVMIntNE, one, one.ty().zero())
    }

    pub fn intrinsic(&self, intrinsic: Intrinsic, result: Type, operands: &[Value]) -> Value {
        unsafe { polynest_build_intrinsic(self.raw, intrinsic.number(), result.0, operands.as_ptr(), operands.len()) }
    }

    /// An intrinsic such as `llvm.smax`, whose result has the type of its operands.
    pub fn pairwise(&self, name: &str, left: Value, right: Value) -> Value {
        self.intrinsic(Intrinsic::named(name), left.ty(), &[left, right])
    }

    pub fn call(&self, callee: Function, result: Type, arguments: &[Value]) -> Value {
        let ty = result.function(&arguments.iter().map(|argument| argument.ty()).collect::<Vec<_>>());
        Value(unsafe { LLVMBuildCall2(self.raw, ty.0, callee.0, raw_list(arguments), arguments.len() as u32, UNNAMED) })
    }

    /// Calls a C function by name, and declares it if need be.
    pub fn call_external(&self, name: &CStr, result: Type, arguments: &[Value]) -> Value {
        let ty = result.function(&arguments.iter().map(|argument| argument.ty()).collect::<Vec<_>>());
        self.call(self.function().external(name, ty), result, arguments)
    }

    /// Copies an instruction with new operands, and without the flags that could make it poison.
    pub fn copy(&self, original: Value, operands: &[Value]) -> Value {
        assert!(original.opcode().is_some() && operands.len() <= original.operand_count(), "too many operands");
        unsafe { polynest_build_copy(self.raw, original, operands.as_ptr(), operands.len()) }
    }

    /// `pointer` plus `bytes`, either of which may be a vector.
    pub fn offset(&self, pointer: Value, mut bytes: Value) -> Value {
        Value(unsafe { LLVMBuildGEP2(self.raw, self.context.int(8).0, pointer.0, &mut bytes.0, 1, UNNAMED) })
    }

    /// A stack slot at the start of the function.
    pub fn local(&self, ty: Type, align: u32) -> Value {
        let entry = Block(unsafe { LLVMGetEntryBasicBlock(self.function().0) });
        let at_entry = Self::at_end(entry);
        unsafe {
            LLVMPositionBuilder(at_entry.raw, entry.0, LLVMGetFirstInstruction(entry.0));
            at_entry.set_location(None);
            let slot = LLVMBuildAlloca(at_entry.raw, ty.0, UNNAMED);
            LLVMSetAlignment(slot, align);
            Value(slot)
        }
    }

    pub fn load(&self, ty: Type, address: Value, align: u32) -> Value {
        unsafe {
            let load = LLVMBuildLoad2(self.raw, ty.0, address.0, UNNAMED);
            LLVMSetAlignment(load, align);
            Value(load)
        }
    }

    pub fn store(&self, stored: Value, address: Value, align: u32) -> Value {
        unsafe {
            let store = LLVMBuildStore(self.raw, stored.0, address.0);
            LLVMSetAlignment(store, align);
            Value(store)
        }
    }

    /// Loads the lanes of `mask`, and zero elsewhere; a vector of addresses makes a gather.
    pub fn masked_load(&self, ty: Type, address: Value, align: u32, mask: Value) -> Value {
        unsafe { polynest_build_masked_load(self.raw, ty, address, align, mask) }
    }

    /// Stores the lanes of `mask`; a vector of addresses makes a scatter.
    pub fn masked_store(&self, stored: Value, address: Value, align: u32, mask: Value) -> Value {
        unsafe { polynest_build_masked_store(self.raw, stored, address, align, mask) }
    }

    /// Adds atomically, with no ordering, and returns the old value.
    pub fn fetch_add(&self, address: Value, amount: Value) -> Value {
        let (add, relaxed) =
            (LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpAdd, LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic);
        Value(unsafe { LLVMBuildAtomicRMW(self.raw, add, address.0, amount.0, relaxed, 0) })
    }

    /// `element` in every lane; one lane is the scalar itself.
    pub fn splat(&self, element: Value, lanes: Lanes) -> Value {
        if lanes == Lanes::ONE {
            return element;
        }
        unsafe { polynest_build_splat(self.raw, element, lanes.count, lanes.scalable) }
    }

    pub fn extract(&self, vector: Value, lane: Value) -> Value {
        Value(unsafe { LLVMBuildExtractElement(self.raw, vector.0, lane.0, UNNAMED) })
    }

    pub fn insert(&self, vector: Value, element: Value, lane: Value) -> Value {
        Value(unsafe { LLVMBuildInsertElement(self.raw, vector.0, element.0, lane.0, UNNAMED) })
    }

    /// Picks lanes from two vectors; `None` makes a poison lane.
    pub fn shuffle(&self, first: Value, second: Value, picks: &[Option<u32>]) -> Value {
        let int = self.context.int(32);
        let mask: Vec<_> = picks.iter().map(|pick| pick.map_or(int.poison(), |lane| int.int(lane.into()))).collect();
        unsafe {
            let mask = LLVMConstVector(raw_list(&mask), mask.len() as u32);
            Value(LLVMBuildShuffleVector(self.raw, first.0, second.0, mask, UNNAMED))
        }
    }

    pub fn field(&self, record: Value, index: u32) -> Value {
        Value(unsafe { LLVMBuildExtractValue(self.raw, record.0, index, UNNAMED) })
    }

    pub fn with_field(&self, record: Value, value: Value, index: u32) -> Value {
        Value(unsafe { LLVMBuildInsertValue(self.raw, record.0, value.0, index, UNNAMED) })
    }

    pub fn phi(&self, ty: Type, incoming: &[(Value, Block)]) -> Value {
        let phi = Value(unsafe { LLVMBuildPhi(self.raw, ty.0, UNNAMED) });
        for &(value, from) in incoming {
            phi.add_incoming(value, from);
        }
        phi
    }

    pub fn jump(&self, to: Block) -> Value {
        Value(unsafe { LLVMBuildBr(self.raw, to.0) })
    }

    pub fn branch(&self, condition: Value, then: Block, otherwise: Block) -> Value {
        Value(unsafe { LLVMBuildCondBr(self.raw, condition.0, then.0, otherwise.0) })
    }

    pub fn ret(&self, value: Option<Value>) -> Value {
        Value(unsafe { value.map_or_else(|| LLVMBuildRetVoid(self.raw), |value| LLVMBuildRet(self.raw, value.0)) })
    }

    /// Attaches loop hints, each a name with an optional number, to the branch that closes a loop.
    pub fn hint_loop(&self, back_edge: Value, hints: &[(&str, Option<i64>)]) {
        let context = self.context.0;
        unsafe {
            // A loop's metadata node lists itself first, which keeps it distinct.
            let itself = debuginfo::LLVMTemporaryMDNode(context, std::ptr::null_mut(), 0);
            let mut entries = vec![itself];
            for &(name, number) in hints {
                let mut parts = vec![LLVMMDStringInContext2(context, name.as_ptr().cast(), name.len())];
                parts.extend(number.map(|number| LLVMValueAsMetadata(self.context.int(32).int(number).0)));
                entries.push(LLVMMDNodeInContext2(context, parts.as_mut_ptr(), parts.len()));
            }
            let node = LLVMMDNodeInContext2(context, entries.as_mut_ptr(), entries.len());
            debuginfo::LLVMMetadataReplaceAllUsesWith(itself, node);
            let kind = LLVMGetMDKindIDInContext(context, c"llvm.loop".as_ptr(), 9);
            LLVMSetMetadata(back_edge.0, kind, LLVMMetadataAsValue(context, node));
        }
    }
}
