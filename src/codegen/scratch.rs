//! Finds room for scratch arrays before the new loops start, so that a lack of it still leads to the fallback.

use super::Error;
use crate::guard::Guard;
use crate::llvm::{Block, Builder, Value};
use crate::scaffold::pool::{self, LARGEST_REQUEST};
use crate::scaffold::{Buffer, Frame, SCRATCH_ALIGN};
use crate::scop::{ArrayId, Storage};
use crate::target::STACK_SCRATCH_BYTES;

/// The slot of the pool that holds what does not fit the stack.
pub struct Scratch(Option<Value>);

impl Scratch {
    pub fn reserve(frame: &mut Frame, guard: &Guard, has_pool: bool, failed: Block) -> Result<Self, Error> {
        let (builder, arrays) = (&frame.builder, frame.scop.arrays.iter().enumerate());
        let mut sized: Vec<_> = arrays
            .filter_map(
                |(at, array)| if let Storage::Scratch(size) = array.storage { Some((ArrayId(at), size)) } else { None },
            )
            .collect();
        sized.sort_by_key(|&(_, size)| guard.greatest(size));

        let (mut stack_left, mut pooled) = (STACK_SCRATCH_BYTES, Vec::new());
        for (array, size) in sized {
            let most = (guard.greatest(size).clamp(1, LARGEST_REQUEST + 1) + SCRATCH_ALIGN - 1) & -SCRATCH_ALIGN;
            let is_on_stack = most <= stack_left;
            let is_fixed = is_on_stack || frame.param(size).as_int().is_some();
            let bytes = if is_fixed { builder.index(most) } else { aligned(builder, frame.param(size)) };
            let start = if is_on_stack {
                stack_left -= most;
                builder.local(builder.context().int(8).array(most as u64), SCRATCH_ALIGN as u32)
            } else {
                pooled.push(array);
                builder.context().pointer().poison()
            };
            frame.scratch.insert(array, Buffer { start, bytes, most, is_on_stack });
        }
        if pooled.is_empty() {
            return Ok(Self(None));
        }
        if !has_pool {
            return Err(Error::NoPool);
        }
        if *frame.scratch_range(&pooled).start() > LARGEST_REQUEST {
            return Err(Error::TooMuchScratch);
        }
        let memory = frame.take_scratch(&pooled);
        frame.builder.expect(frame.builder.differs(memory, memory.ty().zero()), failed);
        Ok(Self(Some(memory)))
    }

    pub fn is_pooled(&self) -> bool {
        self.0.is_some()
    }

    pub fn release(self, builder: &Builder) {
        self.0.into_iter().for_each(|memory| pool::release(builder, memory));
    }
}

fn aligned(builder: &Builder, bytes: Value) -> Value {
    let bytes = builder.greatest(bytes, builder.index(0));
    builder.and(builder.add(bytes, builder.index(SCRATCH_ALIGN - 1)), builder.index(-SCRATCH_ALIGN))
}
