//! The instructions for the operations of a model.

use super::Frame;
use crate::llvm::{IntPredicate, Opcode, RealPredicate, Type, Value};
use crate::scop::{Binary, Cast, Comparison, Op};

pub fn compute(op: &Op, operands: &[Value], ty: Type, frame: &Frame) -> Value {
    let builder = &frame.builder;
    match *op {
        Op::Binary(binary) => builder.binary(binary_opcode(binary), operands[0], operands[1]),
        Op::Negate => builder.negate_real(operands[0]),
        Op::Cast(cast) => builder.cast(cast_opcode(cast), operands[0], ty),
        Op::Compare(comparison) => builder.compare(int_predicate(comparison), operands[0], operands[1]),
        Op::CompareReal(predicate) => builder.compare_real(real_predicate(predicate), operands[0], operands[1]),
        Op::Select => builder.select(operands[0], operands[1], operands[2]),
        Op::Freeze => builder.freeze(operands[0]),
        Op::Offset => builder.offset(operands[0], operands[1]),
        Op::Intrinsic(intrinsic) => builder.intrinsic(intrinsic, ty, operands),
        Op::Call { ref call, part, .. } => match (builder.copy(frame.handles.value(call.original), operands), part) {
            (whole, Some(lane)) if whole.ty().lanes().is_some() => builder.extract(whole, builder.index(lane.into())),
            (whole, Some(field)) => builder.field(whole, field),
            (result, None) => result,
        },
        Op::Constant(_) | Op::Param(_) | Op::Index(_) | Op::Load(_) | Op::Store(_) => panic!("{op:?} computes nothing"),
    }
}

macro_rules! translations {
    ($($function:ident: $from:ident => $to:ident { $($ours:ident => $theirs:ident),* })*) => {$(
        fn $function(ours: $from) -> $to {
            match ours {
                $($from::$ours => $to::$theirs),*
            }
        }
    )*};
}
translations! {
    binary_opcode: Binary => Opcode {
        Add => LLVMAdd, Sub => LLVMSub, Mul => LLVMMul, SDiv => LLVMSDiv, UDiv => LLVMUDiv, SRem => LLVMSRem,
        URem => LLVMURem, And => LLVMAnd, Or => LLVMOr, Xor => LLVMXor, Shl => LLVMShl, LShr => LLVMLShr,
        AShr => LLVMAShr, FAdd => LLVMFAdd, FSub => LLVMFSub, FMul => LLVMFMul, FDiv => LLVMFDiv, FRem => LLVMFRem
    }
    cast_opcode: Cast => Opcode {
        Trunc => LLVMTrunc, ZExt => LLVMZExt, SExt => LLVMSExt, FPTrunc => LLVMFPTrunc, FPExt => LLVMFPExt,
        FPToUI => LLVMFPToUI, FPToSI => LLVMFPToSI, UIToFP => LLVMUIToFP, SIToFP => LLVMSIToFP,
        PtrToInt => LLVMPtrToInt, IntToPtr => LLVMIntToPtr, BitCast => LLVMBitCast
    }
    int_predicate: Comparison => IntPredicate {
        Eq => LLVMIntEQ, Ne => LLVMIntNE, Ugt => LLVMIntUGT, Uge => LLVMIntUGE, Ult => LLVMIntULT, Ule => LLVMIntULE,
        Sgt => LLVMIntSGT, Sge => LLVMIntSGE, Slt => LLVMIntSLT, Sle => LLVMIntSLE
    }
}

fn real_predicate(number: u8) -> RealPredicate {
    use RealPredicate::*;
    let ordered = [
        LLVMRealPredicateFalse,
        LLVMRealOEQ,
        LLVMRealOGT,
        LLVMRealOGE,
        LLVMRealOLT,
        LLVMRealOLE,
        LLVMRealONE,
        LLVMRealORD,
    ];
    let unordered = [
        LLVMRealUNO,
        LLVMRealUEQ,
        LLVMRealUGT,
        LLVMRealUGE,
        LLVMRealULT,
        LLVMRealULE,
        LLVMRealUNE,
        LLVMRealPredicateTrue,
    ];
    [ordered, unordered][usize::from(number / 8)][usize::from(number % 8)]
}
