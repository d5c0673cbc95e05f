//! What a user could change about a nest that has no model. Where no change is known to work, there is no advice.

use rustc_hash::FxHashSet;

use super::flow::{classify, is_cold};
use super::rejection::Callee;
use super::symbolic::{start_and_next, step_of, underlying_pointer};
use super::{Reason, Rejection, Scop, lift};
use crate::isl::{Failure, Solver};
use crate::llvm::{Analyses, Block, Function, Loop, Opcode, Value};
use crate::plain::Language;

/// Advice names at most this many arrays.
const MOST_RESTRICTED: usize = 4;

pub fn language_of(analyses: &Analyses, nest: Loop) -> Language {
    Language::of_file(&nest.location().map_or_else(|| analyses.function().source_file(), |at| at.file()))
}

impl Rejection {
    /// A change that removes this obstacle, unless the nest plainly has another.
    pub fn advice(&self, analyses: &Analyses, nests: &[Loop]) -> Option<String> {
        let language = language_of(analyses, nests[0]);
        // Rewriting a lone loop would leave polynest nothing to reorder.
        let is_deep = nests.iter().any(|&nest| !analyses.inner_loops(Some(nest)).is_empty());
        let advice = match &self.reason {
            Reason::AlreadyVectorized if self.culprit.is_none() => {
                return Some("give polynest IR from before LLVM's vectorizers have run".into());
            }
            Reason::StrictFloatingPoint if is_deep && language == Language::Other => {
                let is_constrained = |call: Value| call.intrinsic().is_some_and(|it| it.name().contains("constrained"));
                let advice = "compile without -frounding-math, -ftrapping-math, -ffp-model=strict and FENV_ACCESS";
                let mut culprits = obstacles(analyses, nests).filter_map(|obstacle| obstacle.culprit);
                return culprits.all(is_constrained).then(|| advice.into());
            }
            Reason::CallWrites(callee) | Reason::CallReads(callee) | Reason::CallMayNotReturn(callee) if is_deep => {
                about_call(analyses, callee, self.culprit?)?
            }
            Reason::VolatileOrAtomic if is_deep => {
                "use a plain local variable inside the nest, if nothing else watches the value".into()
            }
            Reason::CacheHint if is_deep => "remove the hint".into(),
            Reason::IrreducibleFlow => "do not jump into the middle of a loop".into(),
            Reason::DataDependentExit if is_deep && !is_implicit_check(self.culprit?, language) => {
                "test the condition after the nest".into()
            }
            Reason::Solver(Failure::OverBudget) => "raise --budget".into(),
            Reason::ErrnoOrder if is_deep && language == Language::Other && !reads_errno(analyses.function()) => {
                "compile with -fno-math-errno if the program does not read errno".into()
            }
            Reason::UnknownTripCount if is_deep && nests.iter().all(|&nest| counts(analyses, nest)) => {
                "count by a fixed step to a bound that the nest does not change".into()
            }
            _ => return None,
        };
        obstacles(analyses, nests).all(|other| other.reason == self.reason).then_some(advice)
    }
}

fn reads_errno(function: Function) -> bool {
    function.instructions().into_iter().filter_map(Value::callee).any(|callee| callee.name().contains("errno"))
}

/// The instructions that rule some nests out.
fn obstacles<'a>(analyses: &'a Analyses, nests: &'a [Loop]) -> impl Iterator<Item = Rejection> + 'a {
    let instructions = nests.iter().flat_map(|nest| nest.blocks()).flat_map(Block::instructions);
    instructions.filter_map(|instruction| classify(analyses, instruction).err())
}

/// Whether each loop of a nest ends by comparing integers and has one that it adds to, unlike a walk along a list.
fn counts(analyses: &Analyses, nest: Loop) -> bool {
    let is_counter = |phi: Value| start_and_next(phi, nest).and_then(|(_, next)| step_of(phi, next)).is_some();
    let compares_integers = |test: Value| test.is(Opcode::LLVMICmp) && test.operand(0).ty().int_bits().is_some();
    nest.header().phis().into_iter().any(is_counter)
        && nest.latch().and_then(Block::condition).is_some_and(compares_integers)
        && analyses.inner_loops(Some(nest)).into_iter().all(|inner| counts(analyses, inner))
}

fn about_call(analyses: &Analyses, callee: &Callee, call: Value) -> Option<String> {
    let around = call.block().and_then(|block| analyses.loop_of(block))?;
    let moving = if can_wait(call, around) && !analyses.inner_loops(Some(around)).is_empty() {
        Some("store the call's arguments in an array, and make the calls in a second loop")
    } else {
        // A call that takes part in the nest's work has nowhere else to go.
        let stands_apart =
            call.users().is_empty() && call.operands().iter().all(|it| !it.ty().is_pointer() || it.is_constant());
        stands_apart.then_some("move the call out of the nest")
    };
    let inlining = match callee {
        Callee::Own(name) => call.callee().filter(|&own| is_plain(own)).map(|_| format!("let {name} be inlined")),
        Callee::Assembly => return moving.map(|_| "move it out of the nest".into()),
        Callee::Allocator | Callee::Runtime(_) => return None,
        Callee::Pointer | Callee::Library(_) => None,
    };
    moving.map(String::from).into_iter().chain(inlining).reduce(|first, second| format!("{first}, or {second}"))
}

/// Whether a function's body is at hand, and would bring no obstacle of its own into a nest.
fn is_plain(function: Function) -> bool {
    let is_harmless = |at: &Value| match at.opcode() {
        Some(Opcode::LLVMCall) => at.intrinsic().is_some(),
        Some(Opcode::LLVMStore) => at.is_plain_access(),
        _ => !at.may_write(),
    };
    !function.blocks().is_empty() && function.instructions().iter().all(is_harmless)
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

/// How to promise that the arrays which data index overlap no other, if the model that nests then have is one that `gains`.
pub fn restricting(analyses: &Analyses, nests: &[Loop], budget: u64, gains: impl Fn(&Scop) -> bool) -> Option<String> {
    let (mut names, mut objects) = (Vec::new(), Vec::new());
    loop {
        match analyses.supposing_alone(&objects, || lift(analyses, nests, &Solver::new(budget))) {
            Ok(scop) if !names.is_empty() && gains(&scop) => break,
            Err(Rejection { reason: Reason::UnboundedIndex(name), culprit: Some(access), .. }) => {
                let object = underlying_pointer(access.operand(access.is(Opcode::LLVMStore).into()));
                let is_new = !objects.contains(&object) && !analyses.function().is_restricted(object);
                (is_new && objects.len() < MOST_RESTRICTED).then_some(())?;
                objects.push(object);
                names.push(name);
            }
            _ => return None,
        }
    }
    let (is_one, names) = (names.len() == 1, names.join(" and "));
    let pass = |one: &str, several: &str, callee: &str| {
        format!("pass {names} as {} to a {callee} that is not inlined", if is_one { one } else { several })
    };
    // LLVM keeps the promise that an array is alone only for the arguments of a function that stays one.
    let is_inlined = nests[0].location().is_some_and(|at| at.inlined_at().is_some());
    Some(match language_of(analyses, nests[0]) {
        Language::Fortran => pass("a dummy array", "dummy arrays", "procedure"),
        Language::Rust => pass("a slice", "slices", "function"),
        Language::Other if !is_inlined && objects.iter().all(|it| analyses.function().arguments().contains(it)) => {
            format!("declare {names} restrict")
        }
        Language::Other => pass("a restrict pointer", "restrict pointers", "function"),
    })
}
