//! Arrays whose rows are records: the nest names each element of a row by a small constant, as in `u(5, i, j, k)`.
//!
//! An allocatable array tells the length of its rows only at run time, and wide accesses need it as a constant.

use super::premises::Premises;
use super::{Array, ArrayId, Hazard, Param, Rejection, Scop, Source, Statement, Storage};
use crate::math::{Affine, Constraint, Polyhedron, Var};

const MOST_FIELDS: i64 = 32;
const NARROWEST_PANEL: u32 = 4;

/// What a nest shows of the rows of an array, which lie a run-time distance apart.
struct Record {
    array: ArrayId,
    stride: Affine,
    /// If the highest element that is used is the last.
    bytes: i64,
    /// Whether every element up to that one is used.
    is_whole: bool,
}

fn record(array: ArrayId, params: &[Param], arrays: &[Array], statements: &[Statement]) -> Option<Record> {
    let own = &arrays[array.0];
    let [.., row, element] = &own.dims[..] else { return None };
    let is_flat = own.tables() == 0 && own.rank() >= 2 && !matches!(own.storage, Storage::Scratch(_));
    (is_flat && row.stride.as_constant().is_none() && element.stride.as_constant() == Some(own.element_bytes))
        .then_some(())?;
    // A product of lengths steps over a dimension that the nest does not move along.
    let is_product = |var| matches!(var, Var::Param(own) if matches!(params[own.0].source, Source::Product(..)));
    (!row.stride.any_var(&is_product)).then_some(())?;
    let mut used = 0u64;
    for statement in statements {
        for (_, access) in statement.body.accesses().filter(|(_, access)| access.array == array) {
            let subscript = access.subscripts.last().filter(|_| access.data_offset.is_none())?;
            let (least, most) = match subscript.as_constant() {
                Some(only) => (only, only),
                None => {
                    let var = *subscript.vars().first()?;
                    let shift = (subscript - var).as_constant()?;
                    let end = |bounds: Vec<Affine>| bounds.iter().find_map(Affine::as_constant)?.checked_add(shift);
                    (end(statement.domain.lower_bounds(var))?, end(statement.domain.upper_bounds(var))?)
                }
            };
            (least >= 0 && most <= MOST_FIELDS).then_some(())?;
            (least..=most).for_each(|field| used |= 1 << field);
        }
    }
    // Where nothing is at 0, the subscripts are taken to count from 1, as Fortran's do.
    let used = if used & 1 == 0 { used >> 1 } else { used };
    let fields = u64::BITS - used.leading_zeros();
    let (bytes, is_whole) = (i64::from(fields) * own.element_bytes, used.count_ones() == fields);
    // So many columns of a plain matrix are more likely a panel of it, or a block of an image.
    let is_panel = own.rank() == 2 && fields >= NARROWEST_PANEL && fields.is_power_of_two();
    (used.count_ones() > 1 && !is_panel).then(|| Record { array, stride: row.stride.clone(), bytes, is_whole })
}

fn records(params: &[Param], arrays: &[Array], statements: &[Statement]) -> Vec<Record> {
    (0..arrays.len()).filter_map(|array| record(ArrayId(array), params, arrays, statements)).collect()
}

/// Assumes that the longest records which the nest uses whole have no further elements. Shorter ones are more likely
/// to be parts.
pub fn assume_tight_records(
    premises: &mut Premises,
    arrays: &mut [Array],
    statements: &[Statement],
) -> Result<(), Rejection> {
    let mut all = records(&premises.params, arrays, statements);
    let longest = all.iter().map(|record| record.bytes).max();
    all.retain(|record| Some(record.bytes) == longest);
    if !all.iter().any(|record| record.is_whole) {
        return Ok(());
    }
    // A size that also bounds a loop, or spaces the long rows of another array, is not that of a record.
    let others = (0..arrays.len()).filter(|&at| all.iter().all(|record| record.array.0 != at));
    let strides = others.flat_map(|at| &arrays[at].dims).flat_map(|dim| dim.stride.vars());
    let long: Vec<_> = strides.chain(statements.iter().flat_map(|statement| statement.domain.vars())).collect();
    for Record { array, stride, bytes, .. } in all {
        let [var] = stride.vars()[..] else { continue };
        let is_possible = stride.slope(var).is_some_and(|by| by != 0 && (bytes - stride.constant) % by == 0);
        let tight = Polyhedron::from_iter(Constraint::equal(&stride, bytes));
        if long.contains(&var) || !is_possible || premises.is_empty(&tight)? {
            continue;
        }
        for half in tight.constraints() {
            premises.never(&Polyhedron::from_iter([half.negated()]), Hazard::OtherPath)?;
        }
        let dims = &mut arrays[array.0].dims;
        let row = dims.len() - 2;
        dims[row].stride = bytes.into();
    }
    Ok(())
}

impl Scop {
    /// The parameters that space records, each with the value that the nest's subscripts suggest.
    pub fn likely_record_strides(&self) -> Vec<(Var, i64)> {
        let likely = |Record { stride, bytes, .. }: Record| {
            let [var] = stride.vars()[..] else { return None };
            Some((var, ((bytes - stride.constant) / stride.slope(var).filter(|&by| by > 0)?).max(1)))
        };
        records(&self.params, &self.arrays, &self.statements).into_iter().filter_map(likely).collect()
    }
}
