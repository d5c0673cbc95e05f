//! Arrays that one iteration allocates and releases: variable-length arrays, and blocks from the heap.
//!
//! The walk reads such an allocation as a base pointer like any other. `memory/locals.rs` then makes it a variable, so
//! new code allocates nothing.

use rustc_hash::FxHashSet;

use crate::llvm::{Analyses, Block, Heap, Opcode, Value};
use crate::math::ParamId;
use crate::plain::Intrinsic;
use crate::scop::algebra::{Base, Condition, Piecewise, Point, Polynomial, Symbolic};
use crate::scop::rejection::Callee;
use crate::scop::symbolic::{Reader, View, underlying_pointer};
use crate::scop::{Hazard, Reason, Rejection, Source};

/// Rust calls this empty function before each allocation, so that the linker looks for an allocator.
const RUST_ALLOCATOR_MARK: &str = "__rust_no_alloc_shim_is_unstable";
/// The program may count on a request for more bytes than this to fail.
const LARGEST_ALLOCATION: i128 = 1 << 30;
/// How many casts and phis a pointer is followed through.
const MOST_COPIES: usize = 24;

/// Whether a value is one of its operands, within one iteration of every loop.
fn passes_on(analyses: &Analyses, value: Value) -> bool {
    let is_header = |block: Block| analyses.loop_of(block).is_some_and(|of| of.header() == block);
    match value.opcode() {
        Some(Opcode::LLVMPtrToInt | Opcode::LLVMIntToPtr) => true,
        Some(Opcode::LLVMPHI) => !value.block().is_some_and(is_header),
        _ => false,
    }
}

/// The values that are found from one by `next`, going on only from copies.
fn followed(analyses: &Analyses, start: Value, next: fn(Value) -> Vec<Value>) -> Vec<Value> {
    let (mut found, mut seen, mut at) = (vec![start], FxHashSet::from_iter([start]), 0);
    let mut copies_left = MOST_COPIES;
    while let Some(&value) = found.get(at).filter(|_| copies_left > 0) {
        if at == 0 || passes_on(analyses, value) {
            found.extend(next(value).into_iter().filter(|&other| seen.insert(other)));
            copies_left -= 1;
        }
        at += 1;
    }
    found
}

/// Whether this instruction of a loop makes an array that is not meant to outlive the iteration.
fn allocates_locally(analyses: &Analyses, value: Value) -> bool {
    let around = || value.block().and_then(|block| analyses.loop_of(block));
    match analyses.heap_call(value) {
        Heap::Allocates | Heap::AllocatesZeros => around().is_some_and(|of| {
            let frees = |user: Value| of.defines(user) && analyses.heap_call(user) == Heap::Frees;
            followed(analyses, value, Value::users).into_iter().any(frees)
        }),
        _ => value.is(Opcode::LLVMAlloca) && around().is_some(),
    }
}

/// Whether the first argument of a call may point into such an array.
fn takes_local(analyses: &Analyses, call: Value) -> bool {
    let pointer = underlying_pointer(call.operand(0));
    let sources =
        if passes_on(analyses, pointer) { followed(analyses, pointer, Value::operands) } else { vec![pointer] };
    sources.into_iter().any(|source| allocates_locally(analyses, source))
}

fn releases(analyses: &Analyses, call: Value) -> bool {
    analyses.heap_call(call) == Heap::Frees && takes_local(analyses, call)
}

/// Whether an instruction only provides for such an array. The walk checks that the array is the region's own.
pub fn manages_local(analyses: &Analyses, instruction: Value) -> bool {
    matches!(instruction.opcode(), Some(Opcode::LLVMCall | Opcode::LLVMInvoke | Opcode::LLVMAlloca))
        && (matches!(instruction.intrinsic(), Some(Intrinsic::StackSave | Intrinsic::StackRestore))
            || allocates_locally(analyses, instruction)
            || releases(analyses, instruction)
            || instruction.callee().is_some_and(|callee| callee.name().contains(RUST_ALLOCATOR_MARK)))
}

