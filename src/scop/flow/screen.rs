//! Sorts instructions into those that a statement can hold, and those that rule a nest out.

use super::allocations::manages_local;
use crate::llvm::{Analyses, IntPredicate, Opcode, Value};
use crate::plain::Intrinsic;
use crate::scop::rejection::Callee;
use crate::scop::{Binary, Cast, Comparison, Op, Reason, Rejection, Routine};

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Kind {
    /// A terminator, a note to the optimizer, or what provides for a local array.
    Ignored,
    Phi,
    Load,
    Store,
    Address,
    Compute(Op),
    /// What becomes an `Op::Call`.
    Call {
        original: Value,
        sets_errno: bool,
        part: Option<u32>,
    },
    /// `memset`.
    Fill,
    /// `memcpy` or `memmove`.
    Copy,
}

const NOTES: [Intrinsic; 7] = [
    Intrinsic::Assume,
    Intrinsic::NoAliasScope,
    Intrinsic::DoNothing,
    Intrinsic::PseudoProbe,
    Intrinsic::VarAnnotation,
    Intrinsic::LifetimeStart,
    Intrinsic::LifetimeEnd,
];

/// These touch no memory, but would give another answer in the function that holds the new code.
const ABOUT_THE_FRAME: [Intrinsic; 6] = [
    Intrinsic::FrameAddress,
    Intrinsic::ReturnAddress,
    Intrinsic::AddressOfReturnAddress,
    Intrinsic::LocalAddress,
    Intrinsic::StackOnEntry,
    Intrinsic::CallFrameAddress,
];

/// The value that a math function can leave in `errno`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Errno {
    Untouched,
    Domain,
    Range,
    Any,
}

pub fn errno_of(analyses: &Analyses, call: Value) -> Errno {
    const TABLE: [(&[&str], Errno); 3] = [
        (&["atan", "tanh", "asinh", "cbrt", "erf"], Errno::Untouched),
        (&["sqrt", "sin", "cos", "tan", "asin", "acos", "acosh", "fmod", "remainder"], Errno::Domain),
        (&["exp", "exp2", "exp10", "expm1", "sinh", "cosh", "hypot", "atan2", "ldexp"], Errno::Range),
    ];
    let name = call.callee().filter(|_| analyses.is_library_call(call)).map(|callee| callee.name()).unwrap_or_default();
    let is_named = |stem: &&str| name.strip_prefix(stem).is_some_and(|suffix| ["", "f", "l"].contains(&suffix));
    TABLE.iter().find(|(names, _)| names.iter().any(is_named)).map_or(Errno::Any, |&(_, errno)| errno)
}

pub fn classify(analyses: &Analyses, instruction: Value) -> Result<Kind, Rejection> {
    let kind = kind_of(analyses, instruction).map_err(|reason| reason.at(instruction))?;
    let typed = match kind {
        Kind::Ignored | Kind::Fill | Kind::Copy => Vec::new(),
        Kind::Store if instruction.operand(0).lane_values().is_some() => vec![instruction.operand(1)],
        Kind::Store => instruction.operands(),
        _ if instruction.extracted_part().is_some() => vec![instruction],
        Kind::Phi => vec![instruction],
        _ => [instruction.operands(), vec![instruction]].concat(),
    };
    match typed.into_iter().map(Value::ty).find(|ty| ty.bits().is_none()) {
        Some(ty) if ty.lanes().is_some() => Err(Reason::AlreadyVectorized.at(instruction)),
        Some(ty) => Err(Reason::Type(ty.to_string()).at(instruction)),
        None => Ok(kind),
    }
}

fn kind_of(analyses: &Analyses, instruction: Value) -> Result<Kind, Reason> {
    use Opcode::*;
    let Some(opcode) = instruction.opcode() else { return Ok(Kind::Ignored) };
    if manages_local(analyses, instruction) {
        return Ok(Kind::Ignored);
    }
    if instruction.is_non_temporal() || instruction.calls(Intrinsic::Prefetch) {
        return Err(Reason::CacheHint);
    }
    let is_taken_apart = || instruction.users().into_iter().all(|user| user.extracted_part().is_some());
    if let Some((whole, part)) = instruction.extracted_part() {
        if is_complex_arithmetic(whole) {
            return Ok(Kind::Call { original: whole, sets_errno: false, part: Some(part) });
        }
        if is_short_load(whole) && whole.block() == instruction.block() {
            return Ok(Kind::Load);
        }
    }
    let is_stored = |user: Value| user.is(LLVMInsertElement) || user.is(LLVMStore);
    let is_put_together = opcode == LLVMInsertElement && instruction.users().into_iter().all(is_stored);
    if is_put_together || (is_complex_arithmetic(instruction) || is_short_load(instruction)) && is_taken_apart() {
        return Ok(Kind::Ignored);
    }
    Ok(match opcode {
        LLVMBr | LLVMSwitch => Kind::Ignored,
        LLVMPHI => Kind::Phi,
        LLVMLoad if instruction.is_plain_access() => Kind::Load,
        LLVMStore if instruction.is_plain_access() => Kind::Store,
        LLVMLoad | LLVMStore | LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMFence => return Err(Reason::VolatileOrAtomic),
        LLVMGetElementPtr => Kind::Address,
        LLVMCall => call_kind(analyses, instruction)?,
        LLVMInvoke => return Err(Reason::CallMayNotReturn(Callee::of(analyses, instruction))),
        LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector => return Err(Reason::AlreadyVectorized),
        _ => match operation(instruction, opcode) {
            Some(op) => Kind::Compute(op),
            None => return Err(Reason::Instruction(format!("{opcode:?}").replace("LLVM", "").to_lowercase())),
        },
    })
}

