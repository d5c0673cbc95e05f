//! Finds the loads and stores that statements will need, and their addresses.

use rustc_hash::FxHashSet;

use super::Site;
use crate::llvm::{Opcode, Type, Value};
use crate::math::Polyhedron;
use crate::plain::Intrinsic;
use crate::scop::algebra::{Point, Symbolic};
use crate::scop::premises::Premises;
use crate::scop::symbolic::{Address, Reader, View};
use crate::scop::{Form, Reason, Rejection};

/// An index of more bits than this says nothing useful about its range.
const WIDEST_BOUNDED_INDEX: u32 = 16;

/// A site whose addresses are not yet subscripts.
pub struct Found {
    pub site: Site,
    pub points: Vec<(Polyhedron, Point)>,
    pub scales: Vec<i64>,
}

impl Found {
    pub fn respell(&mut self, premises: &Premises) {
        self.points.iter_mut().for_each(|(_, point)| point.offset = premises.canonical(&point.offset));
    }
}

pub fn bytes_of(ty: Type) -> i64 {
    ty.bits().map_or(0, |bits| bits.div_ceil(8).into())
}

/// Starts from the region's effects. Loads that only yield sizes and row pointers are not among the results.
pub fn find(reader: &mut Reader) -> Result<(Vec<Found>, FxHashSet<Value>), Rejection> {
    let layout = reader.layout;
    let live = reader.flow.blocks.iter().flat_map(|&block| layout.instructions(block));
    let mut pending: Vec<_> = live.filter(|at| at.is(Opcode::LLVMStore) || reader.has_effect(*at)).collect();
    pending.extend(
        reader
            .flow
            .data_branches
            .iter()
            .map(|block| block.condition().unwrap_or_else(|| block.terminator().operand(0))),
    );
    pending.extend(&layout.live_outs);
    pending.extend(reader.flow.ragged.iter().map(|ragged| ragged.length));
    let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
    while let Some(value) = pending.pop() {
        let Some(block) = value.block().filter(|&block| layout.defines(value) && reader.flow.reach(block).is_some())
        else {
            continue;
        };
        if !seen.insert(value) || reader.hoisted_value(value).is_some() {
            continue;
        }
        // Each lane of a short vector that is only taken apart or put together is an access of its own.
        let (access, pointer, lanes) = match value.opcode() {
            Some(Opcode::LLVMLoad) => (value, value.operand(0), vec![(0, value)]),
            Some(Opcode::LLVMExtractElement) if value.operand(0).is(Opcode::LLVMLoad) => {
                let (load, lane) = value.extracted_part().ok_or(Reason::AlreadyVectorized.at(value))?;
                (load, load.operand(0), vec![(lane as usize, value)])
            }
            Some(Opcode::LLVMStore) => {
                let lanes = value.operand(0).lane_values().unwrap_or_else(|| vec![value.operand(0)]);
                (value, value.operand(1), lanes.into_iter().enumerate().collect())
            }
            Some(Opcode::LLVMPHI) if reader.is_counted(value) => continue,
            _ if layout.writes.iter().any(|&(write, _)| write == value) => {
                pending.extend(value.calls(Intrinsic::MemSet).then(|| value.operand(1)));
                continue;
            }
            _ => {
                pending.extend(value.operands());
                continue;
            }
        };
        let address = reader.ring_address(access).or_else(|| reader.address(pointer));
        let domain = reader.flow[access.block().unwrap_or(block)].domain.clone();
        let may_be_chosen = reader.form != Form::Verbatim
            && value.is(Opcode::LLVMLoad)
            && address.as_ref().is_none_or(|it| !it.data.is_empty());
        if let Some(cases) = may_be_chosen.then(|| reader.chosen_addresses(pointer)).flatten() {
            for (choices, address) in cases {
                pending.extend(choices.iter().map(|&(flag, _)| flag));
                let mut one = locate(reader, value, value.ty(), &address, &domain)?;
                (one.site.value, one.site.choices) = (Some(value), choices);
                found.push(one);
            }
            continue;
        }
        let address = reader.split_sum(access, address.ok_or(Reason::UnknownBase.at(value))?);
        pending.extend(address.data.iter().map(|&(index, _)| index));
        for (lane, data) in lanes {
            let shift = i128::from(bytes_of(data.ty())) * lane as i128;
            let pointer = address.pointer.map(|point| point.with_offset(point.offset.plus(shift)));
            let mut one = locate(reader, access, data.ty(), &Address { pointer, ..address.clone() }, &domain)?;
            (one.site.value, one.site.is_write) = (Some(data), access.is(Opcode::LLVMStore));
            one.site.time.1 = if one.site.is_write { lane } else { 0 };
            found.push(one);
            pending.push(data);
        }
    }
    Ok((found, seen))
}