impl Reader<'_> {
    /// The start of the array that an instruction of the region allocates. Its parameter never gets a value.
    pub fn local_array(&mut self, value: Value) -> Option<Symbolic> {
        allocates_locally(self.analyses, value).then(|| {
            let source = Source::Computed { instruction: self.analyses.handles.value_ref(value), operands: Vec::new() };
            let base = self.premises.original(source, value);
            self.locals.extend((!self.locals.contains(&(base, value))).then_some((base, value)));
            Piecewise::Just(Point { base: Base::Param(base), offset: Polynomial::default() })
        })
    }

    /// The allocation that a pointer parameter is, or is an offset from.
    pub fn allocation_of(&self, pointer: ParamId) -> Option<Value> {
        self.premises.object(pointer).filter(|&object| self.locals.iter().any(|&(_, local)| local == object))
    }

    /// The allocations that a pointer may lie in.
    pub fn allocations_in(&self, pointer: &Symbolic) -> Vec<Value> {
        let base = |point: &Point| if let Base::Param(base) = point.base { self.allocation_of(base) } else { None };
        pointer.pieces().into_iter().filter_map(base).collect()
    }

    /// The pointer whose address an integer is, as Rust passes those of its vectors on.
    pub fn pointer_behind(&mut self, address: Value) -> Option<Symbolic> {
        match address.opcode().filter(|_| self.layout.defines(address) && passes_on(self.analyses, address))? {
            Opcode::LLVMPtrToInt if address.ty().int_bits() == Some(64) => {
                self.symbolic(address.operand(0), View::Wrapping).filter(|it| !self.allocations_in(it).is_empty())
            }
            Opcode::LLVMPHI if self.layout.loop_left_into(address.block()?).is_none() => {
                self.within_limits(|reader| reader.merged(address, &Self::pointer_behind))
            }
            _ => None,
        }
    }

    /// New code needs no memory for the array, so it goes on as if the allocation had succeeded.
    pub fn allocation_fails(&self, pointer: Value) -> Option<Condition> {
        (self.layout.defines(pointer) && allocates_locally(self.analyses, pointer)).then(|| Condition::known(false))
    }

    /// Whether a side of a branch allocates, clears or releases an array. Containers skip that only while they are empty.
    pub(super) fn tends_local(&self, side: Block) -> bool {
        let tends = |at: Value| {
            allocates_locally(self.analyses, at)
                || releases(self.analyses, at)
                || at.calls(Intrinsic::MemSet) && takes_local(self.analyses, at)
        };
        side.sources().len() == 1 && self.layout.instructions(side).into_iter().any(tends)
    }

    /// The product of some unsigned factors.
    pub fn size_from(&mut self, factors: &[Value]) -> Option<Symbolic> {
        factors.iter().try_fold(Symbolic::constant(1), |product, &factor| {
            let factor = self.symbolic(factor, View::Unsigned)?;
            product.combine(&factor, |left, right| Some(Symbolic::integer(&left.offset * &right.offset)))
        })
    }

    /// Leaves the allocations of a block that might well fail to the original loops.
    pub(super) fn assume_modest_sizes(&mut self, block: Block) -> Result<(), Rejection> {
        for call in self.layout.instructions(block) {
            let Some(factors) = self.analyses.allocated_size(call) else { continue };
            let size = self.size_from(&factors).ok_or(Reason::LocalArray.at(call))?;
            for piece in self.flow[block].domain.clone() {
                for (part, Point { offset: bytes, .. }) in self.premises.resolve(&size, &piece)? {
                    self.premises.require(&part, &bytes, Hazard::OtherPath)?;
                    self.premises.require(&part, &(-&bytes).plus(LARGEST_ALLOCATION), Hazard::OtherPath)?;
                }
            }
        }
        Ok(())
    }

    /// New code releases nothing, so whatever a block releases must be the region's own.
    pub(super) fn check_releases(&mut self, block: Block) -> Result<(), Rejection> {
        for call in self.layout.instructions(block).into_iter().filter(|at| at.callee().is_some()) {
            let is_own = if call.calls(Intrinsic::StackRestore) {
                call.operand(0).calls(Intrinsic::StackSave) && self.layout.defines(call.operand(0))
            } else if self.analyses.heap_call(call) == Heap::Frees {
                let pointer = self.symbolic(call.operand(0), View::Wrapping);
                pointer.is_some_and(|it| self.allocations_in(&it).len() == it.pieces().len())
            } else {
                true
            };
            is_own.then_some(()).ok_or_else(|| Reason::CallWrites(Callee::of(self.analyses, call)).at(call))?;
        }
        Ok(())
    }
}
