//! Recovers dimensions from offsets in bytes.
//!
//! Any choice of strides gives the right addresses. A good one also makes distinct subscripts distinct elements,
//! which the guard checks.

use super::rows::split_rows;
use crate::math::{Affine, Constraint, Polyhedron, Term, Var};
use crate::scop::algebra::{Polynomial, gcd};
use crate::scop::premises::Premises;
use crate::scop::{Rejection, WIDEST_ARRAY};

/// A larger common stride is that of a row, not of a struct.
const LARGEST_STRUCT_BYTES: i128 = 256;
const MOST_BORROWS: usize = 2;

pub struct Offset<'a> {
    pub domain: &'a Polyhedron,
    pub bytes: &'a Polynomial,
    pub size: i64,
}

pub struct Shape {
    /// In bytes, outermost first.
    pub strides: Vec<Affine>,
    pub element_bytes: i64,
    /// What all offsets have in common, to be added to the base.
    pub shift: Polynomial,
    /// What the shift takes from each subscript, but for the start of a row that the nest stays in.
    pub origins: Vec<Affine>,
    /// For each offset, its subscripts and its field.
    pub places: Vec<(Vec<Affine>, i64)>,
    /// Whether distinct subscripts are known to give distinct elements, while parameters keep to their limit.
    pub is_proven: bool,
    /// Whether a single loop runs through several rows, so that distinct subscripts are sure to meet.
    pub overruns: bool,
}

/// The multiple of each stride in a value, with a quotient of at most this degree, and then the rest.
fn reduce(value: &Polynomial, strides: &[Polynomial], degree: usize) -> Vec<Polynomial> {
    let mut parts = vec![value.clone()];
    for stride in strides {
        let rest = parts.pop().unwrap_or_default();
        parts.extend(<[_; 2]>::from(rest.divide(stride, |times| times.factors().len() <= degree)));
    }
    parts
}

/// `i % 2` is spelt `i - 2*floor(i/2)`, and that `i` says nothing about the length of a row.
fn without_remainders(offset: &Polynomial) -> Polynomial {
    offset.by_varying_term().0.iter().fold(offset.clone(), |offset, (term, factor)| {
        match (term, factor.as_constant()) {
            (Term::Floor(inner, divisor), Some(factor)) if factor < 0 && factor % i128::from(*divisor) == 0 => {
                &offset + &Polynomial::of(&**inner).scaled(factor / i128::from(*divisor))
            }
            _ => offset,
        }
    })
}

/// Run-time strides of which every counter's coefficient is an integer combination, largest first.
fn run_time_strides(offsets: &[Offset]) -> Vec<Polynomial> {
    let parts: Vec<_> = offsets.iter().map(|offset| without_remainders(offset.bytes).by_varying_term()).collect();
    let all = parts.iter().flat_map(|(varying, _)| varying).filter(|(_, factor)| factor.degree() > 0);
    let mut factors: Vec<_> = all.map(|(term, factor)| (factor.scaled(factor.sign()), term)).collect();
    factors.sort_by_key(|(factor, _)| (factor.degree(), factor.terms().count(), factor.constant_term().abs()));
    let mut strides: Vec<(Polynomial, _)> = Vec::new();
    let refine = |strides: &mut Vec<(Polynomial, _)>, value: &Polynomial| {
        for (stride, _) in strides {
            let Some((lead, factor)) = stride.leading() else { continue };
            let parts = Polynomial::constant(factor / gcd(factor, value.coefficient(lead)));
            *stride = stride.exactly_over(&parts).unwrap_or(stride.clone());
        }
    };
    for (factor, term) in factors {
        refine(&mut strides, &factor);
        let known: Vec<_> = strides.iter().map(|(stride, _)| stride.clone()).collect();
        let rest = reduce(&factor, &known, 0).pop().unwrap_or_default();
        if rest.degree() > 0 {
            let is_new_lead = rest.leading() == factor.leading();
            strides.push((if is_new_lead { factor } else { rest.scaled(rest.sign()) }, term));
            // Of two strides of one degree, the outer loop's is taken for the larger.
            strides.sort_by_key(|(stride, term)| (std::cmp::Reverse(stride.degree()), *term));
        }
    }
    parts.iter().for_each(|(_, fixed)| refine(&mut strides, &(fixed - &parts[0].1)));
    strides.into_iter().map(|(stride, _)| stride).collect()
}

