//! Integer-linear expressions, with floor division by constants.

use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};
use std::rc::Rc;

use super::{Coord, LoopId, ParamId, gcd};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum Var {
    Param(ParamId),
    /// A source loop's counter; in a dependence, that of the earlier instance.
    Iter(LoopId),
    /// A source loop's counter in the later instance of a dependence.
    Sink(LoopId),
    /// A new loop's counter; for a strip, where the whole strip starts.
    Coord(Coord),
    /// The first and last positions of the current piece of a strip.
    First(Coord),
    Last(Coord),
    /// A position within that piece.
    Lane(Coord),
    /// A helper that means nothing outside one calculation.
    Local(usize),
}

impl Var {
    pub fn is_param(self) -> bool {
        matches!(self, Self::Param(_))
    }

    pub fn counter(self) -> Option<LoopId> {
        if let Self::Iter(counter) = self { Some(counter) } else { None }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum Term {
    Var(Var),
    /// A quotient rounded down; the divisor is at least 2.
    Floor(Rc<Affine>, i64),
}

/// Terms are sorted and have no zero coefficient, so equal expressions compare equal.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Affine {
    /// Shared, since most copies differ in their constant at most. A constant has none.
    terms: Option<Rc<[(Term, i64)]>>,
    pub constant: i64,
}

impl From<i64> for Affine {
    fn from(constant: i64) -> Self {
        Self { terms: None, constant }
    }
}

impl From<Term> for Affine {
    fn from(term: Term) -> Self {
        Self { terms: Some([(term, 1)].into()), constant: 0 }
    }
}

impl From<Var> for Affine {
    fn from(var: Var) -> Self {
        Term::Var(var).into()
    }
}

impl From<&Affine> for Affine {
    fn from(affine: &Affine) -> Self {
        affine.clone()
    }
}

impl Affine {
    fn new(terms: Vec<(Term, i64)>, constant: i64) -> Self {
        Self { terms: (!terms.is_empty()).then(|| terms.into()), constant }
    }

    #[inline]
    pub fn terms(&self) -> &[(Term, i64)] {
        self.terms.as_deref().unwrap_or_default()
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms().is_empty().then_some(self.constant)
    }

    pub fn as_var(&self) -> Option<Var> {
        match self.terms()[..] {
            [(Term::Var(var), 1)] if self.constant == 0 => Some(var),
            _ => None,
        }
    }

    /// The coefficient of `var` outside any quotient.
    pub fn coefficient(&self, var: Var) -> i64 {
        self.terms().iter().find(|(term, _)| *term == Term::Var(var)).map_or(0, |&(_, coefficient)| coefficient)
    }

    /// How much a unit step of `var` adds, unless `var` is inside a quotient.
    pub fn slope(&self, var: Var) -> Option<i64> {
        let divided = self.terms().iter().any(|(term, _)| matches!(term, Term::Floor(inner, _) if inner.mentions(var)));
        (!divided).then(|| self.coefficient(var))
    }

    pub fn any_var(&self, test: &impl Fn(Var) -> bool) -> bool {
        self.terms().iter().any(|(term, _)| match term {
            Term::Var(var) => test(*var),
            Term::Floor(inner, _) => inner.any_var(test),
        })
    }

    pub fn mentions(&self, var: Var) -> bool {
        self.any_var(&|other| other == var)
    }

    /// Whether only parameters appear.
    pub fn is_invariant(&self) -> bool {
        !self.any_var(&|var| !var.is_param())
    }

    /// Every variable, also those inside quotients, sorted.
    pub fn vars(&self) -> Vec<Var> {
        let mut vars = Vec::new();
        self.add_vars(&mut vars);
        vars
    }

    /// Adds its variables to a sorted list of distinct ones.
    pub(super) fn add_vars(&self, vars: &mut Vec<Var>) {
        for (term, _) in self.terms() {
            match term {
                Term::Var(var) => _ = vars.binary_search(var).map_err(|at| vars.insert(at, *var)),
                Term::Floor(inner, _) => inner.add_vars(vars),
            }
        }
    }

    /// Replaces, all at once, each variable for which `replace` has an answer.
    pub fn map(&self, replace: &impl Fn(Var) -> Option<Affine>) -> Self {
        self.replaced(replace).unwrap_or_else(|| self.clone())
    }

