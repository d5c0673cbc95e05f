//! Addresses with indices from data: what of an index is regular, and rows that data pick from a table.

use std::rc::Rc;

use super::{Address, Reader};
use crate::llvm::{Architecture, Opcode, Value};
use crate::scop::algebra::{Base, Piecewise, Point, Polynomial};

/// How many operations deep an index is taken apart.
const DEEPEST_TERM: usize = 8;
/// These watch every load, and would report the guard's look at entries that the program does not pick.
const SANITIZERS: [&str; 4] = ["sanitize_address", "sanitize_hwaddress", "sanitize_memory", "sanitize_thread"];

impl Reader<'_> {
    /// Adds an index times a scale: its regular terms to the pointer, and the others to the data. In `up[i] * n + j`
    /// that leaves one offset for the whole row, whose elements stay neighbours.
    pub(super) fn add_index(&mut self, address: &mut Address, index: Value, scale: i64, depth: usize) {
        if let Some(pointer) = self.indexed(&address.pointer, index, scale) {
            address.pointer = pointer;
        } else if let Some(terms) = terms_of(index, scale).filter(|_| depth < DEEPEST_TERM) {
            terms.into_iter().for_each(|(term, scale)| self.add_index(address, term, scale, depth + 1));
        } else {
            address.data.push((index, scale));
        }
    }

    /// The start of a row whose pointer is loaded at an index from data.
    ///
    /// The guard reads every entry that the index may pick, provided that they all lie in one page. So some entry has to
    /// be read whatever the data are, and nothing may protect a part of a page, as AArch64's memory tags do.
    pub(super) fn picked_row(&mut self, load: Value) -> Option<Address> {
        let function = self.analyses.function();
        let is_entry = load.is(Opcode::LLVMLoad) && load.is_plain_access() && self.layout.defines(load);
        let is_sure = is_entry && self.flow.reach(load.block()?).is_some_and(|reach| !reach.is_conditional);
        let may_look = function.architecture() == Architecture::X86
            && !SANITIZERS.iter().any(|sanitizer| function.has_attribute(sanitizer));
        (is_sure && may_look && !self.is_plainly_overwritten(load)).then_some(())?;
        let entry = self.within_limits(|reader| reader.address(load.operand(0)));
        let entry = entry.filter(|entry| !entry.data.is_empty() && !entry.picks_row)?;
        let pointer = entry.pointer.and_then(&mut |entry| {
            let row = Point { base: Base::Row(Rc::new(entry.clone())), offset: Polynomial::default() };
            matches!(entry.base, Base::Param(_)).then_some(Piecewise::Just(row))
        })?;
        self.rows.push(load);
        Some(Address { pointer, data: entry.data, picks_row: true, scales: Vec::new() })
    }
}

/// Values whose signed numbers, times their scales, add up to the same 64 bits as this one's.
fn terms_of(index: Value, scale: i64) -> Option<Vec<(Value, i64)>> {
    use Opcode::*;
    let (opcode, bits) = (index.opcode()?, index.ty().int_bits().filter(|&bits| bits <= 64)?);
    let flags = index.integer_flags();
    let is_exact = bits == 64 || flags.no_signed_wrap;
    let times = |factor: i64| Some(vec![(index.operand(0), scale.checked_mul(factor)?)]);
    match opcode {
        LLVMSExt if index.operand(0).ty().int_bits() != Some(1) => times(1),
        // A narrow number says more about its range with the extension.
        LLVMZExt if flags.non_negative && index.operand(0).ty().int_bits() == Some(32) => times(1),
        LLVMAdd if is_exact => Some(vec![(index.operand(0), scale), (index.operand(1), scale)]),
        LLVMOr if flags.disjoint => Some(vec![(index.operand(0), scale), (index.operand(1), scale)]),
        LLVMSub if is_exact => Some(vec![(index.operand(0), scale), (index.operand(1), scale.checked_neg()?)]),
        LLVMMul if is_exact => times(index.operand(1).as_int()?),
        LLVMShl if is_exact => times(1 << index.operand(1).as_int().filter(|shift| (0..31).contains(shift))?),
        _ => None,
    }
}