/// An offset's subscript for each run-time stride, and then the remaining bytes.
fn subscripts(offset: &Polynomial, strides: &[Polynomial]) -> Option<Vec<Polynomial>> {
    let (varying, fixed) = offset.by_varying_term();
    let mut sums = reduce(&fixed, strides, 1);
    for (term, factor) in varying {
        for (sum, part) in sums.iter_mut().zip(reduce(&factor, strides, 0)) {
            *sum = &*sum + &Polynomial::of(term.clone()).scaled(part.as_constant()?);
        }
    }
    Some(sums)
}

/// `a[i*n + n - 1]` is the last element of row `i`, though division finds it before row `i + 1`. Likewise,
/// a periodic `a[i*n + j + 1 - n]` at the last `j` is the first element of row `i`, and not beyond row `i - 1`.
fn borrow(
    premises: &Premises,
    domain: &Polyhedron,
    subscripts: &mut [Polynomial],
    inner: usize,
    row_length: &Polynomial,
) -> Result<(), Rejection> {
    for _ in 0..MOST_BORROWS {
        let Some(column) = subscripts[inner].as_affine() else { break };
        let may_be_negative = column.constant < 0 || column.terms().iter().any(|&(_, factor)| factor < 0);
        let starts_late = |length: &Affine| {
            let starts = column.vars().into_iter().flat_map(|var| domain.lower_bounds(var));
            column.constant > 0 && starts.into_iter().any(|start| (start - length).as_constant().is_some())
        };
        let rows = match row_length.as_affine().filter(starts_late) {
            Some(length) if premises.implies(domain, &Constraint::at_most(&length, &column))? => -1,
            _ if may_be_negative && premises.implies(domain, &Constraint::less(column, 0))? => 1,
            _ => break,
        };
        subscripts[inner] = &subscripts[inner] + &row_length.scaled(rows);
        subscripts[inner - 1] = subscripts[inner - 1].plus(-rows);
    }
    Ok(())
}

/// The size of a struct if the offsets step by one, else that of the largest access.
fn element_bytes(offsets: &[Offset], inner: &[&Polynomial]) -> Option<i128> {
    let steps = inner.iter().flat_map(|bytes| bytes.terms()).filter(|(monomial, _)| !monomial.factors().is_empty());
    let common = steps.fold(0, |common, (_, factor)| gcd(common, factor));
    let largest = offsets.iter().map(|offset| offset.size.unsigned_abs().next_power_of_two().into()).max()?;
    let holds_all = |&element: &i128| {
        let fits = |(offset, bytes): (&Offset, &&Polynomial)| {
            bytes.constant_term().rem_euclid(element) + i128::from(offset.size) <= element
        };
        element > 0 && common % element == 0 && offsets.iter().zip(inner).all(fits)
    };
    [common, largest].into_iter().filter(|&element| element <= LARGEST_STRUCT_BYTES).find(holds_all)
}

/// From what is taken from the subscript of each run-time stride, and then from the bytes that the constant ones share.
fn origins(mut taken: Vec<Polynomial>, constant_strides: impl Iterator<Item = i64>) -> Vec<Affine> {
    let mut bytes = taken.pop().unwrap_or_default();
    for stride in constant_strides.map(i128::from) {
        let own = bytes.filtered(|_, factor| stride != 0 && factor % stride == 0);
        taken.push(own.exactly_over(&Polynomial::constant(stride)).unwrap_or_default());
        bytes = &bytes - &own;
    }
    taken.iter().map(|it| without_row_start(it).as_affine().unwrap_or_default()).collect()
}

/// Leaves out `(row + a) * (length + b)`, whose constant part has stayed in the subscripts.
fn without_row_start(origin: &Polynomial) -> Polynomial {
    let products = origin.filtered(|term, _| term.factors().len() > 1);
    let is_factor = |term: &Term| products.terms().any(|(product, _)| product.factors().contains(term));
    let cross = origin.filtered(|term, _| matches!(term.factors(), [only] if is_factor(only)));
    let constant = match (&products.terms().collect::<Vec<_>>()[..], &cross.terms().collect::<Vec<_>>()[..]) {
        ([(_, both)], [(_, a), (_, b)]) => a.checked_mul(*b).map_or(0, |product| product / both),
        _ => 0,
    };
    (&(origin - &products) - &cross).plus(-constant)
}

