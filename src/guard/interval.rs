//! The ranges of values that types and sources allow, which tell where arithmetic cannot overflow.

use super::formula::Number;
use crate::math::{Affine, Term, Var};
use crate::scop::{PARAM_LIMIT, Scop, Source};

/// Both ends are included. They saturate, far beyond 64 bits.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub const WORD: Self = Self { low: i64::MIN as i128, high: i64::MAX as i128 };
    pub const LIMITED: Self = Self { low: 1 - PARAM_LIMIT as i128, high: PARAM_LIMIT as i128 - 1 };

    pub fn exactly(value: i64) -> Self {
        Self { low: value.into(), high: value.into() }
    }

    pub fn contains(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    pub fn intersect(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    pub fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn min(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.min(other.high) }
    }

    pub fn max(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.max(other.high) }
    }

    pub fn plus(self, other: Self) -> Self {
        Self { low: self.low.saturating_add(other.low), high: self.high.saturating_add(other.high) }
    }

    pub fn times(self, other: Self) -> Self {
        let scaled = |factor: i128| {
            let (first, second) = (self.low.saturating_mul(factor), self.high.saturating_mul(factor));
            Self { low: first.min(second), high: first.max(second) }
        };
        scaled(other.low).hull(scaled(other.high))
    }

    pub fn floor(self, divisor: i64) -> Self {
        Self { low: self.low.div_euclid(divisor.into()), high: self.high.div_euclid(divisor.into()) }
    }

    pub fn of_affine(affine: &Affine, range: &impl Fn(Var) -> Self) -> Self {
        affine.terms().iter().fold(Self::exactly(affine.constant), |sum, (term, factor)| {
            let value = match term {
                Term::Var(var) => range(*var),
                Term::Floor(inner, divisor) => Self::of_affine(inner, range).floor(*divisor),
            };
            sum.plus(value.times(Self::exactly(*factor)))
        })
    }

    pub fn of_number(number: &Number, range: &impl Fn(Var) -> Self) -> Self {
        let of = |part: &Number| Self::of_number(part, range);
        match number {
            Number::Affine(affine) => Self::of_affine(affine, range),
            Number::Sum(left, right) => of(left).plus(of(right)),
            Number::Product(left, right) => of(left).times(of(right)),
            Number::Min(parts) => parts.iter().map(of).reduce(Self::min).expect("a minimum has a part"),
            Number::Max(parts) => parts.iter().map(of).reduce(Self::max).expect("a maximum has a part"),
            Number::If(_, then, otherwise) => of(then).hull(of(otherwise)),
        }
    }

    /// The values that a 64-bit parameter can get from its source, given the ranges of earlier ones.
    pub fn of_source(scop: &Scop, source: &Source, range: &impl Fn(Var) -> Self) -> Self {
        let natural = match source {
            Source::Constant(value) => value.as_int().map_or(Self::WORD, Self::exactly),
            Source::Extended { of, signed } => match scop[*of].ty.int_bits() {
                Some(bits @ ..64) if *signed => Self { low: -(1 << (bits - 1)), high: (1 << (bits - 1)) - 1 },
                Some(bits @ ..64) => Self { low: 0, high: (1 << bits) - 1 },
                _ => Self::WORD,
            },
            Source::Greatest(_) => Self { low: 1, high: i32::MAX.into() },
            Source::Room { .. } => Self { low: 0, ..Self::LIMITED },
            Source::Extremum(bound) => Self::of_number(&Number::of_bound(bound), range),
            Source::Product(left, right) => Self::of_affine(left, range).times(Self::of_affine(right, range)),
            Source::Quotient(dividend, _) => Self::of_affine(dividend, range).times(Self { low: -1, high: 1 }),
            _ => Self::WORD,
        };
        natural.intersect(Self::WORD)
    }
}