/// A call to the compiler's runtime for a complex product or quotient, which touches no memory.
fn is_complex_arithmetic(call: Value) -> bool {
    let is_helper =
        |name: String| matches!(Routine::of_symbol(&name), Routine::ComplexProduct | Routine::ComplexQuotient);
    call.is(Opcode::LLVMCall) && call.callee().is_some_and(|callee| is_helper(callee.name()))
}

/// Clang passes small structs of floats as vectors.
fn is_short_load(load: Value) -> bool {
    load.is(Opcode::LLVMLoad) && load.is_plain_access() && load.ty().is_short_float_vector()
}

/// LLVM does not know `lrint` and `lround` as library functions. Neither glibc's nor musl's set `errno`.
fn rounding_intrinsic(analyses: &Analyses, call: Value) -> Option<Intrinsic> {
    let name = call.callee().filter(|callee| callee.blocks().is_empty())?.name();
    let stem = name.strip_suffix('f').unwrap_or(&name);
    let is_library = ["lrint", "llrint", "lround", "llround"].contains(&stem)
        && !["no-builtins", &format!("no-builtin-{name}")].iter().any(|it| analyses.function().has_attribute(it));
    let is_typical =
        call.ty().int_bits() == Some(64) && matches!(call.operands()[..], [x] if x.ty().float_bits().is_some());
    (is_library && is_typical).then(|| Intrinsic::named(&format!("llvm.{stem}")))
}

fn call_kind(analyses: &Analyses, call: Value) -> Result<Kind, Reason> {
    if NOTES.iter().any(|&note| call.calls(note)) {
        return Ok(Kind::Ignored);
    }
    if call.calls(Intrinsic::MemSet) || call.calls(Intrinsic::MemCpy) || call.calls(Intrinsic::MemMove) {
        let kind = if call.calls(Intrinsic::MemSet) { Kind::Fill } else { Kind::Copy };
        return if call.operand(3).as_int() == Some(0) { Ok(kind) } else { Err(Reason::VolatileOrAtomic) };
    }
    if let Some(rounding) = rounding_intrinsic(analyses, call) {
        return Ok(Kind::Compute(Op::Intrinsic(rounding)));
    }
    let effects = call.call_effects();
    let is_pinned = effects.pinned || ABOUT_THE_FRAME.iter().any(|&about| call.calls(about));
    let sets_errno = effects.writes && effects.errno_only;
    match call.intrinsic() {
        _ if effects.writes && !sets_errno => Err(Reason::CallWrites(Callee::of(analyses, call))),
        _ if effects.reads && !(sets_errno && analyses.is_library_call(call)) => {
            Err(Reason::CallReads(Callee::of(analyses, call)))
        }
        _ if effects.may_not_return || is_pinned || call.callee().is_none() => {
            Err(Reason::CallMayNotReturn(Callee::of(analyses, call)))
        }
        Some(intrinsic) if !sets_errno => Ok(Kind::Compute(Op::Intrinsic(intrinsic))),
        _ => Ok(Kind::Call { original: call, sets_errno, part: None }),
    }
}

fn operation(instruction: Value, opcode: Opcode) -> Option<Op> {
    macro_rules! table {
        ($of:expr, $from:ident => $to:ident: $($key:ident $name:ident),*) => {
            match $of { $($from::$key => Some($to::$name),)* #[allow(unreachable_patterns)] _ => None }
        };
    }
    let binary = table!(opcode, Opcode => Binary:
        LLVMAdd Add, LLVMSub Sub, LLVMMul Mul, LLVMSDiv SDiv, LLVMUDiv UDiv, LLVMSRem SRem, LLVMURem URem, LLVMAnd And,
        LLVMOr Or, LLVMXor Xor, LLVMShl Shl, LLVMLShr LShr, LLVMAShr AShr, LLVMFAdd FAdd, LLVMFSub FSub, LLVMFMul FMul,
        LLVMFDiv FDiv, LLVMFRem FRem);
    let cast = table!(opcode, Opcode => Cast:
        LLVMTrunc Trunc, LLVMZExt ZExt, LLVMSExt SExt, LLVMFPTrunc FPTrunc, LLVMFPExt FPExt, LLVMFPToUI FPToUI,
        LLVMFPToSI FPToSI, LLVMUIToFP UIToFP, LLVMSIToFP SIToFP, LLVMPtrToInt PtrToInt, LLVMIntToPtr IntToPtr,
        LLVMBitCast BitCast);
    match opcode {
        Opcode::LLVMFNeg => Some(Op::Negate),
        Opcode::LLVMSelect => Some(Op::Select),
        Opcode::LLVMFreeze => Some(Op::Freeze),
        Opcode::LLVMFCmp => Some(Op::CompareReal(instruction.real_predicate()? as u8)),
        Opcode::LLVMICmp => table!(instruction.int_predicate()?, IntPredicate => Comparison:
            LLVMIntEQ Eq, LLVMIntNE Ne, LLVMIntUGT Ugt, LLVMIntUGE Uge, LLVMIntULT Ult, LLVMIntULE Ule, LLVMIntSGT Sgt,
            LLVMIntSGE Sge, LLVMIntSLT Slt, LLVMIntSLE Sle)
        .map(Op::Compare),
        _ => binary.map(Op::Binary).or(cast.map(Op::Cast)),
    }
}