    /// Nothing if no variable is replaced.
    pub(super) fn replaced(&self, replace: &impl Fn(Var) -> Option<Affine>) -> Option<Self> {
        let (mut terms, mut constant) = (None::<Vec<_>>, self.constant);
        for (at, (term, coefficient)) in self.terms().iter().enumerate() {
            let value = match term {
                Term::Var(var) => replace(*var),
                Term::Floor(inner, divisor) => inner.replaced(replace).map(|inner| inner.floor(*divisor)),
            };
            let Some(value) = value else {
                terms.iter_mut().for_each(|terms| terms.push((term.clone(), *coefficient)));
                continue;
            };
            let terms = terms.get_or_insert_with(|| {
                let mut terms = Vec::with_capacity(self.terms().len() + value.terms().len());
                terms.extend_from_slice(&self.terms()[..at]);
                terms
            });
            terms.extend(
                value.terms().iter().map(|(term, factor)| (term.clone(), fitting(factor.checked_mul(*coefficient)))),
            );
            constant = fitting(value.constant.checked_mul(*coefficient).and_then(|added| added.checked_add(constant)));
        }
        let mut terms = terms?;
        terms.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        terms.dedup_by(|later, earlier| {
            let is_same = later.0 == earlier.0;
            earlier.1 = fitting(earlier.1.checked_add(if is_same { later.1 } else { 0 }));
            is_same
        });
        terms.retain(|&(_, factor)| factor != 0);
        Some(Self::new(terms, constant))
    }

    pub fn substitute(&self, var: Var, value: &Affine) -> Self {
        if self.mentions(var) { self.map(&|other| (other == var).then(|| value.clone())) } else { self.clone() }
    }

    #[inline]
    pub fn evaluate(&self, value: &impl Fn(Var) -> i64) -> i64 {
        let term_value = |term: &Term| match term {
            Term::Var(var) => value(*var),
            Term::Floor(inner, divisor) => inner.evaluate_quotient(*divisor, value),
        };
        self.terms().iter().fold(self.constant, |sum, (term, coefficient)| {
            sum.saturating_add(term_value(term).saturating_mul(*coefficient))
        })
    }

    /// Kept apart, so that `evaluate` has no recursion of its own and is inlined.
    #[inline(never)]
    fn evaluate_quotient(&self, divisor: i64, value: &impl Fn(Var) -> i64) -> i64 {
        self.evaluate(value).div_euclid(divisor)
    }

    /// `self + factor * other`, or nothing on overflow.
    pub fn checked_plus(&self, other: &Self, factor: i64) -> Option<Self> {
        let constant = self.constant.checked_add(other.constant.checked_mul(factor)?)?;
        match (&self.terms, &other.terms, factor) {
            (terms, None, _) | (None, terms, 1) => return Some(Self { terms: terms.clone(), constant }),
            _ => {}
        }
        let mut count = 0;
        let mut sums = Merged { left: self.terms(), right: other.terms(), factor };
        for sum in sums.clone() {
            count += sum.map(|_| 1)?;
        }
        // With the length known, the terms go straight to where they are shared.
        let mut next = || sums.next().flatten().map(|(term, sum)| (term.clone(), sum)).expect("it was counted");
        Some(Self { terms: (count > 0).then(|| (0..count).map(|_| next()).collect()), constant })
    }

    fn plus(&self, other: &Self, factor: i64) -> Self {
        fitting(self.checked_plus(other, factor))
    }

    /// The greatest common divisor of the coefficients; 0 for a constant.
    pub fn content(&self) -> i64 {
        let is_unit = |&(_, coefficient): &(Term, i64)| coefficient.unsigned_abs() == 1;
        if self.terms().iter().any(is_unit) {
            return 1;
        }
        self.terms().iter().fold(0, |common, &(_, coefficient)| gcd(common, coefficient))
    }

    /// The quotient by a positive constant, rounded down.
    pub fn floor(&self, divisor: i64) -> Self {
        assert!(divisor > 0, "divisors are positive");
        if divisor == 1 {
            return self.clone();
        }
        let (whole, rest): (Vec<_>, Vec<_>) =
            self.terms().iter().cloned().partition(|(_, factor)| factor % divisor == 0);
        let scaled = |terms: Vec<(Term, i64)>, constant: i64, by: i64| {
            Self::new(terms.into_iter().map(|(term, factor)| (term, factor / by)).collect(), constant.div_euclid(by))
        };
        let whole = scaled(whole, self.constant, divisor);
        if rest.is_empty() {
            return whole;
        }
        let common = rest.iter().fold(divisor, |common, &(_, factor)| gcd(common, factor));
        let rest = scaled(rest, self.constant.rem_euclid(divisor), common);
        whole + Self::from(Term::Floor(Rc::new(rest), divisor / common))
    }

    pub fn ceil(&self, divisor: i64) -> Self {
        (self + (divisor - 1)).floor(divisor)
    }

