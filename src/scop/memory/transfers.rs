//! `memset`, `memcpy` and `memmove` as loops over the elements of the arrays that they touch.

use super::sites::{Found, bytes_of, locate};
use crate::llvm::{Type, Value};
use crate::math::{Constraint, LoopId, Var};
use crate::scop::symbolic::{Address, Base, Point, Polynomial, Reader, View};
use crate::scop::{Hazard, Reason, Rejection};

/// A constant stride below this is that of a struct, not of a row.
const SHORTEST_ROW_BYTES: i128 = 64;

/// Adds the sites of every block operation, and returns their loops.
pub fn add(reader: &mut Reader, found: &mut Vec<Found>) -> Result<Vec<(Value, bool)>, Rejection> {
    let mut loops = Vec::new();
    let plain = found.len();
    for &(call, _) in &reader.layout.writes {
        if call.callee().is_some() && call.block().is_some_and(|block| reader.flow.reach(block).is_some()) {
            let sites = expand(reader, call, &found[..plain], &mut loops);
            found.extend(sites.map_err(|rejection| rejection.or_at(call.location()))?);
        }
    }
    Ok(loops)
}

fn is_same_array(a: &Base, b: &Base) -> bool {
    match (a, b) {
        (Base::Row(a), Base::Row(b)) => is_same_array(&a.base, &b.base),
        (Base::Pair { buffers: a, .. }, Base::Pair { buffers: b, .. }) => a == b,
        _ => a == b,
    }
}

fn expand(
    reader: &mut Reader,
    call: Value,
    others: &[Found],
    loops: &mut Vec<(Value, bool)>,
) -> Result<Vec<Found>, Rejection> {
    let reach = reader.flow[call.block().ok_or(Reason::Scattered)?].clone();
    if reach.is_conditional {
        return Err(Reason::DataDependentLoop.into());
    }
    // The destination, and for a copy the source.
    let pointers = &call.operands()[..if call.calls("llvm.memset") { 1 } else { 2 }];
    let addresses = pointers.iter().map(|&pointer| reader.address(pointer).filter(|address| address.data.is_empty()));
    let addresses = addresses.collect::<Option<Vec<Address>>>().ok_or(Reason::UnknownBase)?;
    let starts: Vec<&Point> = addresses.iter().flat_map(|address| address.pointer.pieces()).collect();
    let shares_array = |other: &&Found| {
        other.points.iter().any(|(_, point)| starts.iter().any(|start| is_same_array(&start.base, &point.base)))
    };
    let related: Vec<&Found> = others.iter().filter(shares_array).collect();

    let length = reader.symbolic(call.operand(2), View::Unsigned).ok_or(Reason::UnknownTripCount)?;
    let mut parts = Vec::new();
    for piece in &reach.domain {
        parts.extend(reader.premises.resolve(&length, piece)?.into_iter().map(|(part, bytes)| (part, bytes.offset)));
    }
    let amounts = parts.iter().map(|(_, bytes)| bytes).chain(starts.iter().map(|start| &start.offset));
    let ty = element_type(call, &related, amounts);
    let strides = loop_strides(&related, &parts, ty);
    let backward = call.calls("llvm.memmove") && runs_backward(reader, &addresses, &reach.domain)?;

    let ids: Vec<_> = strides
        .iter()
        .map(|_| LoopId(reader.layout.loops.len() + loops.len()))
        .enumerate()
        .map(|(at, id)| LoopId(id.0 + at))
        .collect();
    loops.extend(strides.iter().map(|_| (call, backward)));
    let position = |id: LoopId| Polynomial::of(Var::Iter(id)).scaled(if backward { -1 } else { 1 });
    let mut domain = Vec::new();
    for (mut part, mut span) in parts {
        for (&id, stride) in ids.iter().zip(&strides) {
            let count = reader.premises.exact_quotient(&span, stride).and_then(|count| reader.premises.affine(&count));
            let (at, count) = position(id).as_affine().zip(count).ok_or(Reason::NotAffine)?;
            if strides.len() > 1 {
                // Two negative factors would also make a positive length.
                reader.premises.require(&part, &Polynomial::of(&count), Hazard::OtherPath)?;
            }
            part.extend([Constraint::at_most(0, &at), Constraint::less(at, count)]);
            span = stride.clone();
        }
        domain.push(part);
    }
    let step =
        ids.iter().zip(&strides).fold(Polynomial::default(), |sum, (&id, stride)| &sum + &(&position(id) * stride));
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
    let used = related.iter().map(|other| other.site.ty).filter(|ty| ty.fits_vectors() && ty.bits() != Some(1));
    let context = call.operand(2).ty().context();
    let widest = [64, 32, 16].map(|bits| context.int(bits)).into_iter().find(|&ty| divides_all(bytes_of(ty)));
    used.max_by_key(|&ty| bytes_of(ty)).or(widest).unwrap_or(context.int(8))
}

/// The bytes per iteration of each loop. An operation on whole rows of an array gets a loop over those rows.
fn loop_strides<D>(related: &[&Found], lengths: &[(D, Polynomial)], ty: Type) -> Vec<Polynomial> {
    let offsets = related.iter().flat_map(|other| &other.points).map(|(_, point)| &point.offset);
    let factors = offsets.flat_map(|offset| offset.by_varying_term().0).map(|(_, factor)| factor.scaled(factor.sign()));
    let mut rows: Vec<_> =
        factors.filter(|row| row.as_constant().is_none_or(|row| row >= SHORTEST_ROW_BYTES)).collect();
    rows.sort_by_key(|row| std::cmp::Reverse((row.degree(), row.leading().map(|(_, factor)| factor))));
    let element = Polynomial::constant(bytes_of(ty).into());
    let mut strides: Vec<Polynomial> = Vec::new();
    for row in rows {
        let is_multiple = |span: &Polynomial| span != &row && span.exactly_over(&row).is_some();
        let fits = strides.last().map_or_else(|| lengths.iter().all(|(_, length)| is_multiple(length)), is_multiple);
        if fits && row.exactly_over(&element).is_some() {
            strides.push(row);
        }
    }
    strides.push(element);
    strides
}

/// Within one array, a move to higher addresses must start at the end. Distinct arrays are checked to be apart.
fn runs_backward(
    reader: &mut Reader,
    addresses: &[Address],
    domain: &[crate::math::Polyhedron],
) -> Result<bool, Rejection> {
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
