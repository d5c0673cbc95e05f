//! Gives a nest that has no model a twin for unit strides, if that one has.
//!
//! An iterator over a strided view is often an enum: a slice's iterator where the stride is 1, and a counter elsewhere.
//! The loops over it are then state machines. Once the test of the stride is a constant, LLVM's own passes make plain
//! loops of them. That is tried on a copy of the function, so one that has nothing to gain stays as it is.

use std::ffi::CStr;

use crate::isl::Solver;
use crate::llvm::{Analyses, Block, IntPredicate, Loop, Opcode, Twin, Value};
use crate::options::DEFAULT_BUDGET;
use crate::scaffold::control::GENERATED_LOOP;
use crate::scop::{self, Reason};
use crate::{markers, target};

/// On the outer loop of a twin, with its number. A function gets twins only once.
const TWIN: &CStr = c"polynest.twin";
const SIMPLIFY: &CStr =
    c"sccp,simplifycfg,instcombine<no-verify-fixpoint>,jump-threading,early-cse<memssa>,simplifycfg,\
    instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm<allowspeculation>),simplifycfg,\
    instcombine<no-verify-fixpoint>,adce,loop-simplify,lcssa";
/// The passes run on the whole function, twice.
const MOST_INSTRUCTIONS: usize = 20_000;
const DEEPEST_CONDITION: usize = 6;

/// The analyses of the function once it has twins; nothing if it is as it was.
pub fn specialize(analyses: &Analyses) -> Option<Analyses> {
    let (function, nests) = (analyses.function(), analyses.inner_loops(None));
    let is_done = |nest: &Loop| nest.hint(TWIN).or(nest.hint(GENERATED_LOOP)).is_some();
    let mut twins: Vec<_> = nests.iter().filter_map(|&nest| proposed(analyses, nest)).collect();
    if twins.is_empty()
        || nests.iter().any(is_done)
        || ["optsize", "minsize"].iter().any(|size| function.has_attribute(size))
        || target::obstacle(function).is_some()
        || function.instructions().len() > MOST_INSTRUCTIONS
    {
        return None;
    }
    let trial = analyses.try_twins(&twins, TWIN, SIMPLIFY);
    let modelled = trial.0.inner_loops(None).into_iter().filter_map(|nest| {
        nest.hint(TWIN).filter(|_| scop::lift(&trial.0, &[nest], &Solver::new(DEFAULT_BUDGET)).is_ok())
    });
    let (modelled, mut numbers): (Vec<_>, _) = (modelled.collect(), 0..);
    drop(trial);
    twins.retain(|_| numbers.next().is_some_and(|number| modelled.contains(&number)));
    (!twins.is_empty()).then(|| analyses.with_twins(&twins, TWIN, SIMPLIFY))
}

fn proposed(analyses: &Analyses, nest: Loop) -> Option<Twin> {
    nest.preheader().filter(|_| !analyses.inner_loops(Some(nest)).is_empty() && !markers::is_skipped(nest))?;
    let (instructions, mut flags) = (nest.blocks().into_iter().flat_map(Block::instructions), Vec::new());
    for used in instructions.flat_map(Value::operands).filter(|&it| it.opcode().is_some() && !nest.defines(it)) {
        let flag = at_unit_strides(used, DEEPEST_CONDITION).map(|truth| (used, truth));
        flags.extend(flag.filter(|flag| !flags.contains(flag)));
    }
    let is_about_flow = || {
        use Reason::{DataDependentExit, DataDependentLoop, UnknownBase, UnknownTripCount};
        scop::lift(analyses, &[nest], &Solver::new(DEFAULT_BUDGET)).is_err_and(|rejection| {
            matches!(rejection.reason, UnknownTripCount | DataDependentExit | DataDependentLoop | UnknownBase)
        })
    };
    (!flags.is_empty() && can_be_copied(nest) && is_about_flow()).then(|| Twin { header: nest.header(), flags })
}

fn can_be_copied(nest: Loop) -> bool {
    nest.blocks().into_iter().flat_map(Block::instructions).all(|at| match at.opcode() {
        Some(Opcode::LLVMCall) => !at.call_effects().pinned,
        Some(Opcode::LLVMIndirectBr | Opcode::LLVMCallBr | Opcode::LLVMInvoke) => false,
        _ => true,
    })
}

/// A flag's value, if that follows from each integer that it compares with 1 being 1.
fn at_unit_strides(flag: Value, depth: usize) -> Option<bool> {
    let depth = depth.checked_sub(1).filter(|_| flag.ty().int_bits() == Some(1))?;
    let operand = |at: usize| at_unit_strides(flag.operand(at), depth);
    let either = |decisive: bool, sides: [Option<bool>; 2]| match sides {
        _ if sides.contains(&Some(decisive)) => Some(decisive),
        [first, second] => first.and(second),
    };
    match flag.opcode() {
        None => flag.as_int().map(|bit| bit != 0),
        Some(Opcode::LLVMICmp) if flag.operand(1).as_int() == Some(1) => match flag.int_predicate()? {
            IntPredicate::LLVMIntEQ => Some(true),
            IntPredicate::LLVMIntNE => Some(false),
            _ => None,
        },
        Some(Opcode::LLVMFreeze) => operand(0),
        Some(Opcode::LLVMAnd) => either(false, [operand(0), operand(1)]),
        Some(Opcode::LLVMOr) => either(true, [operand(0), operand(1)]),
        Some(Opcode::LLVMXor) => Some(operand(0)? != operand(1)?),
        Some(Opcode::LLVMSelect) => match operand(0) {
            Some(holds) => operand(if holds { 1 } else { 2 }),
            None => operand(1).filter(|&then| operand(2) == Some(then)),
        },
        _ => None,
    }
}