pub fn locate(
    reader: &mut Reader,
    instruction: Value,
    ty: Type,
    address: &Address,
    domain: &[Polyhedron],
) -> Result<Found, Rejection> {
    let block = instruction.block().ok_or(Reason::Scattered)?;
    let mut points = Vec::new();
    for piece in domain {
        let resolved = reader.premises.resolve(&address.pointer, piece);
        for (part, point) in resolved.map_err(|rejection| rejection.or_at(instruction.location()))? {
            points.extend(reader.premises.unwrapped(part, point)?);
        }
    }
    let site = Site {
        instruction,
        value: None,
        ty,
        is_write: false,
        block,
        loops: reader.flow[block].loops.clone(),
        time: (reader.layout.sequence(instruction), 0),
        pieces: Vec::new(),
        data: address.data.clone(),
        data_range: data_range(&address.data)
            .or_else(|| range_in_object(reader, &points, ty))
            .filter(|_| !address.picks_row),
        picks_row: address.picks_row,
        choices: Vec::new(),
    };
    Ok(Found { site, points, scales: address.scales.clone() })
}

fn data_range(terms: &[(Value, i64)]) -> Option<(i64, i64)> {
    terms.iter().try_fold((0i64, 0i64), |sum, &(index, scale)| {
        let (low, high) = index_range(index)?;
        let ends = (low.checked_mul(scale)?, high.checked_mul(scale)?);
        Some((sum.0.checked_add(ends.0.min(ends.1))?, sum.1.checked_add(ends.0.max(ends.1))?))
    })
}

/// The range of an index's signed value that its last operations show.
fn index_range(index: Value) -> Option<(i64, i64)> {
    use Opcode::*;
    let bits = index.ty().int_bits()?;
    let constant = || index.operand(1).as_int().filter(|&constant| constant > 0);
    let natural = |value: Value| index_range(value).filter(|range| range.0 >= 0);
    let below_power = |bits: u32| (bits <= WIDEST_BOUNDED_INDEX).then(|| (0, (1 << bits) - 1));
    let shown = index.opcode().and_then(|opcode| match opcode {
        LLVMSExt => index_range(index.operand(0)),
        LLVMZExt => natural(index.operand(0)).or_else(|| below_power(index.operand(0).ty().int_bits()?)),
        LLVMAnd => Some((0, constant()?)),
        LLVMURem => Some((0, constant()? - 1)),
        LLVMSRem => Some((1 - constant()?, constant()? - 1)),
        LLVMLShr => below_power(bits.checked_sub(constant()?.try_into().ok()?)?),
        LLVMCall if index.calls(Intrinsic::UMin) => Some((0, constant()?)),
        LLVMCall if index.calls(Intrinsic::SMin) && index.operand(0).calls(Intrinsic::SMax) => {
            Some((index.operand(0).operand(1).as_int()?.min(constant()?), constant()?))
        }
        _ => None,
    });
    shown.or_else(|| (bits <= WIDEST_BOUNDED_INDEX).then(|| (-(1 << (bits - 1)), (1 << (bits - 1)) - 1)))
}

/// An access stays inside its object, so the size of a variable bounds an index into it.
fn range_in_object(reader: &Reader, points: &[(Polyhedron, Point)], ty: Type) -> Option<(i64, i64)> {
    let [(_, point)] = points else { return None };
    let start = i64::try_from(point.offset.as_constant()?).ok()?;
    let object = reader.premises.outside_base(point).filter(|base| base.is_whole_object())?;
    let size = i64::try_from(reader.analyses.function().dereferenceable_bytes(object)).ok().filter(|&size| size > 0)?;
    Some((-start, size - bytes_of(ty) - start))
}

impl Reader<'_> {
    /// Whether a call must run even if nothing uses its result.
    pub fn has_effect(&self, instruction: Value) -> bool {
        let is_call = instruction.is(Opcode::LLVMCall);
        is_call && (self.sets_errno(instruction) || self.layout.writes.iter().any(|&(write, _)| write == instruction))
    }

    pub fn sets_errno(&self, call: Value) -> bool {
        self.layout.errno_calls.contains(&call)
    }

    /// A header phi, or a digit of one, in terms of the counters. So too a frozen value that addresses or conditions were derived from,
    /// for which statements must not choose another value.
    pub fn induction_form(&mut self, value: Value) -> Option<Symbolic> {
        match value.opcode()? {
            Opcode::LLVMFreeze => self.already_read(value),
            Opcode::LLVMSDiv | Opcode::LLVMUDiv | Opcode::LLVMSRem | Opcode::LLVMURem => self.digits_of(value),
            Opcode::LLVMPHI if value.ty().int_bits() != Some(1) => {
                self.layout.loop_headed_by(value.block()?)?;
                self.symbolic(value, View::Wrapping)
            }
            _ => None,
        }
    }
}
