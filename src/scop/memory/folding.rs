//! A single loop over all the rows of a matrix, as one loop for each dimension.
//!
//! Other accesses see the matrix as rows, and all accesses to a written array must share one shape.

use rustc_hash::FxHashSet;

use super::sites::Found;
use crate::llvm::{DebugLocation, Loop, Value};
use crate::math::{Constraint, LoopId, Polyhedron, Var};
use crate::plain::Intrinsic;
use crate::scop::algebra::{Algebraic, Base, Point, Polynomial};
use crate::scop::symbolic::Reader;
use crate::scop::{Hazard, Reason, Rejection};

/// A constant stride below this is that of a struct, not of a row.
const SHORTEST_ROW_BYTES: i128 = 64;

/// A loop that the source does not have.
pub struct ExtraLoop {
    pub location: Option<DebugLocation>,
    pub counts_down: bool,
    /// The flat loop that it is a part of, or else the block operation.
    pub original: Option<Loop>,
    pub transfer: Option<Intrinsic>,
}

pub fn is_same_array(a: &Base, b: &Base) -> bool {
    match (a, b) {
        (Base::Row(a), Base::Row(b)) => is_same_array(&a.base, &b.base),
        (Base::Rotation { buffers: a, .. }, Base::Rotation { buffers: b, .. }) => a == b,
        _ => a == b,
    }
}

impl Found {
    pub fn shares_array(&self, point: &Point) -> bool {
        self.points.iter().any(|(_, own)| is_same_array(&own.base, &point.base))
    }
}

/// The lengths of the rows and planes that some accesses see, in elements of `element` bytes. The longest comes first.
fn rows_of(related: &[&Found], element: &Polynomial) -> Vec<Polynomial> {
    let offsets = related.iter().flat_map(|other| &other.points).map(|(_, point)| &point.offset);
    let factors = offsets.flat_map(|offset| offset.by_varying_term().0).map(|(_, factor)| factor.scaled(factor.sign()));
    let rows = factors.filter(|row| row.as_constant().is_none_or(|row| row >= SHORTEST_ROW_BYTES));
    let mut rows: Vec<_> = rows.filter_map(|row| row.exactly_over(element)).collect();
    rows.sort_by_key(|row| std::cmp::Reverse((row.degree(), row.leading().map(|(_, factor)| factor))));
    rows
}

/// A length that nothing ties to a grid's rows or loops, as a vector's own, is taken for that of the whole grid. It then
/// has a whole number of rows, which the guard checks.
pub fn in_whole_rows(reader: &mut Reader, related: &[&Found], count: Polynomial, element: &Polynomial) -> Polynomial {
    let Some(row) = rows_of(related, element).into_iter().next().filter(|row| row.degree() > 0) else { return count };
    let constraints = related.iter().flat_map(|it| &it.points).flat_map(|(domain, _)| domain.constraints());
    let bounds: Vec<_> = constraints.map(Constraint::expression).filter(|it| !it.is_invariant()).collect();
    let is_tied = |var: Var| !var.is_param() || row.mentions(var) || bounds.iter().any(|bound| bound.mentions(var));
    if count.degree() != 1 || count.constant_term() != 0 || count.vars().into_iter().any(is_tied) {
        return count;
    }
    reader.premises.exact_quotient(&count, &row).map_or(count, |rows| &rows * &row)
}

/// The elements per iteration of each loop that it takes to pass over one of `counts` elements of `element` bytes
/// along the rows that `related` accesses see. The last is 1.
pub fn row_steps(related: &[&Found], counts: &[Polynomial], element: &Polynomial) -> Vec<Polynomial> {
    let (mut steps, one): (Vec<Polynomial>, _) = (Vec::new(), Polynomial::constant(1));
    for row in rows_of(related, element).into_iter().filter(|row| *row != one) {
        let is_multiple = |span: &Polynomial| span != &row && span.exactly_over(&row).is_some();
        if steps.last().map_or_else(|| counts.iter().all(is_multiple), is_multiple) {
            steps.push(row);
        }
    }
    steps.push(one);
    steps
}

