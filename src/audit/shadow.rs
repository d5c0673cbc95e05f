//! Remembers under which name each byte has been touched.
//!
//! The table is direct-mapped. It may forget a byte when a region touches megabytes, but it raises no false alarm.

use crate::llvm::{Builder, Function, IntPredicate, Opcode, Value};
use crate::scaffold::add_sibling;
use crate::scaffold::control::{Count, When};
use crate::scop::ArrayId;

/// Enough that the allocator maps fresh pages, and only those that are touched cost anything.
const SLOT_BITS: i64 = 22;
/// A slot holds an address and a tag.
const SLOT_BYTES: i64 = 16;
/// A tag has these two flags, then the array, and then a hash of the subscripts.
const WRITTEN: i64 = 1;
const ANYWHERE: i64 = 2;
const ARRAY_SHIFT: i64 = 2;
const HASH_SHIFT: i64 = 16;
const MIXER: i64 = 0x2545_f491_4f6c_dd1d;

#[derive(Clone, Copy)]
pub struct Shadow(pub Value);

pub struct Name {
    pub array: ArrayId,
    /// Nothing where data picks the cell.
    pub subscripts: Option<Vec<Value>>,
    pub is_write: bool,
}

impl Shadow {
    pub fn allocate(builder: &Builder) -> Self {
        let sizes = [builder.index(1 << SLOT_BITS), builder.index(SLOT_BYTES)];
        Self(builder.call_external(c"calloc", builder.context().pointer(), &sizes))
    }

    pub fn release(self, builder: &Builder) {
        builder.call_external(c"free", builder.context().void(), &[self.0]);
    }

    /// Gives whether the bytes have no other name, as far as either touch is a write.
    pub fn touch(self, builder: &Builder, touch: Function, (address, bytes): (Value, Value), name: Name) -> Value {
        let flags = if name.is_write { WRITTEN } else { 0 } | if name.subscripts.is_none() { ANYWHERE } else { 0 };
        let mix = |hash, subscript| builder.mul(builder.add(hash, subscript), builder.index(MIXER));
        let hash = name.subscripts.into_iter().flatten().fold(builder.index(0), mix);
        let hash = builder.and(hash, builder.index(-1 << HASH_SHIFT));
        let tag = builder.or(hash, builder.index((name.array.0 as i64) << ARRAY_SHIFT | flags));
        builder.call(touch, builder.context().int(1), &[self.0, address, bytes, tag])
    }
}

pub fn define_touch(parent: Function) -> Function {
    let (context, word) = (parent.context(), parent.context().int(64));
    let function = add_sibling(parent, "touch", context.int(1).function(&[context.pointer(), word, word, word]));
    let [table, first, bytes, tag] = function.arguments()[..] else { unreachable!("it has four arguments") };
    let (builder, clash) = (&Builder::at_end(function.add_block(c"start")), function.add_block(c"clash"));
    Builder::at_end(clash).ret(Some(builder.boolean(false)));
    let has = |tag, bits: i64| builder.differs(builder.and(tag, builder.index(bits)), builder.index(0));

    let byte = Count::begin(builder, first, builder.add(first, bytes));
    let far = builder.mul(builder.binary(Opcode::LLVMLShr, byte.index, builder.index(SLOT_BITS)), builder.index(MIXER));
    let number = builder.and(builder.add(byte.index, far), builder.index((1 << SLOT_BITS) - 1));
    let slot = builder.offset(table, builder.mul(number, builder.index(SLOT_BYTES)));
    let tag_place = builder.offset(slot, builder.index(SLOT_BYTES / 2));
    let is_known = builder.compare(IntPredicate::LLVMIntEQ, builder.load(word, slot, 8), byte.index);
    let known = builder.select(is_known, builder.load(word, tag_place, 8), tag);
    let (either, difference) = (builder.or(known, tag), builder.binary(Opcode::LLVMXor, known, tag));
    let is_other_cell = builder.and(builder.not(has(either, ANYWHERE)), has(difference, -1 << HASH_SHIFT));
    let is_other = builder.or(has(difference, (1 << HASH_SHIFT) - (1 << ARRAY_SHIFT)), is_other_cell);
    builder.continue_if(builder.not(builder.and(has(either, WRITTEN), is_other)), clash);
    let replaces = When::begin(builder, builder.not(builder.and(is_known, has(known, WRITTEN))));
    builder.store(byte.index, slot, 8);
    builder.store(tag, tag_place, 8);
    replaces.end(builder);
    byte.end(builder);
    builder.ret(Some(builder.boolean(true)));
    function
}
