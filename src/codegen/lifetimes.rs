//! Keeps the scopes of local variables, by which LLVM lets them share stack.
//!
//! New loops mix the source's iterations, so each variable whose scope starts or ends inside the region exists for as
//! long as they run. Afterwards, and on the way to the fallback, it is as the original loops would have it.

use rustc_hash::FxHashMap;

use super::Error;
use crate::llvm::{Block, LIFETIME_OPERAND, Opcode, Value};
use crate::plain::Intrinsic;
use crate::scop::Region;

/// What the caller's frame may grow by, for variables that the source never has at the same time.
const MOST_UNSHARED_BYTES: u64 = 128;

#[derive(Default)]
pub struct Lifetimes {
    /// The variables that do not exist yet where the region starts.
    pub started: Vec<Value>,
    /// Those that exist no more where it ends.
    pub ended: Vec<Value>,
}

/// What holds of a variable on some path to a place.
#[derive(Clone, Copy, PartialEq, Eq)]
struct State {
    may_exist: bool,
    may_be_absent: bool,
}

/// The state of each variable.
type States = Vec<State>;

impl State {
    fn surely(exists: bool) -> Self {
        Self { may_exist: exists, may_be_absent: !exists }
    }

    fn or(self, other: Self) -> Self {
        Self { may_exist: self.may_exist || other.may_exist, may_be_absent: self.may_be_absent || other.may_be_absent }
    }
}

/// The variable that an instruction marks, and whether it exists from there on.
fn marker(instruction: Value) -> Option<(Value, bool)> {
    let starts = instruction.calls(Intrinsic::LifetimeStart);
    let variable =
        (starts || instruction.calls(Intrinsic::LifetimeEnd)).then(|| instruction.operand(LIFETIME_OPERAND))?;
    variable.is(Opcode::LLVMAlloca).then_some((variable, starts))
}

fn markers(block: Block) -> impl Iterator<Item = (Value, bool)> {
    block.instructions().into_iter().filter_map(marker)
}

/// Takes the states from the start of a block to its end, and shows them to `visit` after each change.
fn pass(variables: &[Value], block: Block, mut states: States, mut visit: impl FnMut(&States)) -> States {
    for (variable, exists) in markers(block) {
        if let Some(at) = variables.iter().position(|&known| known == variable) {
            states[at] = State::surely(exists);
            visit(&states);
        }
    }
    states
}

/// The states at the start of each block that can be reached from `first`, the function's entry.
fn states_by_block(variables: &[Value], first: Block) -> FxHashMap<Block, States> {
    // A variable that nothing starts exists from the beginning.
    let is_started = |variable: Value| variable.users().into_iter().any(|user| marker(user) == Some((variable, true)));
    let initial = variables.iter().map(|&variable| State::surely(!is_started(variable))).collect();
    let (mut known, mut pending) = (FxHashMap::from_iter([(first, initial)]), vec![first]);
    while let Some(block) = pending.pop() {
        let leaving = pass(variables, block, States::clone(&known[&block]), |_| {});
        for next in block.successors() {
            let so_far = known.get(&next).unwrap_or(&leaving);
            let joined: States = so_far.iter().zip(&leaving).map(|(one, &other)| one.or(other)).collect();
            if known.get(&next) != Some(&joined) {
                known.insert(next, joined);
                pending.push(next);
            }
        }
    }
    known
}

impl Lifetimes {
    pub fn around(region: &Region<Block>) -> Result<Self, Error> {
        let (function, mut variables) = (region.entry.function(), Vec::new());
        for (variable, _) in region.blocks.iter().copied().flat_map(markers) {
            variables.extend((!variables.contains(&variable)).then_some(variable));
        }
        if variables.is_empty() {
            return Ok(Self::default());
        }
        let states = states_by_block(&variables, function.blocks()[0]);
        let before = pass(&variables, region.entry, states[&region.entry].clone(), |_| {});
        // Starting a variable that exists would lose what it holds.
        if before.iter().any(|state| state.may_exist && state.may_be_absent) {
            return Err(Error::UnclearLifetime);
        }

        let sizes: Vec<_> = variables.iter().map(|&variable| function.dereferenceable_bytes(variable)).collect();
        let bytes = |states: &States| states.iter().zip(&sizes).filter(|(it, _)| it.may_exist).map(|it| it.1).sum();
        let mut most_at_once: u64 = bytes(&before);
        for (&block, entering) in region.blocks.iter().filter_map(|block| states.get_key_value(block)) {
            pass(&variables, block, entering.clone(), |states| most_at_once = most_at_once.max(bytes(states)));
        }
        if sizes.iter().sum::<u64>() > most_at_once + MOST_UNSHARED_BYTES {
            return Err(Error::SharedStack);
        }

        let absent = |states: &States| {
            variables.iter().zip(states).filter(|(_, state)| !state.may_exist).map(|(&variable, _)| variable).collect()
        };
        Ok(Self { started: absent(&before), ended: absent(&states[&region.exit]) })
    }
}
