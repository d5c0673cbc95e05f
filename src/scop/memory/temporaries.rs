//! Finds the arrays that die with the region: the function's own memory, which nothing reads afterwards.

use rustc_hash::FxHashSet;

use super::Memory;
use crate::llvm::{Block, Heap, Opcode, Value};
use crate::plain::Intrinsic;
use crate::scop::symbolic::Reader;
use crate::scop::{ArrayId, Storage};

impl Memory {
    pub fn temporaries(&self, reader: &Reader) -> Vec<ArrayId> {
        let is_temporary = |id: &ArrayId| {
            let array = &self.arrays[id.0];
            let Storage::Memory(base) = array.storage else { return false };
            let object = reader.premises.object(base).filter(|_| array.rank() > 0 && array.tables() == 0);
            object.is_some_and(|object| self.dies(reader, *id, object))
        };
        let mut found: Vec<_> = (0..self.arrays.len()).map(ArrayId).filter(is_temporary).collect();
        if !found.is_empty() && reader.analyses.function().instructions().into_iter().any(returns_twice) {
            found.clear();
        }
        found
    }

    fn dies(&self, reader: &Reader, array: ArrayId, object: Value) -> bool {
        let object = allocation(object);
        let is_own =
            object.is(Opcode::LLVMAlloca) || !matches!(reader.analyses.heap_call(object), Heap::Other | Heap::Frees);
        let Some(Uses { reads, may_outlive }) = is_own.then(|| uses_of(reader, object)).flatten() else { return false };
        // Past its allocation, an instruction reads another object.
        let later = blocks_after(reader.layout.region.exit, object.block().filter(|_| !may_outlive));
        let is_of_array = |read: Value| {
            let mut sites = self.sites.iter().filter(|site| site.instruction == read && !site.is_write).peekable();
            sites.peek().is_some() && sites.flat_map(|site| &site.pieces).all(|(_, cell)| cell.access.array == array)
        };
        reads.into_iter().all(|read| {
            let is_inside = |block| reader.layout.defines(read) && reader.flow.reach(block).is_some();
            read.block().is_some_and(|block| !later.contains(&block) && (!is_inside(block) || is_of_array(read)))
        })
    }
}

/// After a call such as `setjmp`, code may run that no branch leads to from the region.
fn returns_twice(call: Value) -> bool {
    call.callee().is_some_and(|callee| callee.has_attribute("returns_twice") || callee.name() == "llvm.eh.sjlj.setjmp")
}

#[derive(Default)]
struct Uses {
    reads: Vec<Value>,
    /// Whether a phi outside the region might keep a pointer to it while it is allocated anew.
    may_outlive: bool,
}

/// An empty vector has a null or a dangling pointer in place of its memory.
fn allocation(pointer: Value) -> Value {
    let mut sources = if pointer.is(Opcode::LLVMPHI) { pointer.operands() } else { Vec::new() };
    sources.retain(|&source| source != source.ty().zero() && !source.is_constant_address());
    sources.dedup();
    if let [only] = sources[..] { only } else { pointer }
}

/// Whether an address, as an integer, serves only to measure a length within its object. With its distance from another
/// object, the program could find it again.
fn is_measured(address: Value, pointers: &FxHashSet<Value>, depth: usize) -> bool {
    let is_own = |end: Value| end.is(Opcode::LLVMPtrToInt) && pointers.contains(&end.operand(0));
    let is_end = |end: Value| {
        is_own(end)
            || end.is(Opcode::LLVMPHI) && end.operands().into_iter().all(|it| is_own(it) || it.as_int() == Some(0))
    };
    address.users().into_iter().all(|user| match user.opcode() {
        Some(Opcode::LLVMSub) => user.operands().into_iter().all(is_end),
        Some(Opcode::LLVMPHI) => depth > 0 && is_measured(user, pointers, depth - 1),
        _ => false,
    })
}

/// Nothing, if its address gets out.
fn uses_of(reader: &Reader, object: Value) -> Option<Uses> {
    use Intrinsic::{LifetimeEnd, LifetimeStart, MemCpy, MemMove, MemSet};
    let (mut pending, mut seen, mut uses) = (vec![object], FxHashSet::from_iter([object]), Uses::default());
    let mut addresses = Vec::new();
    while let Some(pointer) = pending.pop() {
        for user in pointer.users() {
            reader.premises.solver.charge(1).ok()?;
            match user.opcode()? {
                Opcode::LLVMGetElementPtr | Opcode::LLVMPHI | Opcode::LLVMSelect => {
                    uses.may_outlive |= user.is(Opcode::LLVMPHI) && !reader.layout.defines(user);
                    pending.extend(seen.insert(user).then_some(user));
                }
                Opcode::LLVMLoad => uses.reads.push(user),
                Opcode::LLVMStore if user.operand(0) != pointer => {}
                Opcode::LLVMICmp => {}
                Opcode::LLVMPtrToInt => addresses.push(user),
                _ if user.calls(MemCpy) || user.calls(MemMove) => {
                    uses.reads.extend((user.operand(1) == pointer).then_some(user))
                }
                _ if [MemSet, LifetimeStart, LifetimeEnd].into_iter().any(|marker| user.calls(marker)) => {}
                _ if reader.analyses.heap_call(user) == Heap::Frees => {}
                _ => return None,
            }
        }
    }
    addresses.into_iter().all(|address| is_measured(address, &seen, 1)).then_some(uses)
}

fn blocks_after(start: Block, end: Option<Block>) -> FxHashSet<Block> {
    let (mut pending, mut seen) = (vec![start], FxHashSet::from_iter([start]));
    while let Some(block) = pending.pop() {
        pending.extend(block.successors().into_iter().filter(|&next| Some(block) != end && seen.insert(next)));
    }
    seen
}
