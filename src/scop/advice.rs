//! What a user could change about a nest that has no model. Where no change is known to work, there is no advice.

use rustc_hash::FxHashSet;

use super::flow::is_cold;
use super::rejection::Callee;
use super::symbolic::underlying_pointer;
use super::{Reason, Rejection};
use crate::isl::Failure;
use crate::llvm::{Analyses, Block, Loop, Opcode, Value};
use crate::plain::Language;

impl Rejection {
    pub fn advice(&self, analyses: &Analyses) -> Option<String> {
        let file = self.location.map_or_else(|| analyses.function().source_file(), |at| at.plain().file.into());
        let language = Language::of_file(&file);
        Some(match &self.reason {
            Reason::AlreadyVectorized => "give polynest IR from before LLVM's vectorizers have run".into(),
            Reason::StrictFloatingPoint => "compile without -frounding-math, -ftrapping-math and FENV_ACCESS".into(),
            Reason::CallWrites(callee) | Reason::CallReads(callee) | Reason::CallMayNotReturn(callee) => {
                return about_call(analyses, callee, self.culprit?);
            }
            Reason::VolatileOrAtomic => {
                "use a plain local variable inside the nest, if nothing else watches the value".into()
            }
            Reason::CacheHint => "remove the hint".into(),
            Reason::IrreducibleFlow => "do not jump into the middle of a loop".into(),
            Reason::DataDependentExit if self.culprit.is_some_and(|branch| is_implicit_check(branch, language)) => {
                return None;
            }
            Reason::DataDependentExit => "test the condition after the nest, or after its inner loops".into(),
            Reason::TooLarge => "move parts of the nest into functions that are not inlined".into(),
            Reason::Solver(Failure::OverBudget) => "raise --budget".into(),
            Reason::Subscripts(name) => {
                format!("index {name} by sums of counters, each times a size that the nest does not change")
            }
            Reason::ErrnoOrder => "compile with -fno-math-errno if the program does not read errno".into(),
            Reason::UnknownTripCount => "count by a fixed step to a bound that the loop does not change".into(),
            // LLVM keeps the promise that an array is alone only for the arguments of a function that stays one.
            Reason::UnboundedIndex(name) => match language {
                Language::Fortran => format!("pass {name} as a dummy array to a procedure that is not inlined"),
                Language::Rust => format!("pass {name} as a slice to a function that is not inlined"),
                Language::Other if self.culprit.is_some_and(|access| is_of_argument(analyses, access)) => {
                    format!("declare {name} restrict")
                }
                Language::Other => format!("pass {name} as a restrict pointer to a function that is not inlined"),
            },
            _ => return None,
        })
    }
}

fn about_call(analyses: &Analyses, callee: &Callee, call: Value) -> Option<String> {
    let around = call.block().and_then(|block| analyses.loop_of(block));
    let stores = |of: Loop| of.blocks().into_iter().flat_map(Block::instructions).any(|at| at.is(Opcode::LLVMStore));
    let moving = match around {
        Some(of) if can_wait(call, of) && !analyses.inner_loops(Some(of)).is_empty() => {
            Some("store the call's arguments in an array, and make the calls in a second loop")
        }
        // The calls are all that such a loop is for.
        Some(of) if !stores(of) && analyses.inner_loops(Some(of)).is_empty() => None,
        _ => Some("move the call out of the nest"),
    };
    let inlining = match callee {
        Callee::Own(name) => Some(format!("let {name} be inlined")),
        Callee::Assembly => return moving.map(|_| "move it out of the nest".into()),
        Callee::Pointer | Callee::Library(_) | Callee::Allocator => None,
    };
    moving.map(String::from).into_iter().chain(inlining).reduce(|first, second| format!("{first}, or {second}"))
}

/// Whether a call takes only numbers, and its result goes nowhere but into stores of the same iteration.
fn can_wait(call: Value, of: Loop) -> bool {
    let (mut pending, mut seen) = (vec![call], FxHashSet::default());
    while let Some(value) = pending.pop() {
        for user in value.users().into_iter().filter(|&user| seen.insert(user)) {
            let is_control = matches!(user.opcode(), Some(Opcode::LLVMPHI | Opcode::LLVMBr | Opcode::LLVMSwitch));
            if is_control || user.is_address_arithmetic() || !of.defines(user) {
                return false;
            }
            pending.push(user);
        }
    }
    let arguments = call.operands();
    !seen.is_empty() && arguments.iter().any(|&it| of.defines(it)) && arguments.iter().all(|it| !it.ty().is_pointer())
}

/// Whether a branch is a check that the compiler or the library has put there, which the user cannot move.
fn is_implicit_check(branch: Value, language: Language) -> bool {
    let sides = branch.block().map_or_else(Vec::new, Block::successors);
    let is_range_error = |call: Value| call.callee().is_some_and(|callee| callee.name().contains("out_of_range"));
    sides
        .into_iter()
        .filter(|&side| is_cold(side))
        .any(|side| language == Language::Rust || side.instructions().into_iter().any(is_range_error))
}

fn is_of_argument(analyses: &Analyses, access: Value) -> bool {
    let pointer = underlying_pointer(access.operand(access.is(Opcode::LLVMStore).into()));
    analyses.function().arguments().contains(&pointer)
}
