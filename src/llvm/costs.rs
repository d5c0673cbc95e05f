//! LLVM's model of the target: its registers, what it can do and at what cost, and its vector functions.

use std::ffi::{CString, c_char, c_void};

use inkwell::llvm_sys::core::{LLVMGetFunctionCallConv, LLVMSetInstructionCallConv};
use inkwell::llvm_sys::prelude::LLVMValueRef;

use super::{Analyses, Builder, Function, Opcode, Type, Value, owned_text};
use crate::plain::{Constant, Intrinsic, Lanes, Vector};

type Raw = *mut c_void;

unsafe extern "C" {
    fn polynest_target_model(manager: Raw, function: LLVMValueRef) -> Raw;
    fn polynest_target_library(manager: Raw, function: LLVMValueRef) -> Raw;
    fn polynest_registers(model: Raw, function: LLVMValueRef, out: &mut Registers);
    fn polynest_core(function: LLVMValueRef, processor: *const c_char, out: &mut Core) -> bool;
    fn polynest_legal_accesses(model: Raw, ty: Type, align: u32) -> u32;
    fn polynest_operation_cost(model: Raw, name: *const c_char, to: Type, from: Type, constant: LLVMValueRef) -> i64;
    fn polynest_intrinsic_cost(model: Raw, id: u32, result: Type, operands: *const Type, count: usize) -> i64;
    fn polynest_library_variant(of: Raw, name: *const c_char, lanes: u32, scalable: bool, masked: bool) -> *mut c_char;
    fn polynest_declared_variant(call: Value, lanes: u32, scalable: bool, masked: bool) -> *mut c_char;
}

/// Without LLVM's tables, each operation is one instruction, and there are no masks, gathers or vector functions.
#[derive(Clone, Copy, Default, Debug)]
pub struct CostModel(Option<Tables>);

/// Changing the function does not invalidate these two analyses, so this lasts for the whole run of the pass.
#[derive(Clone, Copy, Debug)]
struct Tables {
    model: Raw,
    library: Raw,
    function: Function,
}

/// The vector registers; what is unknown or absent is 0.
#[derive(Clone, Copy, Default, Debug)]
#[repr(C)]
pub struct Registers {
    pub preferred_bits: u32,
    /// The width of a scalable register when `vscale` is 1.
    pub scalable_bits: u32,
    pub count: u32,
    pub least_scale: u32,
    pub greatest_scale: u32,
    pub tuning_scale: u32,
}

/// The outline of a core that runs instructions out of order.
#[derive(Clone, Copy, Default, Debug)]
#[repr(C)]
pub struct Core {
    /// The instructions that enter it in a cycle.
    pub issue_width: u32,
    /// The instructions that it holds at once.
    pub window: u32,
    /// The cycles lost when a branch goes the unexpected way.
    pub misprediction: u32,
}

/// The accesses to one vector type that the target has instructions for.
#[derive(Clone, Copy, Default, Debug)]
pub struct LegalAccesses {
    pub masked_load: bool,
    pub masked_store: bool,
    pub gather: bool,
    pub scatter: bool,
}

// SAFETY, for each block: the analyses, types and values are live, and their kinds are checked where the bridge casts.
impl CostModel {
    pub fn of(analyses: &Analyses) -> Self {
        Self::with_tables(analyses, unsafe { polynest_target_model(analyses.manager, analyses.function.0) })
    }

    pub(super) fn with_tables(analyses: &Analyses, model: Raw) -> Self {
        let (manager, function) = (analyses.manager, analyses.function);
        Self(Some(Tables { model, library: unsafe { polynest_target_library(manager, function.0) }, function }))
    }

    pub fn registers(self) -> Registers {
        let mut registers = Registers::default();
        let Some(tables) = self.0 else { return registers };
        unsafe { polynest_registers(tables.model, tables.function.0, &mut registers) };
        registers
    }

    /// What LLVM's scheduling model says of a processor of the function's target, if it has one that is out of order.
    pub fn core(self, processor: &str) -> Option<Core> {
        let (processor, mut core) = (CString::new(processor).ok()?, Core::default());
        unsafe { polynest_core(self.0?.function.0, processor.as_ptr(), &mut core) }.then_some(core)
    }

    pub fn legal_accesses(self, vector: Vector, align: u32) -> LegalAccesses {
        let Some(tables) = self.0.filter(|_| vector.lanes != Lanes::ONE && align.is_power_of_two()) else {
            return LegalAccesses::default();
        };
        let bits = unsafe { polynest_legal_accesses(tables.model, tables.ty(vector), align) };
        let has = |bit: u32| bits & bit != 0;
        LegalAccesses { masked_load: has(1), masked_store: has(2), gather: has(4), scatter: has(8) }
    }

    /// The reciprocal throughput of the binary operation or cast that the IR calls `name`, if the target can do it.
    pub fn operation(self, name: &str, result: Vector, operand: Vector, second: Option<Constant>) -> Option<f64> {
        let Some(tables) = self.0 else { return Some(1.0) };
        let name = CString::new(name).ok()?;
        let (result, operand) = (tables.ty(result), tables.ty(operand));
        let constant = second.map_or(std::ptr::null_mut(), |constant| result.context().constant(constant).0);
        valid(unsafe { polynest_operation_cost(tables.model, name.as_ptr(), result, operand, constant) })
    }

    pub fn intrinsic(self, intrinsic: Intrinsic, result: Vector, operands: &[Vector]) -> Option<f64> {
        let Some(tables) = self.0 else { return Some(1.0) };
        let (result, operands) = (tables.ty(result), operands.iter().map(|&ty| tables.ty(ty)).collect::<Vec<_>>());
        valid(unsafe {
            polynest_intrinsic_cost(tables.model, intrinsic.number(), result, operands.as_ptr(), operands.len())
        })
    }

    /// The name of a function's vector form in the library that the user chose.
    pub fn library_variant(self, name: &str, lanes: Lanes, masked: bool) -> Option<String> {
        let name = CString::new(name).ok()?;
        let found =
            unsafe { polynest_library_variant(self.0?.library, name.as_ptr(), lanes.count, lanes.scalable, masked) };
        (!found.is_null()).then(|| unsafe { owned_text(found) })
    }
}

impl Tables {
    fn ty(self, plain: Vector) -> Type {
        self.function.context().ty(plain)
    }
}

fn valid(cost: i64) -> Option<f64> {
    (cost >= 0).then_some(cost as f64)
}

impl Value {
    /// The name of a vector form that a call's attributes declare.
    pub fn declared_variant(self, lanes: Lanes, masked: bool) -> Option<String> {
        assert!(self.is(Opcode::LLVMCall), "only a call has variants");
        // SAFETY: this is a live call.
        let found = unsafe { polynest_declared_variant(self, lanes.count, lanes.scalable, masked) };
        // SAFETY: the bridge hands over text from `malloc`.
        (!found.is_null()).then(|| unsafe { owned_text(found) })
    }
}

impl Builder {
    /// Calls a vector function by name, in the convention that it is declared with.
    pub fn call_variant(&self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let call = self.call_external(&CString::new(name).unwrap_or_default(), result, arguments);
        if let Some(callee) = call.callee() {
            // SAFETY: these are a live call and a live function.
            unsafe { LLVMSetInstructionCallConv(call.0, LLVMGetFunctionCallConv(callee.0)) };
        }
        call
    }
}
