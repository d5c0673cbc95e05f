//! What is checked before the branches and accesses of the original loops.

use super::{Auditor, Check, Place};
use crate::llvm::{IntPredicate, Opcode, Value};
use crate::scaffold::control::{Slot, When};
use crate::scop::{Branch, SourceAccess};

impl Auditor<'_> {
    pub(super) fn check_claims(&mut self) {
        let (trace, handles) = (&self.audit.scop.trace, &self.analyses.handles);
        for Branch { block, loops, value, domain } in &trace.branches {
            let block = handles.block(*block);
            let Some(flag) = block.condition() else { continue };
            self.check(block.terminator(), loops, &[flag], &|check, observed| {
                let (frame, builder) = (&check.frame, &check.frame.builder);
                let has_value = if *value { observed[0] } else { builder.not(observed[0]) };
                let is_inside = builder.any(domain.iter().map(|piece| frame.holds(piece)));
                check.require(check.is_same(has_value, is_inside), "a branch went the other way");
            });
        }
        for &(load, param) in &trace.preloaded {
            let load = handles.value(load);
            let Some(block) = load.block() else { continue };
            self.check(block.terminator(), &[], &[load], &|check, observed| {
                let is_same = check.is_same(observed[0], check.frame.param(param));
                check.require(is_same, "a load gave another value than the guard had read");
            });
        }
        trace.accesses.iter().for_each(|source| self.check_access(source));
    }

    fn check_access(&mut self, source: &SourceAccess) {
        let (instruction, trace) = (self.analyses.handles.value(source.instruction), &self.audit.scop.trace);
        let Some(first) = source.visits.first() else { return };
        let is_block = instruction.is(Opcode::LLVMCall);
        let pointer = instruction.operand((source.is_write != is_block).into());
        let bytes = if is_block { instruction.operand(2) } else { pointer.ty().context().int(64).int(first.bytes) };
        let is_restored = source.is_write && trace.restored.contains(&first.access.array);
        self.check(instruction, &first.loops, &[pointer, bytes], &|check, observed| {
            let (frame, builder) = (&check.frame, &check.frame.builder);
            let address = builder.add(check.bits(observed[0]), builder.index(source.offset));
            let bytes = builder.resize(observed[1], address.ty(), false);
            if trace.has_extra_loops(first) {
                return check.add_to_balance(address, bytes, 1);
            }
            let is_named = Slot::new(builder, builder.boolean(false));
            for visit in &source.visits {
                let is_inside = When::begin(builder, frame.holds(&visit.domain));
                let moved = builder.sub(address, check.bits(frame.address(&visit.access)));
                let (least, most) = source.data_range.unwrap_or((i64::MIN, i64::MAX));
                let within =
                    [builder.at_most(builder.index(least), moved), builder.at_most(moved, builder.index(most))];
                let is_it = When::begin(builder, builder.all(within));
                is_named.set(builder, builder.boolean(true));
                // The survey has the cells that statements are sure to touch.
                let is_anywhere = source.data_range != Some((0, 0));
                if source.is_conditional || is_anywhere || is_restored {
                    check.touch_cell(&visit.access, (address, bytes), source.is_write, is_anywhere);
                }
                is_it.end(builder);
                is_inside.end(builder);
            }
            check.require(is_named.get(builder), "an access touched another cell than the model names");
        });
    }
}

impl Check<'_> {
    pub(super) fn bits(&self, value: Value) -> Value {
        let (builder, ty) = (&self.frame.builder, value.ty());
        let cast = if ty.is_pointer() { Opcode::LLVMPtrToInt } else { Opcode::LLVMBitCast };
        builder.cast(cast, value, builder.context().int(ty.bits().expect("the model's values are scalars")))
    }

    fn is_same(&self, left: Value, right: Value) -> Value {
        self.frame.builder.compare(IntPredicate::LLVMIntEQ, self.bits(left), self.bits(right))
    }

    /// Adds twice the sum of the addresses of some bytes, times a sign.
    pub(super) fn add_to_balance(&self, address: Value, bytes: Value, sign: i64) {
        let builder = &self.frame.builder;
        let first_and_last = builder.add(builder.add(address, address), builder.sub(bytes, builder.index(1)));
        let amount = builder.mul(builder.mul(first_and_last, bytes), builder.index(sign));
        self.set(Place::Balance, builder.add(self.get(Place::Balance, amount.ty()), amount));
    }
}
