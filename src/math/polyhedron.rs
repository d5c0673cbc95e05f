//! Conjunctions of affine inequalities over the integers, and their projections.

use std::fmt;

use super::{Affine, System, Term, Var};

/// A projection that grows past this many constraints keeps only the simplest, and so becomes inexact.
const MOST_CONSTRAINTS: usize = 120;

/// `expression >= 0`, in lowest terms. An equality is a pair of these.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Constraint(Affine);

impl Constraint {
    pub fn non_negative(expression: Affine) -> Self {
        match expression.content() {
            0 => Self(if expression.constant < 0 { -1 } else { 0 }.into()),
            1 => Self(expression),
            common => Self(expression.floor(common)),
        }
    }

    /// `left <= right`.
    pub fn at_most(left: impl Into<Affine>, right: impl Into<Affine>) -> Self {
        Self::non_negative(right.into() - left)
    }

    /// `left < right`.
    pub fn less(left: impl Into<Affine>, right: impl Into<Affine>) -> Self {
        Self::non_negative(right.into() - left - 1)
    }

    pub fn equal(left: impl Into<Affine>, right: impl Into<Affine>) -> [Self; 2] {
        let difference = left.into() - right;
        [Self::non_negative(-&difference), Self::non_negative(difference)]
    }

    pub fn expression(&self) -> &Affine {
        &self.0
    }

    pub fn negated(&self) -> Self {
        // `-c - 1` is `!c`, which exists even for the least constant.
        let mut opposite = self.0.clone();
        let constant = !std::mem::take(&mut opposite.constant);
        Self::non_negative(-opposite + constant)
    }

    /// Whether it holds, if that depends on no variable.
    pub fn truth(&self) -> Option<bool> {
        self.0.as_constant().map(|constant| constant >= 0)
    }

    pub fn map(&self, replace: &impl Fn(Var) -> Option<Affine>) -> Self {
        self.0.replaced(replace).map_or_else(|| self.clone(), Self::non_negative)
    }

    /// The least value that this allows `var`, if it bounds `var` from below.
    pub fn lower_bound(&self, var: Var) -> Option<Affine> {
        let slope = self.0.slope(var).filter(|&slope| slope > 0)?;
        Some((Affine::from(var) * slope - &self.0).ceil(slope))
    }

    /// The greatest value that this allows `var`, if it bounds `var` from above.
    pub fn upper_bound(&self, var: Var) -> Option<Affine> {
        let slope = self.0.slope(var).filter(|&slope| slope < 0)?;
        Some((&self.0 - Affine::from(var) * slope).floor(-slope))
    }

    pub fn text(&self, name: &impl Fn(Var) -> String) -> String {
        let negative = self.0.terms().iter().filter(|(_, factor)| *factor < 0);
        let small = negative.fold(Affine::default(), |sum, (term, factor)| sum - Affine::from(term.clone()) * *factor);
        let small = small - self.0.constant.min(0);
        let large = &self.0 + &small;
        if small.constant == 1 && small.as_constant().is_none() {
            format!("{} < {}", (small - 1).text(name), large.text(name))
        } else {
            format!("{} <= {}", small.text(name), large.text(name))
        }
    }
}

/// The integer points that satisfy every constraint; with none, all points.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Polyhedron(Vec<Constraint>);

impl FromIterator<Constraint> for Polyhedron {
    fn from_iter<I: IntoIterator<Item = Constraint>>(constraints: I) -> Self {
        let constraints = constraints.into_iter();
        let mut polyhedron = Self(Vec::with_capacity(constraints.size_hint().0));
        polyhedron.extend(constraints);
        polyhedron
    }
}

impl Extend<Constraint> for Polyhedron {
    fn extend<I: IntoIterator<Item = Constraint>>(&mut self, constraints: I) {
        constraints.into_iter().for_each(|constraint| self.add(constraint));
    }
}

impl Polyhedron {
    pub fn constraints(&self) -> &[Constraint] {
        &self.0
    }

    /// Adds a constraint, keeping only the tighter of two parallel ones.
    pub fn add(&mut self, constraint: Constraint) {
        if constraint.truth() == Some(true) || self.is_plainly_empty() {
            return;
        }
        if constraint.truth() == Some(false) || self.gap(&constraint).is_some_and(|gap| gap < 0) {
            self.0 = vec![Constraint((-1).into())];
            return;
        }
        match self.0.binary_search_by(|other| other.0.terms().cmp(constraint.0.terms())) {
            Ok(at) => self.0[at].0.constant = self.0[at].0.constant.min(constraint.0.constant),
            Err(at) => self.0.insert(at, constraint),
        }
    }

