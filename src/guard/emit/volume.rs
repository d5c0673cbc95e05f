//! Compares a product of lengths with a constant.
//!
//! The model clamps each length and each partial product at that constant. Clamping only what could overflow is
//! cheaper, and lets versions with different constants share one product.

use super::Emitter;
use super::arithmetic::Ranged;
use crate::guard::formula::Number;
use crate::guard::interval::Interval;
use crate::llvm::Value;
use crate::math::{Affine, Bound, Term, Var};
use crate::scop::Source;

/// Two numbers up to this have a product within 64 bits.
const CEILING: i64 = i32::MAX as i64;

impl Emitter<'_, '_> {
    /// Whether `affine` is not negative, if it is a constant plus or minus such a product.
    pub fn compare_volume(&self, affine: &Affine) -> Option<Value> {
        let [(Term::Var(volume), sign @ (1 | -1))] = *affine.terms() else { return None };
        let mark = if sign == 1 { affine.constant.checked_neg()? } else { affine.constant.checked_add(1)? };
        let (builder, lengths) = (&self.frame.builder, self.lengths(&volume.into(), mark));
        if lengths.len() < 2 || !(1..=CEILING).contains(&mark) {
            return None;
        }
        let product = lengths.iter().map(|length| self.number(length)).reduce(|a, b| self.saturated_product(a, b))?;
        let reaches = builder.at_most(builder.index(mark), product.value);
        Some(if sign == 1 { reaches } else { builder.not(reaches) })
    }

    /// Numbers whose product is `affine` as far as that is below `mark`. If there are several, none is negative.
    fn lengths(&self, affine: &Affine, mark: i64) -> Vec<Number> {
        let source = match *affine.terms() {
            [(Term::Var(Var::Param(param)), 1)] if affine.constant == 0 => &self.frame.scop[param].source,
            _ => return vec![affine.into()],
        };
        let is_length = |factor| Interval::of_affine(factor, &|var| self.ranges[&var]).low >= 0;
        match source {
            Source::Product(left, right) if is_length(left) && is_length(right) => {
                [self.lengths(left, mark), self.lengths(right, mark)].concat()
            }
            Source::Extremum(bound) => match unclamped(bound, mark) {
                Bound::Affine(inner) => self.lengths(&inner, mark),
                other => vec![Number::of_bound(&other)],
            },
            _ => vec![affine.into()],
        }
    }

    /// Exact below `CEILING`. Neither factor is negative.
    fn saturated_product(&self, left: Ranged, right: Ranged) -> Ranged {
        if Interval::WORD.contains(left.range.times(right.range)) {
            return self.product(left, right);
        }
        let ceiling = self.constant(CEILING);
        let [left, right] = [left, right].map(|factor| match factor.range.high <= CEILING.into() {
            true => factor,
            false => Ranged {
                value: self.frame.builder.least(factor.value, ceiling.value),
                range: factor.range.min(ceiling.range),
            },
        });
        self.product(left, right)
    }
}

/// The same bound as far as it is below `mark`, and elsewhere no less.
fn unclamped(bound: &Bound, mark: i64) -> Bound {
    let matters = |part: &&Bound| !matches!(part, Bound::Affine(it) if it.as_constant().is_some_and(|it| it >= mark));
    match bound {
        Bound::Min(parts) if parts.iter().any(|part| matters(&part)) => {
            Bound::min(parts.iter().filter(matters).map(|part| unclamped(part, mark)))
        }
        Bound::Max(parts) => Bound::max(parts.iter().map(|part| unclamped(part, mark))),
        _ => bound.clone(),
    }
}
