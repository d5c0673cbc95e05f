//! Run-time factors of subscripts that mostly have one of a few values: the pitch of a vector, as in `x[i * incx]`, and the
//! stride of a window, as in `image[(y * stride + dy) * width + x * stride + dx]`.
//!
//! The model for any value is kept. Those for the usual ones have rows that vectors can go along.

use super::descriptors::adjacent_elements;
use super::folding::is_same_array;
use super::sites::Found;
use crate::llvm::Opcode;
use crate::math::{Affine, Var};
use crate::scop::algebra::{Algebraic, Point, Polynomial};
use crate::scop::flow::USUAL_STEPS;
use crate::scop::premises::Premises;
use crate::scop::symbolic::Reader;
use crate::scop::{Rejection, Source};

/// In a model for a usual stride, assumes these factors to have their usual values. Any other learns which there are.
pub fn pin_usual_values(reader: &mut Reader, found: &[Found]) -> Result<(), Rejection> {
    for (stride, bytes) in adjacent_elements(reader, found) {
        reader.premises.other_strides.insert(1);
        if reader.premises.usual_step.is_some() {
            reader.premises.pin(stride, bytes)?;
        }
    }
    // For a single loop, LLVM makes a version with a pitch of 1 itself.
    if found.iter().all(|found| found.site.loops.len() < 2) {
        return Ok(());
    }
    let points = || found.iter().flat_map(|found| found.points.iter().map(move |(_, point)| (found, point)));
    let is_bound = |var: Var| found.iter().flat_map(|it| &it.points).any(|(domain, _)| domain.vars().contains(&var));
    let (usual, mut pins) = (reader.premises.usual_step, Vec::new());
    for (_, point) in points().filter(|(found, _)| !found.site.is_write) {
        let factors = window_factors(point).or_else(|| filter_factors(&reader.premises, point, found));
        let Some((stride, dilation)) = factors else { continue };
        // Blocked loops have such subscripts too, but then in what they write.
        let is_block = points().any(|(found, point)| found.site.is_write && point.vars().contains(&stride));
        if !(is_bound(stride) && is_block) {
            reader.premises.other_strides.extend(&USUAL_STEPS[usize::from(is_bound(stride))..]);
            pins.extend(usual.map(|usual| (stride, usual)).into_iter().chain(dilation.map(|factor| (factor, 1))));
        }
    }
    // Where data pick the column, what scales a counter is the length of a row.
    for (own, point) in points().filter(|(found, _)| found.site.data.is_empty()) {
        let Some(pitch) = single_factors(point).pop().map(|(pitch, _)| pitch) else { continue };
        let unit = Polynomial::of(pitch).scaled(super::sites::bytes_of(own.site.ty).into());
        let mut related =
            points().filter(|(_, other)| is_same_array(&other.base, &point.base) || other.offset.mentions(pitch));
        if !is_bound(pitch) && related.all(|(_, other)| other.offset.exactly_over(&unit).is_some()) {
            reader.premises.other_strides.insert(1);
            pins.push((pitch, 1));
        }
    }
    pins.into_iter().filter(|_| usual.is_some()).try_for_each(|(factor, value)| reader.premises.pin(factor, value))
}

/// The parameters that scale a counter by themselves, each with the bytes of that step. Outermost first.
fn single_factors(point: &Point) -> Vec<(Var, Polynomial)> {
    let single = |(_, step): (_, Polynomial)| {
        let affine = step.as_affine().filter(|affine| affine.constant == 0)?;
        let [(term, _)] = affine.terms() else { return None };
        Some((Affine::from(term.clone()).as_var()?, step))
    };
    point.offset.by_varying_term().0.into_iter().filter_map(single).collect()
}

/// The stride of a window, which scales both a column and a row, and its dilation if it has one.
fn window_factors(point: &Point) -> Option<(Var, Option<Var>)> {
    let (varying, fixed) = point.offset.by_varying_term();
    let row_of = |(factor, step): (Var, Polynomial)| {
        let is_width = |width: &Polynomial| width.degree() == 1 && !width.mentions(factor);
        let width = varying.iter().find_map(|(_, other)| other.exactly_over(&step).filter(is_width))?;
        Some((factor, (&width * &step).exactly_over(&Polynomial::of(factor))?))
    };
    let scaled: Vec<_> = single_factors(point).into_iter().filter_map(row_of).collect();
    let (stride, row) = scaled.first()?;
    let dilation = scaled[1..].iter().find(|other| other.1 == *row).map(|other| other.0);
    // A window that LLVM has unrolled is left with fixed multiples of the row.
    let has_rows =
        varying.iter().any(|(_, step)| step == row) || fixed.divide(row, |it| it.factors().is_empty()).1 != fixed;
    (has_rows || dilation.is_some()).then_some((*stride, dilation))
}

/// The same for the window of a filter along one row, as in `y[at] += w[tap] * x[at * stride + tap * dilation]`.
///
/// A matrix with a leading dimension is read much like that, so it takes a sign that the rows overlap: a dilation, taps
/// that go backwards, rows of channels around them, or a length that is divided by the stride.
fn filter_factors(premises: &Premises, point: &Point, found: &[Found]) -> Option<(Var, Option<Var>)> {
    let varying = point.offset.by_varying_term().0;
    let [channels @ .., (output, by_output), (tap, by_tap)] = &varying[..] else { return None };
    let factors = single_factors(point);
    let factor_of = |step: &Polynomial| factors.iter().find(|factor| factor.1 == *step).map(|factor| factor.0);
    let (stride, dilation) = (factor_of(by_output)?, factor_of(by_tap));
    let steps = |is_write: bool, along| {
        let points = found.iter().filter(move |it| it.site.is_write == is_write).flat_map(|it| &it.points);
        points.flat_map(|(_, point)| point.offset.by_varying_term().0).filter(move |(term, _)| term == along)
    };
    let is_filter = (dilation.is_some() || by_tap.degree() == 0)
        && dilation != Some(stride)
        && steps(true, tap).next().is_none()
        && steps(true, output).any(|(_, step)| step.degree() == 0)
        && steps(false, tap).any(|(_, step)| step.degree() == 0);
    let has_channels = channels.iter().any(|(_, step)| step.degree() > 0 && !step.mentions(stride));
    (is_filter && (dilation.is_some() || by_tap.sign() < 0 || has_channels || is_divisor(premises, stride)))
        .then_some((stride, dilation))
}

fn is_divisor(premises: &Premises, factor: Var) -> bool {
    let Var::Param(param) = factor else { return false };
    let param = if let Source::Extended { of, .. } = premises[param].source { of } else { param };
    premises.object(param).filter(|value| !value.is_constant()).is_some_and(|value| {
        let is_quotient = |user: &_| [Opcode::LLVMSDiv, Opcode::LLVMUDiv].map(Some).contains(user);
        value.users().into_iter().any(|user| is_quotient(&user.opcode()) && user.operand(1) == value)
    })
}