    /// The sum of both constants, if some constraint bounds the same expression from the other side.
    fn gap(&self, constraint: &Constraint) -> Option<i64> {
        let own = constraint.0.terms();
        // Factors tell most constraints apart, and sooner than a search through the terms would.
        let is_opposite = |other: &[(Term, i64)]| {
            other.len() == own.len()
                && other.iter().zip(own).all(|(a, b)| a.1 == b.1.wrapping_neg())
                && other.iter().zip(own).all(|(a, b)| a.0 == b.0)
        };
        let other = self.0.iter().find(|other| is_opposite(other.0.terms()))?;
        Some(other.0.constant.saturating_add(constraint.0.constant))
    }

    /// Whether one of its constraints is half of an equality.
    pub(super) fn is_pinned(&self, constraint: &Constraint) -> bool {
        self.gap(constraint) == Some(0)
    }

    pub fn with(&self, constraints: impl IntoIterator<Item = Constraint>) -> Self {
        let mut both = self.clone();
        both.extend(constraints);
        both
    }

    pub fn intersect(&self, other: &Self) -> Self {
        self.with(other.0.iter().cloned())
    }

    /// Whether two of the constraints contradict each other. `Solver::is_empty` gives the full answer.
    pub fn is_plainly_empty(&self) -> bool {
        self.0.first().is_some_and(|first| first.truth() == Some(false))
    }

    /// Whether one of the constraints implies this one. `Solver::implies` gives the full answer.
    pub fn plainly_implies(&self, constraint: &Constraint) -> bool {
        let tighter =
            |other: &Constraint| other.0.terms() == constraint.0.terms() && other.0.constant <= constraint.0.constant;
        constraint.truth() == Some(true) || self.is_plainly_empty() || self.0.iter().any(tighter)
    }

    pub fn map(&self, replace: &impl Fn(Var) -> Option<Affine>) -> Self {
        // Those that stay need no second comparison with each other.
        let (mut kept, mut changed) = (Self(Vec::with_capacity(self.0.len())), Vec::new());
        for constraint in &self.0 {
            match constraint.0.replaced(replace) {
                Some(new) => changed.push(Constraint::non_negative(new)),
                None => kept.0.push(constraint.clone()),
            }
        }
        kept.extend(changed);
        kept
    }

    pub fn substitute(&self, var: Var, value: &Affine) -> Self {
        self.map(&|other| (other == var).then(|| value.clone()))
    }

    pub fn vars(&self) -> Vec<Var> {
        let mut vars = Vec::new();
        self.0.iter().for_each(|constraint| constraint.0.add_vars(&mut vars));
        vars
    }

    pub fn contains(&self, value: &impl Fn(Var) -> i64) -> bool {
        self.0.iter().all(|constraint| constraint.0.evaluate(value) >= 0)
    }

    /// The expressions that are zero because two constraints say so, each once.
    pub fn equalities(&self) -> impl Iterator<Item = &Affine> {
        let leads_up = |constraint: &&Constraint| constraint.0.terms().first().is_some_and(|(_, factor)| *factor > 0);
        self.0.iter().filter(leads_up).filter(|constraint| self.is_pinned(constraint)).map(Constraint::expression)
    }

    /// The value to which an equality pins `var`.
    pub fn solve(&self, var: Var) -> Option<Affine> {
        let units = self.0.iter().filter(|each| each.0.slope(var).is_some_and(|slope| slope.abs() == 1));
        let pins = units.filter(|each| each.0.terms()[0].1 > 0 && self.is_pinned(each));
        let zero = &pins.min_by_key(|each| each.0.terms().len())?.0;
        Some(Affine::from(var) - zero * zero.coefficient(var))
    }

    pub fn lower_bounds(&self, var: Var) -> Vec<Affine> {
        self.0.iter().filter_map(|constraint| constraint.lower_bound(var)).collect()
    }

    pub fn upper_bounds(&self, var: Var) -> Vec<Affine> {
        self.0.iter().filter_map(|constraint| constraint.upper_bound(var)).collect()
    }

