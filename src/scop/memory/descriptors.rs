//! Strides that are given in bytes, as in the descriptor of a Fortran pointer. That of the first dimension is nearly always
//! the size of an element, but neither flang nor LLVM makes a version for that.

use super::sites::{Found, bytes_of};
use crate::llvm::{IntPredicate, Opcode, Value};
use crate::math::{Affine, ParamId, Var};
use crate::scop::algebra::{Base, Point, Polynomial};
use crate::scop::symbolic::Reader;

/// In a `CFI_cdesc_t`, the bytes from the base address to the first dimension's stride, and from there to the next.
const FIRST_STRIDE_AT: i64 = 40;
const DIMENSION_BYTES: i64 = 24;

/// The strides that are likely to be the size of an element, each with that size.
pub fn adjacent_elements(reader: &Reader, found: &[Found]) -> Vec<(Var, i64)> {
    let points = || found.iter().flat_map(|found| found.points.iter().map(move |(_, point)| (found, point)));
    let is_bound = |var: Var| found.iter().flat_map(|it| &it.points).any(|(domain, _)| domain.vars().contains(&var));
    let depth = found.iter().map(|found| found.site.loops.len()).max().unwrap_or(0);
    let mut strides: Vec<_> = points().filter_map(|(found, point)| first_stride(reader, found, point, depth)).collect();
    strides.sort();
    strides.dedup();
    strides.retain(|&stride| !is_bound(Var::Param(stride)));
    let has_two = |point: &Point| strides.iter().filter(|&&it| point.offset.mentions(Var::Param(it))).count() > 1;
    // Where flang has tested a stride, these are its loops for the other case.
    if points().any(|(_, point)| has_two(point)) || strides.iter().any(|&stride| is_tested(reader, stride)) {
        return Vec::new();
    }
    let with_size = |stride: ParamId| {
        // The parts of a complex number or a record lie at constant offsets.
        let ends = points().filter(|(_, point)| point.offset.mentions(Var::Param(stride)));
        let bytes = ends.map(|(found, point)| point.offset.constant_term() + i128::from(bytes_of(found.site.ty))).max();
        Some((Var::Param(stride), i64::try_from(bytes?).ok().filter(|&bytes| bytes > 1)?))
    };
    strides.iter().copied().filter_map(with_size).collect()
}

/// What a descriptor has in that place, or else what the innermost of the nest's deepest loops steps by.
fn first_stride(reader: &Reader, found: &Found, point: &Point, depth: usize) -> Option<ParamId> {
    let varying = point.offset.by_varying_term().0;
    let steps = varying.iter().map(|(_, step)| scaled_param(step)).collect::<Option<Vec<_>>>()?;
    let dimension = |&(stride, _): &(ParamId, i64)| dimension_of(reader, &point.base, stride);
    if steps.iter().any(|step| dimension(step).is_some()) {
        return steps.iter().find(|step| dimension(step) == Some(0)).map(|&(stride, _)| stride);
    }
    let (&(stride, times), counter) = (steps.last()?, Affine::from(varying.last()?.0.clone()).as_var()?);
    let is_innermost = found.site.loops.len() == depth && found.site.loops.last().copied() == counter.counter();
    // A lone loop may as well go along a border, unless its stride and its lower bound are all that there is.
    let is_along_rows = depth > 1 || point.offset.vars().iter().filter(|var| var.is_param()).count() <= 2;
    (is_innermost && is_along_rows && times.abs() == 1).then_some(stride)
}

fn scaled_param(step: &Polynomial) -> Option<(ParamId, i64)> {
    let affine = step.as_affine().filter(|affine| affine.constant == 0)?;
    let [(term, times)] = affine.terms() else { return None };
    if let Var::Param(param) = Affine::from(term.clone()).as_var()? { Some((param, *times)) } else { None }
}

/// Which stride of the descriptor that holds a base address this is.
fn dimension_of(reader: &Reader, base: &Base, stride: ParamId) -> Option<i64> {
    let bases = match base {
        Base::Param(base) => std::slice::from_ref(base),
        Base::Rotation { buffers, .. } => buffers,
        _ => &[],
    };
    let (descriptor, at) = loaded_from(reader, stride)?;
    bases.iter().find_map(|&base| {
        let start = loaded_from(reader, base).filter(|place| place.0 == descriptor)?.1;
        let past = at.checked_sub(start)?.checked_sub(FIRST_STRIDE_AT)?;
        (past >= 0 && past % DIMENSION_BYTES == 0).then_some(past / DIMENSION_BYTES)
    })
}

/// A pointer and a constant offset.
fn loaded_from(reader: &Reader, param: ParamId) -> Option<(Value, i64)> {
    let load = reader.premises.object(param).filter(|value| value.is(Opcode::LLVMLoad))?;
    let (mut pointer, mut offset) = (load.operand(0), 0i64);
    while pointer.is_address_arithmetic() {
        let Some((bytes, _)) = pointer.address_terms(reader.analyses.function()).filter(|it| it.1.is_empty()) else {
            break;
        };
        (pointer, offset) = (pointer.operand(0), offset.checked_add(bytes)?);
    }
    Some((pointer, offset))
}

fn is_tested(reader: &Reader, stride: ParamId) -> bool {
    let is_test = |user: Value| {
        matches!(user.int_predicate(), Some(IntPredicate::LLVMIntEQ | IntPredicate::LLVMIntNE))
            && user.operand(1).as_int().is_some_and(|bytes| bytes > 0)
    };
    reader.premises.object(stride).is_some_and(|value| value.users().into_iter().any(is_test))
}
