//! Finds the arrays that die with the region: the function's own memory, which nothing reads afterwards.

use rustc_hash::FxHashSet;

use super::Memory;
use crate::llvm::{Block, Opcode, Value};
use crate::plain::Intrinsic;
use crate::scop::symbolic::Reader;
use crate::scop::{ArrayId, Storage};

/// The library's functions that return fresh memory, and that take it back without reading it.
const ALLOCATORS: [&str; 5] = ["malloc", "calloc", "aligned_alloc", "_Znwm", "_Znam"];
const RELEASERS: [&str; 5] = ["free", "_ZdlPv", "_ZdlPvm", "_ZdaPv", "_ZdaPvm"];
/// How the names of Rust's end.
const RUST_ALLOCATORS: [&str; 2] = ["__rust_alloc", "__rust_alloc_zeroed"];
const RUST_RELEASERS: [&str; 1] = ["__rust_dealloc"];

impl Memory {
    /// Only matrices count, as only they have rows to save.
    pub fn temporaries(&self, reader: &Reader) -> Vec<ArrayId> {
        let is_temporary = |id: &ArrayId| {
            let array = &self.arrays[id.0];
            let Storage::Memory(base) = array.storage else { return false };
            let object = reader.premises.object(base).filter(|_| array.rank() > 1 && array.tables() == 0);
            object.is_some_and(|object| self.dies(reader, *id, object))
        };
        (0..self.arrays.len()).map(ArrayId).filter(is_temporary).collect()
    }

    fn dies(&self, reader: &Reader, array: ArrayId, object: Value) -> bool {
        let object = allocation(object);
        let is_own = object.is(Opcode::LLVMAlloca) || calls_one_of(reader, object, &ALLOCATORS, &RUST_ALLOCATORS);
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

fn calls_one_of(reader: &Reader, call: Value, names: &[&str], in_rust: &[&str]) -> bool {
    let name =
        call.is(Opcode::LLVMCall).then(|| call.callee()).flatten().map(|callee| callee.name()).unwrap_or_default();
    names.contains(&&*name) && reader.analyses.is_library_call(call) || in_rust.iter().any(|end| name.ends_with(end))
}

/// Whether an address, as an integer, serves only to measure a length.
fn is_measured(address: Value, depth: usize) -> bool {
    address.users().into_iter().all(|user| match user.opcode() {
        Some(Opcode::LLVMSub) => user.operands().iter().all(|it| it.is(Opcode::LLVMPtrToInt) || it.is(Opcode::LLVMPHI)),
        Some(Opcode::LLVMPHI) => depth > 0 && is_measured(user, depth - 1),
        _ => false,
    })
}

/// Nothing, if its address gets out.
fn uses_of(reader: &Reader, object: Value) -> Option<Uses> {
    use Intrinsic::{LifetimeEnd, LifetimeStart, MemCpy, MemMove, MemSet};
    let (mut pending, mut seen, mut uses) = (vec![object], FxHashSet::default(), Uses::default());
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
                Opcode::LLVMPtrToInt if is_measured(user, 1) => {}
                _ if user.calls(MemCpy) || user.calls(MemMove) => {
                    uses.reads.extend((user.operand(1) == pointer).then_some(user))
                }
                _ if [MemSet, LifetimeStart, LifetimeEnd].into_iter().any(|marker| user.calls(marker)) => {}
                _ if calls_one_of(reader, user, &RELEASERS, &RUST_RELEASERS) => {}
                _ => return None,
            }
        }
    }
    Some(uses)
}

fn blocks_after(start: Block, end: Option<Block>) -> FxHashSet<Block> {
    let (mut pending, mut seen) = (vec![start], FxHashSet::from_iter([start]));
    while let Some(block) = pending.pop() {
        pending.extend(block.successors().into_iter().filter(|&next| Some(block) != end && seen.insert(next)));
    }
    seen
}
