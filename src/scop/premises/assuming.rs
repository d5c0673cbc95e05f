//! Turns provisos and conditions into stages of the guard, and cuts domains where values have pieces.

use super::{MOST_PIECES, Premises};
use crate::math::{Affine, Constraint, Polyhedron, Term, Var};
use crate::scop::algebra::{Condition, Piecewise, Polynomial, Proviso, Test};
use crate::scop::{Assumption, Hazard, PARAM_LIMIT, Reason, Rejection, Stage};

/// Borders of up to two elements at each end meet in a loop of this length.
const LONGEST_DEGENERATE_LOOP: i64 = 4;
/// A range as wide as this is never what proves a bound, and only slows the solver.
const WIDEST_USEFUL_RANGE: i128 = 1 << 33;

impl Premises<'_> {
    pub fn stage(&mut self, stage: Stage) {
        if !self.stages.contains(&stage) {
            self.stages.push(stage);
        }
    }

    /// Stages `PARAM_LIMIT` for these among the parameters whose limit has been relied on.
    pub fn stage_limits(&mut self, is_wanted: impl Fn(Var) -> bool) {
        let mut limited: Vec<_> = self.limited.iter().map(|&param| Var::Param(param)).collect();
        limited.sort();
        for var in limited.into_iter().filter(|&var| is_wanted(var)) {
            for beyond in [Constraint::at_most(PARAM_LIMIT, var), Constraint::at_most(var, -PARAM_LIMIT)] {
                self.stage(Stage::Assume(Assumption::Never {
                    set: Polyhedron::from_iter([beyond]),
                    what: Hazard::Wrap,
                }));
            }
        }
    }

    /// Assumes that a set is empty. What can never be true of a nest that runs rejects it.
    pub fn never(&mut self, set: &Polyhedron, what: Hazard) -> Result<(), Rejection> {
        let mut by_type = Polyhedron::default();
        for var in set.vars().into_iter().filter(|var| var.is_param()) {
            let (low, high) = self.range(var);
            if high - low < WIDEST_USEFUL_RANGE {
                by_type.extend([Constraint::at_most(low as i64, var), Constraint::at_most(var, high as i64)]);
            }
        }
        if self.is_empty(&set.intersect(&by_type))? {
            return Ok(());
        }
        let shadow = set.project_exactly(&|var| var.is_param());
        let set = match shadow {
            Some(shadow) => self.solver.gist(&shadow, &self.context_of(shadow.vars())?.intersect(&by_type))?,
            None => set.clone(),
        };
        match set.constraints() {
            [] => return Err(Reason::Inevitable(what).into()),
            [only] if only.expression().is_invariant() => self.context.add(only.negated()),
            _ => {}
        }
        self.stage(Stage::Assume(Assumption::Never { set, what }));
        Ok(())
    }

    /// Assumes that a parameter has a value, unless it is known not to.
    pub fn pin(&mut self, step: Var, usual: i64) -> Result<(), Rejection> {
        let is_pinned = self.pinned_steps.iter().any(|pinned| pinned.0 == step);
        if !is_pinned && !self.is_empty(&Constraint::equal(step, usual).into_iter().collect())? {
            for other in [Constraint::less(step, usual), Constraint::less(usual, step)] {
                self.never(&Polyhedron::from_iter([other]), Hazard::OtherPath)?;
            }
            self.pinned_steps.push((step, usual));
        }
        Ok(())
    }

    /// Assumes a piece away if it exists only where a loop is so short that its two borders meet.
    pub fn drops_if_degenerate(&mut self, piece: &Polyhedron, cut: &Constraint) -> Result<bool, Rejection> {
        let counters = cut.expression().vars().into_iter().filter(|var| !var.is_param());
        let sizes: Vec<_> =
            counters.flat_map(|counter| piece.upper_bounds(counter)).flat_map(|bound| bound.vars()).collect();
        for cap in piece.project(&|var| var.is_param()).constraints() {
            let is_tiny = sizes.iter().any(|&size| {
                cap.upper_bound(size)
                    .and_then(|most| most.as_constant())
                    .is_some_and(|most| (1..=LONGEST_DEGENERATE_LOOP).contains(&most))
            });
            if is_tiny && !self.implies(&Polyhedron::default(), cap)? {
                self.never(&Polyhedron::from_iter([cap.clone()]), Hazard::OtherPath)?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Assumes that `value` is not negative anywhere in `domain`.
    pub fn require(&mut self, domain: &Polyhedron, value: &Polynomial, what: Hazard) -> Result<(), Rejection> {
        if self.interval(value).0 >= 0 {
            self.rely_on_limits(value);
            return Ok(());
        }
        if let Some(value) = self.affine(value) {
            return self.never(&domain.with([Constraint::less(value, 0)]), what);
        }
        let products = self.products(value).ok_or(Reason::TooLarge)?;
        // The copies of an unrolled loop ask for the same but for a constant, and only the least of those counts.
        for stage in &mut self.stages {
            if let Stage::Assume(Assumption::NonNegative { domain: other, products: known, what: its }) = stage
                && (&*other, *its) == (domain, what)
                && let ([varying @ .., (fixed, _)], [known @ .., (least, _)]) = (&products[..], &mut known[..])
                && (varying, fixed.terms()) == (&*known, least.terms())
            {
                least.constant = least.constant.min(fixed.constant);
                return Ok(());
            }
        }
        self.stage(Stage::Assume(Assumption::NonNegative { domain: domain.clone(), products, what }));
        Ok(())
    }

    /// A value as a sum of products, each of whose first factors is over parameters.
    pub fn products(&mut self, value: &Polynomial) -> Option<Vec<(Affine, Affine)>> {
        let (varying, fixed) = value.by_varying_term();
        let parts = varying.into_iter().map(|(term, factor): (Term, _)| (factor, Affine::from(term)));
        parts.chain([(fixed, 1.into())]).map(|(factor, term)| Some((self.affine(&factor)?, term))).collect()
    }

    fn honour(&mut self, domain: &Polyhedron, proviso: &Proviso) -> Result<(), Rejection> {
        self.require(domain, &proviso.value.plus(-proviso.least), proviso.what)?;
        proviso.greatest.map_or(Ok(()), |most| self.require(domain, &(-&proviso.value).plus(most), proviso.what))
    }

    /// The pieces of a value that occur in `domain`, each with its part of it. Their provisos are assumed.
    pub fn resolve<T: Clone>(
        &mut self,
        value: &Piecewise<T>,
        domain: &Polyhedron,
    ) -> Result<Vec<(Polyhedron, T)>, Rejection> {
        match value {
            Piecewise::Just(piece) => Ok(vec![(domain.clone(), piece.clone())]),
            Piecewise::Provided(proviso, inner) => {
                self.honour(domain, proviso)?;
                self.resolve(inner, domain)
            }
            Piecewise::If(condition, then, otherwise) => {
                let mut pieces = Vec::new();
                for (part, truth) in self.split(condition, domain)? {
                    pieces.extend(self.resolve(if truth { then } else { otherwise }, &part)?);
                }
                if pieces.len() > MOST_PIECES { Err(Reason::TooLarge.into()) } else { Ok(pieces) }
            }
        }
    }

    pub fn commit<T: Clone>(&mut self, value: &Piecewise<T>, domain: &Polyhedron) -> Result<(), Rejection> {
        self.resolve(value, domain).map(drop)
    }

    /// Assumes the provisos of an exit test, whose own outcome is not asked for.
    pub fn commit_provisos(&mut self, condition: &Condition, domain: &Polyhedron) -> Result<(), Rejection> {
        condition.provisos().into_iter().try_for_each(|proviso| self.honour(domain, proviso))
    }

    /// Cuts a domain into parts on each of which the condition has one value.
    pub fn split(&mut self, condition: &Condition, domain: &Polyhedron) -> Result<Vec<(Polyhedron, bool)>, Rejection> {
        let mut parts = Vec::new();
        for (domain, test) in self.resolve(condition, domain)? {
            let Some(value) = test.polynomial() else {
                parts.push((domain, test == Test::Known(true)));
                continue;
            };
            let value = match self.affine(value) {
                Some(value) => value,
                None => self.in_rows(value, matches!(test, Test::NonNegative(_)))?,
            };
            if !matches!(test, Test::NonNegative(_)) {
                self.assume_within_border(&value, &domain)?;
            }
            let (below, if_zero) = (vec![Constraint::less(&value, 0)], !matches!(test, Test::NonZero(_)));
            let cases = match test {
                Test::NonNegative(_) => vec![(vec![Constraint::at_most(0, value)], true), (below, false)],
                _ => {
                    let (zero, above) = (Constraint::equal(&value, 0).to_vec(), vec![Constraint::less(0, value)]);
                    vec![(below, !if_zero), (zero, if_zero), (above, !if_zero)]
                }
            };
            let start = parts.len();
            for (constraints, truth) in cases {
                let part = domain.with(constraints);
                parts.extend((!self.is_empty(&part)?).then_some((part, truth)));
            }
            if let [(only, _)] = &mut parts[start..] {
                *only = domain;
            }
        }
        Ok(parts)
    }

    /// A comparison of whole rows, such as `i*n < m*n`, without their length, which is assumed to be positive.
    fn in_rows(&mut self, value: &Polynomial, is_inequality: bool) -> Result<Affine, Rejection> {
        let length =
            value.by_varying_term().0.pop().map(|(_, factor)| factor.scaled(factor.sign())).unwrap_or_default();
        let strictness = -i128::from(is_inequality && value.constant_term() == -1);
        let rows = value.plus(-strictness).exactly_over(&length).and_then(|rows| rows.plus(strictness).as_affine());
        let rows = rows.ok_or(Reason::NotAffine)?;
        self.require(&Polyhedron::default(), &length.plus(-1), Hazard::OtherPath)?;
        Ok(rows)
    }

    pub fn parts_where(&mut self, condition: &Condition, domain: &[Polyhedron]) -> Result<Vec<Polyhedron>, Rejection> {
        let mut pieces = Vec::new();
        for piece in domain {
            pieces.extend(self.split(condition, piece)?.into_iter().filter(|(_, holds)| *holds).map(|(part, _)| part));
        }
        self.coalesce(pieces)
    }

    /// Assumes that a condition holds throughout `domain`.
    pub fn assume(&mut self, condition: &Condition, domain: &Polyhedron, what: Hazard) -> Result<(), Rejection> {
        if let Some((first, second)) = condition.as_conjunction() {
            self.assume(&first, domain, what)?;
            return self.assume(second, domain, what);
        }
        match condition {
            Piecewise::Provided(proviso, inner) => {
                self.honour(domain, proviso)?;
                self.assume(inner, domain, what)
            }
            Piecewise::Just(Test::NonNegative(value)) => self.require(domain, value, what),
            Piecewise::If(choice, then, otherwise) => match self.split(choice, domain) {
                Ok(parts) => parts
                    .into_iter()
                    .try_for_each(|(part, truth)| self.assume(if truth { then } else { otherwise }, &part, what)),
                // Both sides everywhere ask for more than is needed, which is safe.
                Err(Rejection { reason: Reason::NotAffine, .. }) => {
                    [then, otherwise].into_iter().try_for_each(|side| self.assume(side, domain, what))
                }
                Err(other) => Err(other),
            },
            // An index that must not meet a length stays on the side that it starts from.
            Piecewise::Just(Test::NonZero(value)) if self.affine(value).is_none() => {
                let growth = value.by_varying_term().0.last().map_or(1, |(_, factor)| factor.sign());
                self.require(domain, &value.scaled(-growth).plus(-1), what)
            }
            Piecewise::Just(_) => {
                let mut failures = self.split(condition, domain)?.into_iter().filter(|(_, truth)| !truth);
                failures.try_for_each(|(part, _)| self.never(&part, what))
            }
        }
    }
}
