//! Finds room for scratch arrays before the new loops start, so that a lack of it still leads to the fallback.

use super::Error;
use crate::guard::Guard;
use crate::llvm::{Block, Builder, Intrinsic, Opcode, Value};
use crate::scaffold::runtime::{allocate, release};
use crate::scaffold::{Buffer, Frame, SCRATCH_ALIGN};
use crate::scop::{ArrayId, Storage};

/// Threads may have stacks of as little as 64 KB.
const STACK_BYTES: i64 = 16 << 10;
/// A function that may call itself pays for its frame at every level.
const RECURSIVE_STACK_BYTES: i64 = 1 << 10;

#[derive(Default)]
pub struct Scratch {
    slots: Vec<Value>,
    heap: Option<Value>,
}

/// Where scratch may go.
pub struct Room {
    pub has_heap: bool,
    pub may_recurse: bool,
}

impl Scratch {
    /// Each of the `private` arrays gets a copy for every thread of the frame's team.
    pub fn reserve(
        frame: &mut Frame,
        guard: &Guard,
        private: &[ArrayId],
        room: &Room,
        failed: Block,
    ) -> Result<Self, Error> {
        let (builder, arrays) = (&frame.builder, frame.scop.arrays.iter().enumerate());
        let mut sized: Vec<_> = arrays
            .filter_map(
                |(at, array)| if let Storage::Scratch(size) = array.storage { Some((ArrayId(at), size)) } else { None },
            )
            .collect();
        sized.sort_by_key(|&(_, size)| guard.greatest(size));

        let mut stack_left = if room.may_recurse && room.has_heap { RECURSIVE_STACK_BYTES } else { STACK_BYTES };
        let (mut scratch, mut on_heap, mut total) = (Self::default(), Vec::new(), builder.index(0));
        for (array, size) in sized {
            let most = (guard.greatest(size).max(1) + SCRATCH_ALIGN - 1) & -SCRATCH_ALIGN;
            if most <= stack_left {
                stack_left -= most;
                let start = builder.local(builder.context().int(8).array(most as u64), SCRATCH_ALIGN as u32);
                mark(builder, "llvm.lifetime.start", start);
                scratch.slots.push(start);
                frame.scratch.insert(array, Buffer { start, bytes: builder.index(most), is_on_stack: true });
            } else {
                let bytes = aligned(builder, builder.greatest(frame.param(size), builder.index(0)));
                on_heap.push((array, total, bytes));
                let copies = frame.team_size.filter(|_| private.contains(&array)).unwrap_or(builder.index(1));
                total = builder.add(total, builder.mul(bytes, copies));
            }
        }
        if on_heap.is_empty() {
            return Ok(scratch);
        }
        if !room.has_heap {
            return Err(Error::NoAllocator);
        }
        let memory = allocate(builder, builder.add(total, builder.index(SCRATCH_ALIGN)));
        builder.expect(builder.differs(memory, memory.ty().zero()), failed);
        let address = builder.cast(Opcode::LLVMPtrToInt, memory, total.ty());
        let first = builder.offset(memory, builder.sub(aligned(builder, address), address));
        for (array, offset, bytes) in on_heap {
            frame.scratch.insert(array, Buffer { start: builder.offset(first, offset), bytes, is_on_stack: false });
        }
        Ok(Self { heap: Some(memory), ..scratch })
    }

    pub fn is_on_heap(&self) -> bool {
        self.heap.is_some()
    }

    pub fn release(self, builder: &Builder) {
        self.slots.into_iter().for_each(|slot| mark(builder, "llvm.lifetime.end", slot));
        self.heap.into_iter().for_each(|memory| release(builder, memory));
    }
}

/// Lifetimes let the regions of one function share their part of its stack frame.
fn mark(builder: &Builder, intrinsic: &str, slot: Value) {
    builder.intrinsic(Intrinsic::named(intrinsic), builder.context().void(), &[slot]);
}

fn aligned(builder: &Builder, bytes: Value) -> Value {
    builder.and(builder.add(bytes, builder.index(SCRATCH_ALIGN - 1)), builder.index(-SCRATCH_ALIGN))
}
