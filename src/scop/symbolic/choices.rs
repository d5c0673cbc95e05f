//! Addresses that a condition on data chooses among a few regular ones, as an upwind scheme chooses its cells.
//!
//! Each is read as if the condition had one value. The load then becomes one conditional load for each.

use rustc_hash::FxHashMap;

use super::{Address, Reader, View};
use crate::llvm::{Opcode, Value};
use crate::plain::Intrinsic;

/// The most conditions that one address may rest on.
const MOST_CONDITIONS: usize = 2;
/// The most instructions between a load and its choices.
const LONGEST_SLICE: usize = 32;

/// Conditions with their values. Each is needed, and so is not poison, wherever those before it hold.
pub type Choices = Vec<(Value, bool)>;

/// The instructions of an address that have no symbolic form by themselves.
#[derive(Default)]
struct Slice {
    members: Vec<Value>,
    /// What the choices so far make of some of them.
    settled: FxHashMap<Value, Value>,
    /// The first condition that is still open.
    open: Option<Value>,
}

impl Reader<'_> {
    /// The regular addresses that a pointer may be, if data decide nothing else about it.
    pub fn chosen_addresses(&mut self, pointer: Value) -> Option<Vec<(Choices, Address)>> {
        self.addresses_under(pointer, Choices::new())
    }

    fn addresses_under(&mut self, pointer: Value, choices: Choices) -> Option<Vec<(Choices, Address)>> {
        let mut slice = Slice::default();
        self.add_to_slice(pointer, &choices, &mut slice)?;
        if let Some(flag) = slice.open {
            (choices.len() < MOST_CONDITIONS).then_some(())?;
            let mut side = |truth| self.addresses_under(pointer, [&choices[..], &[(flag, truth)]].concat());
            return Some([side(true)?, side(false)?].concat());
        }
        // Only the slice depends on the choices, so all else that is read meanwhile holds without them.
        self.forget(&slice.members);
        self.supposed = slice.settled;
        let address = self.address(pointer);
        self.supposed.clear();
        self.forget(&slice.members);
        Some(vec![(choices, address.filter(|address| address.data.is_empty())?)])
    }

    fn forget(&mut self, values: &[Value]) {
        for &value in values {
            for view in [View::Wrapping, View::Signed, View::Unsigned] {
                self.known.values.remove(&(value, view));
            }
        }
    }

    /// Fails where the value depends on data other than through a choice.
    fn add_to_slice(&mut self, value: Value, choices: &Choices, slice: &mut Slice) -> Option<()> {
        use Opcode::*;
        if slice.members.contains(&value) || self.symbolic(value, View::Wrapping).is_some() {
            return Some(());
        }
        (self.layout.defines(value) && slice.members.len() < LONGEST_SLICE).then_some(())?;
        slice.members.push(value);
        if let Some((flag, [then, otherwise])) = self.choice(value) {
            self.condition(flag).is_none().then_some(())?;
            let Some(&(_, truth)) = choices.iter().find(|(other, _)| *other == flag) else {
                slice.open.get_or_insert(flag);
                return Some(());
            };
            let side = if truth { then } else { otherwise };
            slice.settled.insert(value, side);
            return self.add_to_slice(side, choices, slice);
        }
        let is_arithmetic = match value.opcode()? {
            LLVMGetElementPtr | LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMAShr | LLVMLShr | LLVMAnd | LLVMOr => true,
            LLVMXor | LLVMSExt | LLVMZExt | LLVMTrunc => true,
            _ => value.calls(Intrinsic::SMin) || value.calls(Intrinsic::SMax),
        };
        is_arithmetic.then_some(())?;
        value.operands().into_iter().try_for_each(|operand| self.add_to_slice(operand, choices, slice))
    }

    /// The condition of a value that is one of two others, and those.
    fn choice(&self, value: Value) -> Option<(Value, [Value; 2])> {
        match value.opcode()? {
            Opcode::LLVMSelect => Some((value.operand(0), [value.operand(1), value.operand(2)])),
            Opcode::LLVMZExt | Opcode::LLVMSExt if value.operand(0).ty().int_bits() == Some(1) => {
                let set = if value.is(Opcode::LLVMZExt) { 1 } else { -1 };
                Some((value.operand(0), [set, 0].map(|number| value.ty().int(number))))
            }
            Opcode::LLVMPHI => {
                let (block, incoming) = (value.block()?, value.incoming());
                let fork = self.analyses.immediate_dominator(block)?;
                let is_merge = incoming.len() == 2 && self.layout.loop_headed_by(block).is_none();
                (is_merge && self.layout.loop_around(fork) == self.layout.loop_around(block)).then_some(())?;
                let flag = fork.condition()?;
                let along = |side: usize| {
                    let start = fork.successors()[side];
                    let passes = |from| match start == block {
                        true => from == fork,
                        false => start.sources() == [fork] && self.analyses.dominates(start, from),
                    };
                    let mut reached = incoming.iter().filter(|&&(_, from)| passes(from));
                    reached.next().filter(|_| reached.next().is_none()).map(|&(value, _)| value)
                };
                Some((flag, [along(0)?, along(1)?]))
            }
            _ => None,
        }
    }
}