/// Extends a domain by loops with these positions and steps, which together pass over `count` elements.
pub fn spanning(
    reader: &mut Reader,
    mut domain: Polyhedron,
    mut count: Polynomial,
    loops: &[(Polynomial, Polynomial)],
) -> Result<Polyhedron, Rejection> {
    for (position, step) in loops {
        let trips = count.exactly_over(step).and_then(|trips| reader.premises.affine(&trips));
        let (position, trips) = position.as_affine().zip(trips).ok_or(Reason::NotAffine)?;
        if loops.len() > 1 {
            // Two negative factors would also make a positive count.
            reader.premises.require(&domain, &Polynomial::of(&trips), Hazard::OtherPath)?;
        }
        domain.extend([Constraint::at_most(0, &position), Constraint::less(position, trips)]);
        count = step.clone();
    }
    Ok(domain)
}

pub fn distance(loops: &[(Polynomial, Polynomial)]) -> Polynomial {
    loops.iter().fold(Polynomial::default(), |sum, (position, step)| &sum + &(position * step))
}

/// Folds each loop that is one block, and whose phis serve only its addresses and its exit.
pub fn fold_flat_loops(
    reader: &mut Reader,
    found: &mut [Found],
    needed: &FxHashSet<Value>,
    extra: &mut Vec<ExtraLoop>,
) -> Result<(), Rejection> {
    for &of in &reader.layout.loops {
        let block = of.header();
        let is_plain = of.latch() == Some(block) && block.phis().iter().all(|phi| !needed.contains(phi));
        let is_contained = reader.layout.exit_of(of).1.phis().iter().all(|phi| !needed.contains(phi));
        let has_transfer = reader.layout.writes.iter().any(|&(write, _)| of.defines(write) && write.callee().is_some());
        if is_plain
            && is_contained
            && !has_transfer
            && reader.collapsed(of).is_none()
            && reader.flow.reach(block).is_some()
        {
            fold(reader, of, found, extra)?;
        }
    }
    Ok(())
}

fn fold(reader: &mut Reader, of: Loop, found: &mut [Found], extra: &mut Vec<ExtraLoop>) -> Result<(), Rejection> {
    let (block, var) = (of.header(), reader.layout.counter(of));
    let (first, last) = (reader.counter(of).first, reader.last(of));
    let (Some(first), Some(last)) = (first.single(), last.as_ref().and_then(|last| last.single())) else {
        return Ok(());
    };
    let mut count = (&last.offset - &first.offset).plus(1);
    let (inside, outside): (Vec<_>, Vec<_>) = found.iter().partition(|found| found.site.block == block);
    let Some([around]) = of.preheader().map(|preheader| &reader.flow[preheader].domain[..]) else { return Ok(()) };
    let around = around.clone();
    if !count.is_invariant() || inside.iter().any(|found| found.points.len() != 1) {
        return Ok(());
    }
    let along = |point: &Point| {
        let related: Vec<_> = outside.iter().copied().filter(|other| other.shares_array(point)).collect();
        let (slope, rest) =
            point.offset.along(var).filter(|(slope, _)| slope.as_constant().is_some_and(|by| by > 0))?;
        Some((related, slope, rest))
    };
    for own in &inside {
        let Some((related, slope, rest)) = along(&own.points[0].1) else { continue };
        if rest.is_invariant() && related.iter().chain([own]).any(|it| it.site.is_write) {
            count = in_whole_rows(reader, &related, count, &slope);
        }
    }
    let steps_for = |point: &Point| {
        let (related, slope, _) = along(point)?;
        Some(row_steps(&related, std::slice::from_ref(&count), &slope))
    };
    let steps =
        inside.iter().filter_map(|found| steps_for(&found.points[0].1)).max_by_key(Vec::len).unwrap_or_default();
    let first_new = reader.layout.loops.len() + extra.len();
    let new_ids: Vec<_> = (1..steps.len()).map(|at| LoopId(first_new + at - 1)).collect();
    let positions = [var].into_iter().chain(new_ids.iter().map(|&id| Var::Iter(id))).map(Polynomial::of);
    let loops: Vec<_> = positions.zip(steps).collect();
    let counter = &first.offset + &distance(&loops);
    let points = inside.iter().map(|found| found.points[0].1.substitute(var, &counter)).collect::<Option<Vec<_>>>();
    let Some(points) = points.filter(|_| loops.len() > 1) else { return Ok(()) };
    let domain = spanning(reader, around, count, &loops)?;
    for (found, point) in found.iter_mut().filter(|found| found.site.block == block).zip(points) {
        found.points = vec![(domain.clone(), point)];
        found.site.loops.extend(&new_ids);
    }
    extra.extend(new_ids.iter().map(|_| ExtraLoop {
        location: of.location(),
        counts_down: false,
        original: Some(of),
        transfer: None,
    }));
    reader.flow.deepen(block, &new_ids, domain);
    Ok(())
}