    /// The remainder from 0 to `divisor - 1`.
    pub fn modulo(&self, divisor: i64) -> Self {
        self - self.floor(divisor) * divisor
    }

    /// The expression with the caller's names for its variables.
    pub fn text(&self, name: &impl Fn(Var) -> String) -> String {
        let mut text = String::new();
        let mut push = |factor: i64, body: String| {
            text += match (text.is_empty(), factor < 0) {
                (true, false) => "",
                (true, true) => "-",
                (false, false) => " + ",
                (false, true) => " - ",
            };
            text += &body;
        };
        let (added, subtracted): (Vec<_>, Vec<_>) = self.terms().iter().partition(|(_, factor)| *factor > 0);
        for (term, factor) in added.into_iter().chain(subtracted) {
            let body = match term {
                Term::Var(var) => name(*var),
                Term::Floor(inner, divisor) => format!("floor(({})/{divisor})", inner.text(name)),
            };
            push(*factor, if factor.unsigned_abs() == 1 { body } else { format!("{}*{body}", factor.unsigned_abs()) });
        }
        if self.constant != 0 || self.terms().is_empty() {
            push(self.constant, self.constant.unsigned_abs().to_string());
        }
        text
    }
}

fn fitting<T>(result: Option<T>) -> T {
    result.expect("affine coefficients fit 64 bits")
}

/// The terms of `left + factor * right` in order, with nothing for one that overflows.
#[derive(Clone)]
struct Merged<'a> {
    left: &'a [(Term, i64)],
    right: &'a [(Term, i64)],
    factor: i64,
}

impl<'a> Iterator for Merged<'a> {
    type Item = Option<(&'a Term, i64)>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let order = match (self.left.first(), self.right.first()) {
                (Some(left), Some(right)) => left.0.cmp(&right.0),
                (None, None) => return None,
                (left, right) => right.is_some().cmp(&left.is_some()),
            };
            let left = if order.is_le() { self.left.split_off_first() } else { None };
            let right = if order.is_ge() { self.right.split_off_first() } else { None };
            let added = right.map_or(Some(0), |right| right.1.checked_mul(self.factor));
            match added.and_then(|added| added.checked_add(left.map_or(0, |left| left.1))) {
                Some(0) => {}
                sum => return left.or(right).map(|(term, _)| sum.map(|sum| (term, sum))),
            }
        }
    }
}

macro_rules! operators {
    ($left:ty) => {
        impl<T: Into<Affine>> Add<T> for $left {
            type Output = Affine;
            fn add(self, other: T) -> Affine {
                self.plus(&other.into(), 1)
            }
        }
        impl<T: Into<Affine>> Sub<T> for $left {
            type Output = Affine;
            fn sub(self, other: T) -> Affine {
                self.plus(&other.into(), -1)
            }
        }
        impl Mul<i64> for $left {
            type Output = Affine;
            fn mul(self, factor: i64) -> Affine {
                Affine::default().plus(&self, factor)
            }
        }
        impl Neg for $left {
            type Output = Affine;
            fn neg(self) -> Affine {
                self * -1
            }
        }
    };
}
operators!(Affine);
operators!(&Affine);

impl fmt::Display for Var {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Param(ParamId(at)) => write!(f, "p{at}"),
            Self::Iter(LoopId(at)) => write!(f, "i{at}"),
            Self::Sink(LoopId(at)) => write!(f, "i{at}'"),
            Self::Coord(Coord(at)) => write!(f, "c{at}"),
            Self::First(Coord(at)) => write!(f, "first{at}"),
            Self::Last(Coord(at)) => write!(f, "last{at}"),
            Self::Lane(Coord(at)) => write!(f, "lane{at}"),
            Self::Local(at) => write!(f, "e{at}"),
        }
    }
}

impl fmt::Display for Affine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text(&|var| var.to_string()))
    }
}

impl fmt::Debug for Affine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotients_round_down_after_simplification() {
        let (x, y) = (Var::Local(0), Var::Local(1));
        for (a, b, constant, divisor) in [(4, 6, -7, 4), (3, -2, 5, 3), (-6, 9, -1, 6), (1, 0, 0, 1)] {
            let quotient = (Affine::from(x) * a + Affine::from(y) * b + constant).floor(divisor);
            for (at_x, at_y) in (-5..5).flat_map(|at_x| (-5..5).map(move |at_y| (at_x, at_y))) {
                let value = quotient.evaluate(&|var| if var == x { at_x } else { at_y });
                assert_eq!(value, (a * at_x + b * at_y + constant).div_euclid(divisor), "{quotient}");
            }
        }
    }
}