    /// A superset of the projection onto the variables to `keep`.
    pub fn project(&self, keep: &impl Fn(Var) -> bool) -> Self {
        self.projection(keep).0
    }

    /// The projection, where eliminating each variable provably adds no point.
    pub fn project_exactly(&self, keep: &impl Fn(Var) -> bool) -> Option<Self> {
        let (shadow, exact) = self.projection(keep);
        exact.then_some(shadow)
    }

    /// Lower and upper bounds on `expression` in terms of the variables to `keep`; each holds at every point.
    pub fn range(&self, expression: &Affine, keep: &impl Fn(Var) -> bool) -> (Vec<Affine>, Vec<Affine>) {
        let value = self.fresh_local();
        let shadow = self.with(Constraint::equal(value, expression)).project(&|var| var == value || keep(var));
        (shadow.lower_bounds(value), shadow.upper_bounds(value))
    }

    /// A least and a greatest number that `expression` keeps to at every point.
    pub fn limits(&self, expression: &Affine) -> [Option<i64>; 2] {
        let value = self.fresh_local();
        System::new(&self.with(Constraint::equal(value, expression))).limits(value).unwrap_or_else(|| {
            let (lowers, uppers) = self.range(expression, &|_| false);
            [lowers.iter().filter_map(Affine::as_constant).max(), uppers.iter().filter_map(Affine::as_constant).min()]
        })
    }

    fn fresh_local(&self) -> Var {
        // Far from the small numbers that callers give their own helpers.
        const FIRST: usize = 1 << 20;
        let after = |var| if let Var::Local(at) = var { at + 1 } else { 0 };
        Var::Local(self.vars().into_iter().map(after).fold(FIRST, usize::max))
    }

    /// Fourier-Motzkin elimination, and whether it was exact over the integers.
    fn projection(&self, keep: &impl Fn(Var) -> bool) -> (Self, bool) {
        let (mut shadow, mut exact) = (self.clone(), true);
        let mut quotients = Vec::new();
        loop {
            let mut doomed = shadow.vars();
            doomed.retain(|&var| !keep(var) || quotients.contains(&var));
            if let Some((var, value)) = doomed.iter().find_map(|&var| Some((var, shadow.solve(var)?))) {
                let names_quotient =
                    quotients.contains(&var) && value.terms().iter().any(|t| !matches!(t.0, Term::Var(_)));
                if !names_quotient {
                    shadow = shadow.substitute(var, &value);
                    continue;
                }
            }
            let mut terms = shadow.0.iter().flat_map(|constraint| constraint.0.terms());
            let is_doomed = |var| doomed.contains(&var);
            if let Some((term, _)) =
                terms.find(|(term, _)| matches!(term, Term::Floor(inner, _) if inner.any_var(&is_doomed)))
            {
                let name = shadow.fresh_local().max(quotients.last().map_or(Var::Local(0), |&last| next_local(last)));
                quotients.push(name);
                shadow = shadow.name_quotient(&term.clone(), name);
                continue;
            }
            let pairs = |&var: &Var| {
                let count = |sign| shadow.0.iter().filter(|c| c.0.coefficient(var).signum() == sign).count();
                count(1) * count(-1)
            };
            let Some(var) = doomed.into_iter().min_by_key(pairs) else { return (shadow, exact) };
            exact &= shadow.eliminate(var);
        }
    }

    /// Gives a quotient a name, which takes its place in every constraint.
    pub fn name_quotient(&self, quotient: &Term, name: Var) -> Self {
        let Term::Floor(inner, divisor) = quotient else { return self.clone() };
        let renamed = self.0.iter().map(|constraint| {
            let factor = constraint.0.terms().iter().find(|(term, _)| term == quotient).map_or(0, |term| term.1);
            Constraint::non_negative(&constraint.0 + (Affine::from(name) - quotient.clone()) * factor)
        });
        let multiple = Affine::from(name) * *divisor;
        renamed
            .chain([Constraint::at_most(&multiple, &**inner), Constraint::less(&**inner, multiple + *divisor)])
            .collect()
    }