/// `scales` are the sizes of array types in the addresses. Without `may_shift`, the shift is zero.
pub fn find_shape(
    premises: &mut Premises,
    offsets: &[Offset],
    scales: &[i64],
    may_shift: bool,
) -> Result<Option<Shape>, Rejection> {
    premises.solver.charge(offsets.len() * 100)?;
    let strides = run_time_strides(offsets);
    let all = offsets.iter().map(|offset| subscripts(offset.bytes, &strides)).collect::<Option<Vec<_>>>();
    let Some(mut all) = all else { return Ok(None) };
    let units: Vec<_> = strides.iter().cloned().chain([Polynomial::constant(1)]).collect();
    let (mut shift, mut overruns) = (Polynomial::default(), false);
    let mut taken = vec![Polynomial::default(); units.len()];
    for (dim, unit) in units.iter().enumerate().rev() {
        let is_shared = |monomial: &_, factor| all.iter().all(|other| other[dim].coefficient(monomial) == factor);
        let fixed = all[0][dim].by_varying_term().1;
        let shared = fixed
            .filtered(|monomial, factor| may_shift && !monomial.factors().is_empty() && is_shared(monomial, factor));
        all.iter_mut().for_each(|subscripts| subscripts[dim] = &subscripts[dim] - &shared);
        shift = &shift + &(&shared * unit);
        taken[dim] = shared.clone();
        let Some(row_length) = dim.checked_sub(1).and_then(|outer| units[outer].exactly_over(unit)) else { continue };
        for (offset, subscripts) in offsets.iter().zip(&mut all) {
            if shared.is_zero() && row_length.degree() == 1 {
                borrow(premises, offset.domain, subscripts, dim, &row_length)?;
            }
            let is_too_long = |&var: &Var| {
                let bounds = offset.domain.upper_bounds(var);
                !var.is_param()
                    && !bounds.is_empty()
                    && bounds.iter().all(|bound| premises.degree(bound) > row_length.degree())
            };
            overruns |= subscripts[dim].vars().iter().any(is_too_long);
        }
    }
    let inner: Vec<_> = all.iter().map(|subscripts| &subscripts[strides.len()]).collect();
    let Some(element) = element_bytes(offsets, &inner) else { return Ok(None) };
    let (mut places, mut columns) = (Vec::new(), Vec::new());
    for (subscripts, bytes) in all.iter().zip(&inner) {
        let field = bytes.constant_term().rem_euclid(element);
        let column = bytes.plus(-field).exactly_over(&Polynomial::constant(element));
        let outer = subscripts[..strides.len()].iter().map(|subscript| premises.affine(subscript));
        let Some(outer) = outer.collect::<Option<Vec<_>>>() else { return Ok(None) };
        let Some(column) = column.and_then(|column| premises.affine(&column)) else { return Ok(None) };
        places.push((outer, field as i64));
        columns.push(column);
    }
    let element = element as i64;
    let hints: Vec<_> = scales.iter().filter(|&scale| scale % element == 0).map(|scale| scale / element).collect();
    let domains: Vec<_> = offsets.iter().map(|offset| offset.domain).collect();
    let mut rows = split_rows(premises.solver, &columns, &domains, &hints)?;
    let is_near = |offset: &Offset| {
        let (low, high) = premises.interval(&(offset.bytes - &shift));
        low.abs().max(high.abs()) < i128::from(WIDEST_ARRAY / 2)
    };
    let is_proven = strides.is_empty() && rows.is_proven && offsets.iter().all(is_near);
    if !strides.is_empty() && columns.iter().all(|column| *column == Affine::default()) {
        rows.strides.clear();
    } else {
        places.iter_mut().zip(rows.subscripts).for_each(|(place, inner)| place.0.extend(inner));
    }
    let origins = origins(taken, rows.strides.iter().map(|stride| stride * element));
    let strides = strides.iter().map(|stride| premises.affine(stride));
    let strides =
        strides.chain(rows.strides.iter().map(|stride| Some((stride * element).into()))).collect::<Option<_>>();
    Ok(strides.map(|strides| Shape { strides, element_bytes: element, shift, origins, places, is_proven, overruns }))
}
