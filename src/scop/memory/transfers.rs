//! `memset`, `memcpy`, `memmove` and allocations of zeros as loops over the elements of the arrays that they touch.

use super::folding::{ExtraLoop, distance, in_whole_rows, is_same_array, row_steps, spanning};
use super::sites::{Found, bytes_of, locate};
use crate::llvm::{Heap, Type, Value};
use crate::math::{LoopId, Polyhedron, Var};
use crate::plain::Intrinsic;
use crate::scop::algebra::{Base, Point, Polynomial};
use crate::scop::symbolic::{Address, Reader};
use crate::scop::{Hazard, Reason, Rejection};

/// Adds the sites and the loops of every block operation.
pub fn add(reader: &mut Reader, found: &mut Vec<Found>, loops: &mut Vec<ExtraLoop>) -> Result<(), Rejection> {
    let plain = found.len();
    let zeroed = reader
        .locals
        .iter()
        .map(|&(_, call)| call)
        .filter(|&call| reader.analyses.heap_call(call) == Heap::AllocatesZeros);
    for call in reader.layout.writes.iter().map(|&(write, _)| write).chain(zeroed).collect::<Vec<_>>() {
        if call.callee().is_some() && call.block().is_some_and(|block| reader.flow.reach(block).is_some()) {
            let sites = expand(reader, call, &found[..plain], loops);
            found.extend(sites.map_err(|rejection| rejection.or_at(call.location()))?);
        }
    }
    Ok(())
}

fn expand(
    reader: &mut Reader,
    call: Value,
    others: &[Found],
    loops: &mut Vec<ExtraLoop>,
) -> Result<Vec<Found>, Rejection> {
    let reach = reader.flow[call.block().ok_or(Reason::Scattered)?].clone();
    if reach.is_conditional {
        return Err(Reason::DataDependentLoop.into());
    }
    // The destination, and for a copy the source.
    let (pointers, factors) = match reader.analyses.allocated_size(call) {
        Some(factors) => (vec![call], factors),
        None => (call.operands()[..if call.calls(Intrinsic::MemSet) { 1 } else { 2 }].to_vec(), vec![call.operand(2)]),
    };
    let addresses = pointers.iter().map(|&pointer| reader.address(pointer).filter(|address| address.data.is_empty()));
    let addresses = addresses.collect::<Option<Vec<Address>>>().ok_or(Reason::UnknownBase)?;
    let starts: Vec<&Point> = addresses.iter().flat_map(|address| address.pointer.pieces()).collect();
    let related: Vec<&Found> =
        others.iter().filter(|other| starts.iter().any(|start| other.shares_array(start))).collect();

    let length = reader.size_from(&factors).ok_or(Reason::UnknownTripCount)?;
    let mut parts = Vec::new();
    for piece in &reach.domain {
        parts.extend(reader.premises.resolve(&length, piece)?.into_iter().map(|(part, bytes)| (part, bytes.offset)));
    }
    let amounts = parts.iter().map(|(_, bytes)| bytes).chain(starts.iter().map(|start| &start.offset));
    let ty = element_type(call, &related, amounts);
    let element = Polynomial::constant(bytes_of(ty).into());
    let counts =
        parts.iter().map(|(_, bytes)| reader.premises.exact_quotient(bytes, &element)).collect::<Option<Vec<_>>>();
    let mut counts = counts.ok_or(Reason::NotAffine)?;
    let is_written = |it: &&Found| it.site.is_write || starts.first().is_some_and(|to| it.shares_array(to));
    if related.iter().any(is_written)
        && starts.iter().all(|start| start.offset.is_invariant() && !matches!(start.base, Base::Row(_)))
    {
        counts = counts.into_iter().map(|count| in_whole_rows(reader, &related, count, &element)).collect();
    }
    let steps = row_steps(&related, &counts, &element);
    let counts_down = call.calls(Intrinsic::MemMove) && runs_backward(reader, &addresses, &reach.domain)?;

    let first_new = reader.layout.loops.len() + loops.len();
    let ids: Vec<_> = (first_new..first_new + steps.len()).map(LoopId).collect();
    let transfer =
        [Intrinsic::MemCpy, Intrinsic::MemMove].into_iter().find(|&it| call.calls(it)).or(Some(Intrinsic::MemSet));
    loops.extend(ids.iter().map(|_| ExtraLoop { location: call.location(), counts_down, original: None, transfer }));
    let positions = ids.iter().map(|&id| Polynomial::of(Var::Iter(id)).scaled(if counts_down { -1 } else { 1 }));
    let nest: Vec<_> = positions.zip(steps).collect();
    let domain = parts.into_iter().zip(counts).map(|((part, _), count)| spanning(reader, part, count, &nest));
    let (domain, step) = (domain.collect::<Result<Vec<_>, _>>()?, &distance(&nest) * &element);
    let mut sites = Vec::new();
    for (at, address) in addresses.iter().enumerate() {
        let pointer = address.pointer.map(|start| start.with_offset(&start.offset + &step));
        let mut found = locate(reader, call, ty, &Address { pointer, ..address.clone() }, &domain)?;
        found.site.loops.extend(&ids);
        (found.site.is_write, found.site.time.1) = (at == 0, usize::from(at == 0));
        sites.push(found);
    }
    Ok(sites)
}

/// The type that other accesses use, or else the widest integer that divides every length and offset.
fn element_type<'p>(call: Value, related: &[&Found], amounts: impl Iterator<Item = &'p Polynomial>) -> Type {
    let coefficients: Vec<_> = amounts.flat_map(|amount| amount.terms().map(|(_, factor)| factor)).collect();
    let divides_all = |bytes: i64| coefficients.iter().all(|factor| factor % i128::from(bytes) == 0);
    let used =
        related.iter().map(|other| other.site.ty).filter(|ty| ty.scalar().fits_vectors() && ty.bits() != Some(1));
    let context = call.ty().context();
    let widest = [64, 32, 16].map(|bits| context.int(bits)).into_iter().find(|&ty| divides_all(bytes_of(ty)));
    used.max_by_key(|&ty| bytes_of(ty)).or(widest).unwrap_or(context.int(8))
}

/// Within one array, a move to higher addresses must start at the end. Distinct arrays are checked to be apart.
fn runs_backward(reader: &mut Reader, addresses: &[Address], domain: &[Polyhedron]) -> Result<bool, Rejection> {
    let (to, from) = addresses[0].pointer.single().zip(addresses[1].pointer.single()).ok_or(Reason::UnknownBase)?;
    if to.base != from.base {
        // Rows and buffers that differ in the model's subscripts do not overlap, and equal ones need a direction.
        let is_clear =
            !is_same_array(&to.base, &from.base) && matches!((&to.base, &from.base), (Base::Param(_), Base::Param(_)));
        if is_clear || to.offset == from.offset {
            return Ok(false);
        }
    }
    let shift = &to.offset - &from.offset;
    let backward = shift.sign() > 0;
    let ahead = if backward { shift } else { -&shift };
    domain.iter().try_for_each(|piece| reader.premises.require(piece, &ahead, Hazard::OtherPath))?;
    Ok(backward)
}
