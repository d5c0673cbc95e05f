//! Slopes: how far a subscript or an address moves in the mean for each step of a loop, such as 1/3 for `a[i / 3]`.
//!
//! They are exact, since accesses are told apart and classed by comparing them.

use num_rational::Rational64;
use num_traits::{CheckedAdd, CheckedMul, Zero};

use crate::math::{Affine, LoopId, Term, Var};

pub type Slope = Rational64;

/// Stands for every slope whose terms are larger. No cache line or page tells those apart.
const STEEPEST: i64 = 1 << 48;

/// The sum of some products.
pub fn dot(pairs: impl IntoIterator<Item = (Slope, Slope)>) -> Slope {
    let add = |sum: Slope, (a, b): (Slope, Slope)| {
        // Nearly all slopes are whole, and the search spends much of its time here.
        let sum = if [sum, a, b].iter().all(Slope::is_integer) {
            a.numer().checked_mul(b.numer())?.checked_add(*sum.numer())?.into()
        } else {
            sum.checked_add(&a.checked_mul(&b)?)?
        };
        ((-STEEPEST..STEEPEST).contains(sum.numer()) && *sum.denom() < STEEPEST).then_some(sum)
    };
    pairs.into_iter().try_fold(Slope::zero(), add).unwrap_or(STEEPEST.into())
}

/// The slope of an expression while each counter moves as `direction` says.
pub fn along(affine: &Affine, direction: &[(LoopId, Slope)]) -> Slope {
    dot(affine.terms().iter().filter_map(|(term, factor)| match term {
        Term::Var(var) => {
            direction.iter().find(|(counter, _)| *var == Var::Iter(*counter)).map(|found| (found.1, (*factor).into()))
        }
        Term::Floor(inner, divisor) => Some((along(inner, direction), Slope::new(*factor, *divisor))),
    }))
}

/// For estimates of bytes and cycles.
#[inline]
pub fn rounded(slope: Slope) -> f64 {
    *slope.numer() as f64 / *slope.denom() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    const COUNTER: LoopId = LoopId(0);

    fn slope(affine: &Affine) -> Slope {
        along(affine, &[(COUNTER, 1.into())])
    }

    #[test]
    fn a_remainder_does_not_drift() {
        let counter = Affine::from(Var::Iter(COUNTER));
        // In floating point, 49 times 1/49 is not 1.
        for divisor in 2..100 {
            assert_eq!(slope(&counter.floor(divisor)), Slope::new(1, divisor));
            assert_eq!(slope(&counter.modulo(divisor)), Slope::zero());
        }
    }

    #[test]
    fn huge_slopes_saturate() {
        let huge = Slope::from(i64::MAX);
        assert_eq!(dot([(huge, huge)]), STEEPEST.into());
        assert_eq!(dot([(huge.recip(), Slope::new(1, 3))]), STEEPEST.into());
        assert_eq!(dot([(i64::MIN.into(), 1.into())]), STEEPEST.into());
    }
}
