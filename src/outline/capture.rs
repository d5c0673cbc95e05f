//! Passes to a worker the values of its parent that it uses.

use rustc_hash::FxHashMap;

use crate::llvm::{Builder, Function, Value};

/// Every captured value gets a place of this size, or of a multiple of it.
const PLACE_BYTES: u32 = 16;

/// Makes `worker` independent of other functions, and returns the record that it needs as its argument.
///
/// The worker must be finished, and `parent` stands where it is about to be called.
pub fn capture(parent: &Builder, worker: Function) -> Value {
    // A thread-local variable's address is a constant to LLVM, but only the parent's thread gets the right one.
    let is_foreign = |value: Value| value.owner().is_some_and(|owner| owner != worker) || value.is_thread_dependent();
    let entry = Builder::before(worker.blocks()[0].instructions()[0]);
    let (mut places, mut loads, mut size) = (Vec::new(), FxHashMap::default(), 0);
    for instruction in worker.instructions() {
        for (at, value) in instruction.operands().into_iter().enumerate().filter(|&(_, value)| is_foreign(value)) {
            let load = *loads.entry(value).or_insert_with(|| {
                let place = entry.index(size.into());
                places.push((value, place));
                size += bytes(value).next_multiple_of(PLACE_BYTES);
                entry.load(value.ty(), entry.offset(worker.arguments()[0], place), PLACE_BYTES)
            });
            instruction.set_operand(at, load);
        }
    }
    let record = parent.local(parent.context().int(8).array(size.into()), PLACE_BYTES);
    for (value, place) in places {
        parent.store(value, parent.offset(record, place), PLACE_BYTES);
    }
    record
}

fn bytes(value: Value) -> u32 {
    /// No processor's scalable vectors are longer than this many times their least length.
    const GREATEST_VSCALE: u32 = 16;
    let lanes = value.ty().lanes().map_or(1, |lanes| lanes.count * if lanes.scalable { GREATEST_VSCALE } else { 1 });
    lanes * value.ty().element().bits().expect("captured values are scalars or vectors").div_ceil(8)
}
