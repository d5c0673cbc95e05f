//! Addresses with indices from data: what of an index is regular, and rows that data pick from a table.

use std::rc::Rc;

use super::{Address, Reader};
use crate::llvm::{Opcode, Value};
use crate::scop::Form;
use crate::scop::Hazard;
use crate::scop::algebra::{Base, Piecewise, Point, Polynomial, Proviso, Symbolic};

/// How many operations deep an index is taken apart.
const DEEPEST_TERM: usize = 8;
/// Two numbers of smaller magnitude add up without wrapping in 32 bits.
const HALF_RANGE: i64 = 1 << 30;
/// These watch every load, and would report the guard's look at entries that the program does not pick.
const SANITIZERS: [&str; 4] = ["sanitize_address", "sanitize_hwaddress", "sanitize_memory", "sanitize_thread"];

impl Reader<'_> {
    /// Adds an index times a scale: its regular terms to the pointer, and the others to the data. In `up[i] * n + j`
    /// that leaves one offset for the whole row, whose elements stay neighbours.
    pub(super) fn add_index(&mut self, address: &mut Address, index: Value, scale: i64) {
        self.add_terms(address, (index, scale), 64, 0);
    }

    fn add_terms(&mut self, address: &mut Address, (index, scale): (Value, i64), exact_bits: u32, depth: usize) {
        if let Some(pointer) = self.indexed(&address.pointer, index, scale) {
            address.pointer = pointer;
        } else if let Some(terms) =
            terms_of(index, scale, exact_bits).filter(|_| depth < DEEPEST_TERM && self.form != Form::Verbatim)
        {
            terms.into_iter().for_each(|term| self.add_terms(address, term, exact_bits, depth + 1));
        } else {
            address.data.push((index, scale));
        }
    }

    /// Takes apart an `int` index such as `y * width + first[x] + t`, whose sums may wrap once LLVM has regrouped them.
    /// They do not if both the regular part and the data stay within half the range, which the guard is to check.
    pub fn split_sum(&mut self, access: Value, address: Address) -> Address {
        let [(index, scale)] = address.data[..] else { return address };
        let is_open = self.may_split_sums && !address.picks_row && index.ty().int_bits() == Some(32);
        let Some(most) = scale.checked_abs().and_then(|bytes| bytes.checked_mul(HALF_RANGE)).filter(|_| is_open) else {
            return address;
        };
        let mut parts = Address { data: Vec::new(), ..address.clone() };
        self.add_terms(&mut parts, (index, scale), 32, 0);
        let regular = parts.pointer.single().zip(address.pointer.single()).map(|(to, from)| &to.offset - &from.offset);
        let Some(regular) = regular.filter(|regular| !regular.is_invariant()) else { return address };
        let margins = [-&regular, regular].map(|it| Proviso::non_negative(it.plus((most - 1).into()), Hazard::Wrap));
        self.split_sums.push((access, most));
        Address { pointer: margins.into_iter().fold(parts.pointer, Symbolic::provided), ..parts }
    }

    /// The start of a row whose pointer is loaded at an index from data.
    ///
    /// The guard reads every entry that the index may pick, provided that they all lie in the table. Some entry has to be
    /// read whatever the data are, which shows that the table is still there.
    pub(super) fn picked_row(&mut self, load: Value) -> Option<Address> {
        let function = self.analyses.function();
        let is_entry = load.is(Opcode::LLVMLoad) && load.is_plain_access() && self.layout.defines(load);
        let is_sure = is_entry && self.flow.reach(load.block()?).is_some_and(|reach| !reach.is_conditional);
        let may_look = !SANITIZERS.iter().any(|sanitizer| function.has_attribute(sanitizer));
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

/// Values whose signed numbers, times their scales, add up to this one's in so many low bits.
fn terms_of(index: Value, scale: i64, exact_bits: u32) -> Option<Vec<(Value, i64)>> {
    use Opcode::*;
    let (opcode, bits) = (index.opcode()?, index.ty().int_bits().filter(|&bits| bits <= 64)?);
    let flags = index.integer_flags();
    let is_exact = bits >= exact_bits || flags.no_signed_wrap;
    let times = |factor: i64| Some(vec![(index.operand(0), scale.checked_mul(factor)?)]);
    match opcode {
        LLVMSExt if index.operand(0).ty().int_bits() != Some(1) => times(1),
        // A narrow number says more about its range with the extension.
        LLVMZExt if flags.non_negative && index.operand(0).ty().int_bits() == Some(32) => times(1),
        LLVMTrunc if bits >= exact_bits && index.operand(0).ty().int_bits() == Some(64) => times(1),
        LLVMAdd if is_exact => Some(vec![(index.operand(0), scale), (index.operand(1), scale)]),
        LLVMOr if flags.disjoint => Some(vec![(index.operand(0), scale), (index.operand(1), scale)]),
        LLVMSub if is_exact => Some(vec![(index.operand(0), scale), (index.operand(1), scale.checked_neg()?)]),
        LLVMMul if is_exact => times(index.operand(1).as_int()?),
        LLVMShl if is_exact => times(1 << index.operand(1).as_int().filter(|shift| (0..31).contains(shift))?),
        _ => None,
    }
}
