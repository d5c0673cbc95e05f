//! Conditions such as `y*stride + k >= pad`, which are affine once the stride is known.

use crate::math::{Polyhedron, Var};
use crate::scop::Rejection;
use crate::scop::algebra::{Condition, Polynomial, Test};
use crate::scop::symbolic::Reader;

/// A nest with such a condition gets a version for each of these strides.
pub const USUAL_STEPS: [i64; 2] = [1, 2];

impl Reader<'_> {
    /// Assumes a value for each parameter that scales a counter in a condition, other than the length of a row.
    ///
    /// In `y*stride + k*dilation`, only the outermost counter's factor is a stride. The others are usually 1.
    pub(super) fn pin_steps(&mut self, condition: &Condition, domain: &[Polyhedron]) -> Result<(), Rejection> {
        let is_bound = |var: Var| domain.iter().any(|piece| piece.vars().contains(&var));
        let steps = |value: &Polynomial| -> Vec<_> {
            let step =
                |factor: Polynomial| factor.scaled(factor.sign()).as_affine()?.as_var().filter(|&it| !is_bound(it));
            value.by_varying_term().0.into_iter().filter_map(|(term, factor)| Some((term, step(factor)?))).collect()
        };
        for test in condition.tests() {
            let Test::NonNegative(value) = test else { continue };
            let outermost = steps(value).into_iter().next().map(|(term, _)| term);
            for (term, step) in steps(&self.premises.with_pinned_steps(value)) {
                let usual = self.premises.usual_step.filter(|_| outermost.as_ref().is_none_or(|it| *it == term));
                self.premises.pin(step, usual.unwrap_or(USUAL_STEPS[0]))?;
                self.premises.other_strides.extend(&USUAL_STEPS[1..]);
            }
        }
        Ok(())
    }
}
