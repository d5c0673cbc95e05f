//! The borders of a grid: those that a loop over a part of it tests for, and those at which an index wraps around.

use super::{MOST_PIECES, Premises};
use crate::math::{Affine, Constraint, Polyhedron, Term, Var};
use crate::scop::algebra::{Point, Polynomial};
use crate::scop::{Hazard, Reason, Rejection};

/// A shorter period is that of a pattern within a row, and an index goes at most so far around a border.
const SHORTEST_PERIOD: i64 = 32;
const WIDEST_BORDER: i64 = 16;

impl Premises<'_> {
    /// Cuts a domain where an address wraps around a constant period that its loop covers about once, as in
    /// `a[(i + 1) % 512]`. The pieces have no remainder.
    pub fn unwrapped(&self, domain: Polyhedron, point: Point) -> Result<Vec<(Polyhedron, Point)>, Rejection> {
        let turns = |term: &Term| {
            let Term::Floor(index, period @ SHORTEST_PERIOD..) = term else { return None };
            let (lows, highs) = domain.range(index, &|_| false);
            let low = lows.iter().filter_map(Affine::as_constant).max()?;
            let high = highs.iter().filter_map(Affine::as_constant).min()?;
            let is_once = !index.is_invariant() && high.checked_sub(low)? < period.checked_add(WIDEST_BORDER)?;
            is_once.then(|| (term.clone(), index.clone(), *period, low.div_euclid(*period)..=high.div_euclid(*period)))
        };
        let found = point.offset.terms().flat_map(|(monomial, _)| monomial.factors()).find_map(turns);
        let Some((quotient, index, period, turns)) = found else { return Ok(vec![(domain, point)]) };
        let mut pieces = Vec::new();
        for turn in turns {
            let start = turn * period;
            let piece = domain.with([Constraint::at_most(start, &*index), Constraint::less(&*index, start + period)]);
            let factor =
                |term: &Term| Polynomial::of(if *term == quotient { turn.into() } else { Affine::from(term.clone()) });
            let offset = point.offset.terms().fold(Polynomial::default(), |sum, (monomial, by)| {
                &sum + &monomial
                    .factors()
                    .iter()
                    .fold(Polynomial::constant(by), |product, term| &product * &factor(term))
            });
            if !self.is_empty(&piece)? {
                pieces.extend(self.unwrapped(piece, point.with_offset(offset))?);
            }
        }
        if pieces.len() > MOST_PIECES { Err(Reason::TooLarge.into()) } else { Ok(pieces) }
    }

    /// Where `zero` compares a counter with 0 or with `n - 1`, assumes that its loop does not go beyond that. Each such
    /// test would otherwise add a piece for the outside of the grid.
    pub(super) fn assume_within_border(&mut self, zero: &Affine, domain: &Polyhedron) -> Result<(), Rejection> {
        let Some(&counter @ Var::Iter(_)) = zero.vars().last() else { return Ok(()) };
        let Some(slope @ (1 | -1)) = zero.slope(counter) else { return Ok(()) };
        let border = Affine::from(counter) - zero * slope;
        let is_given = |end: &Affine| end.is_invariant() && matches!(end.terms(), [(Term::Var(_), 1..)]);
        let Some(first) = domain.lower_bounds(counter).into_iter().find(is_given) else { return Ok(()) };
        let beyond = match border.terms() {
            [] if border.constant == 0 => Some(Constraint::less(first, 0)),
            [(Term::Var(size), 1)] if size.is_param() && border.constant == -1 && !first.mentions(*size) => {
                let is_other = |last: &Affine| last.is_invariant() && !last.terms().is_empty() && !last.mentions(*size);
                domain.upper_bounds(counter).into_iter().find(is_other).map(|last| Constraint::less(&border, last))
            }
            _ => None,
        };
        match beyond {
            Some(beyond) if !self.implies(&Polyhedron::default(), &beyond)? => {
                self.never(&Polyhedron::from_iter([beyond]), Hazard::OtherPath)
            }
            _ => Ok(()),
        }
    }
}