    /// The same points, with each constraint that has a single quotient, added or subtracted once, multiplied out.
    pub fn without_lone_quotients(&self) -> Self {
        let multiplied = |constraint: &Constraint| {
            let quotients: Vec<_> =
                constraint.0.terms().iter().filter(|(term, _)| matches!(term, Term::Floor(..))).collect();
            let [(quotient @ Term::Floor(inner, divisor), sign @ (1 | -1))] = quotients[..] else {
                return constraint.clone();
            };
            let rest = &constraint.0 - Affine::from(quotient.clone()) * *sign;
            Constraint::non_negative(&**inner * *sign + rest * *divisor + if *sign < 0 { divisor - 1 } else { 0 })
        };
        self.0.iter().map(multiplied).collect()
    }

    fn eliminate(&mut self, var: Var) -> bool {
        let (bounds, rest): (Vec<_>, Vec<_>) = self.0.drain(..).partition(|c| c.0.coefficient(var) != 0);
        self.0 = rest;
        let mut exact = true;
        for lower in bounds.iter().filter(|c| c.0.coefficient(var) > 0) {
            for upper in bounds.iter().filter(|c| c.0.coefficient(var) < 0) {
                let (up, down) = (lower.0.coefficient(var), -upper.0.coefficient(var));
                let scaled = Affine::default().checked_plus(&lower.0, down);
                let Some(sum) = scaled.and_then(|scaled| scaled.checked_plus(&upper.0, up)) else {
                    exact = false;
                    continue;
                };
                // An interval this wide always holds an integer.
                let is_wide = sum.as_constant().is_some_and(|width| width >= (up - 1).saturating_mul(down - 1));
                exact &= up == 1 || down == 1 || is_wide;
                self.add(Constraint::non_negative(sum));
            }
        }
        if self.0.len() > MOST_CONSTRAINTS {
            self.0.sort_by_key(|constraint| constraint.0.terms().len());
            *self = self.0.drain(..MOST_CONSTRAINTS).collect();
            exact = false;
        }
        exact
    }

    pub fn text(&self, name: &impl Fn(Var) -> String) -> String {
        if self.0.is_empty() {
            return "true".into();
        }
        self.0.iter().map(|constraint| constraint.text(name)).collect::<Vec<_>>().join(" and ")
    }
}

fn next_local(var: Var) -> Var {
    if let Var::Local(at) = var { Var::Local(at + 1) } else { var }
}

macro_rules! print_as_text {
    ($($format:path, $ty:ty;)*) => {$(
        impl $format for $ty {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.text(&|var| var.to_string()))
            }
        }
    )*};
}
print_as_text! {
    fmt::Display, Constraint;
    fmt::Debug, Constraint;
    fmt::Display, Polyhedron;
    fmt::Debug, Polyhedron;
}

#[cfg(test)]
mod tests {
    use super::*;

    const X: Var = Var::Local(0);
    const Y: Var = Var::Local(1);

    #[test]
    fn a_constraint_with_the_least_constant_has_a_negation() {
        let constraint = Constraint::non_negative(Affine::from(X) + i64::MIN);
        assert_eq!(constraint.negated(), Constraint::at_most(X, i64::MAX));
        assert_eq!(constraint.negated().negated(), constraint);
    }

    #[test]
    fn projections_hold_every_point_and_exact_ones_no_more() {
        let (x, y) = (Affine::from(X), Affine::from(Y));
        let square: Polyhedron =
            [&x, &y].into_iter().flat_map(|v| [Constraint::at_most(-6, v), Constraint::at_most(v, 6)]).collect();
        let shapes = [
            square.with([Constraint::less(&x, &y)]),
            square.with(Constraint::equal(&x, &y * 2)),
            square.with(Constraint::equal(&x, y.floor(3) + 1)),
            square.with(Constraint::equal((&x + &y).modulo(4), 1)).with([Constraint::at_most(&y * 3, &x * 2)]),
            square.with([Constraint::at_most(&x * 2 + 1, &y * 5), Constraint::at_most(&y * 5, &x * 2 + 2)]),
        ];
        for shape in shapes {
            let (shadow, exact) = shape.projection(&|var| var == X);
            for at_x in -8..8 {
                let is_hit = (-8..8).any(|at_y| shape.contains(&|var| if var == X { at_x } else { at_y }));
                let is_kept = shadow.contains(&|_| at_x);
                assert!(if exact { is_hit == is_kept } else { is_kept || !is_hit }, "{shape} at {at_x}: {shadow}");
            }
        }
    }
}
