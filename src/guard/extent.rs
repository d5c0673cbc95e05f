//! The least and greatest value that expressions take over domains that may be empty.

use super::Refusal;
use super::facts::Facts;
use super::formula::{Condition, Number};
use crate::math::{Affine, Constraint, LoopId, Polyhedron, Var};
use crate::scop::PARAM_LIMIT;

/// What one projection costs for each pair of constraints, in the solver's operations.
const PROJECTION_COST: usize = 4;

/// A set of points, and a condition on the variables that are kept which holds whenever it has one.
#[derive(Clone)]
pub struct Domain {
    pub points: Polyhedron,
    pub when: Polyhedron,
}

/// Both ends are included. Both are 0 when no domain's condition holds.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Extent {
    pub low: Number,
    pub high: Number,
}

impl Extent {
    /// The bounds that a set states for one variable, if it has some on both sides.
    pub fn along(set: &Polyhedron, var: Var) -> Option<Self> {
        let [lows, highs] = [set.lower_bounds(var), set.upper_bounds(var)]
            .map(|bounds| bounds.into_iter().map(Number::from).collect::<Vec<_>>());
        (!lows.is_empty() && !highs.is_empty()).then(|| Self { low: Number::max(lows), high: Number::min(highs) })
    }

    /// How many values it has, and at least 1.
    pub fn length(&self) -> Number {
        Number::max([self.high.clone() - self.low.clone() + 1.into(), 1.into()])
    }
}

/// Where `when` holds, an expression is at least each of `bounds`.
struct Floor {
    when: Polyhedron,
    bounds: Vec<Affine>,
}

/// Measures in terms of the parameters, the first `locals` of `Var::Local` and the counters of `loops`.
pub struct Ruler<'a> {
    facts: &'a Facts<'a>,
    locals: usize,
    loops: &'a [LoopId],
}

impl<'a> Ruler<'a> {
    pub fn new(facts: &'a Facts<'a>) -> Self {
        Self::for_rows(facts, 0)
    }

    pub fn for_rows(facts: &'a Facts<'a>, locals: usize) -> Self {
        Self { facts, locals, loops: &[] }
    }

    pub fn inside(facts: &'a Facts<'a>, loops: &'a [LoopId]) -> Self {
        Self { facts, locals: 0, loops }
    }

    fn keeps(&self, var: Var) -> bool {
        match var {
            Var::Local(at) => at < self.locals,
            Var::Iter(id) => self.loops.contains(&id),
            _ => var.is_param(),
        }
    }

    fn charge(&self, set: &Polyhedron) -> Result<(), Refusal> {
        Ok(self.facts.solver.charge(PROJECTION_COST * set.constraints().len().pow(2))?)
    }

    /// The domain of these points, unless the facts show that there are none.
    ///
    /// Rows are read wherever a condition on locals holds, so such a condition must be exact.
    pub fn domain(&self, points: &Polyhedron) -> Result<Option<Domain>, Refusal> {
        self.charge(points)?;
        let keeps = |var| self.keeps(var);
        let shadow = match self.locals {
            0 => points.project(&keeps),
            _ => self.without_multiples(points).project_exactly(&keeps).ok_or(Refusal::UnknownRows)?,
        };
        if self.facts.rules_out(&shadow)? {
            return Ok(None);
        }
        Ok(Some(Domain { points: points.clone(), when: self.facts.gist(&shadow)? }))
    }

    /// Replaces each variable of which a multiple is pinned to kept ones, as in `row = 2*i`, by a quotient.
    fn without_multiples(&self, points: &Polyhedron) -> Polyhedron {
        let quotient = |zero: &Affine| {
            let [var] = zero.vars().into_iter().filter(|&var| !self.keeps(var)).collect::<Vec<_>>()[..] else {
                return None;
            };
            let slope = zero.slope(var)?;
            Some((var, ((Affine::from(var) * slope - zero) * slope.signum()).floor(slope.abs())))
        };
        let mut points = points.clone();
        loop {
            let Some((var, value)) = points.equalities().find_map(quotient) else { return points };
            points = points.substitute(var, &value);
        }
    }

    /// Whether any of the domains may have a point.
    pub fn is_inhabited<'d>(&self, domains: impl Iterator<Item = &'d Domain>) -> Result<Condition, Refusal> {
        self.union(domains.map(|domain| &domain.when))
    }

    fn union<'s>(&self, sets: impl Iterator<Item = &'s Polyhedron>) -> Result<Condition, Refusal> {
        let largest = unbeaten(sets, |set, other| Ok(self.facts.includes(set, other)?))?;
        Ok(Condition::any(largest.into_iter().map(Condition::inside)))
    }

    pub fn extent(&self, values: &[(&Domain, &Affine)]) -> Result<Extent, Refusal> {
        // Expressions that differ by a constant, as in a stencil, share one projection.
        let mut groups: Vec<(&Domain, Affine, i64, i64)> = Vec::new();
        for &(domain, value) in values {
            let (moving, shift) = (value - value.constant, value.constant);
            match groups.iter_mut().find(|group| group.1 == moving && group.0.points == domain.points) {
                Some((_, _, least, most)) => (*least, *most) = (shift.min(*least), shift.max(*most)),
                None => groups.push((domain, moving, shift, shift)),
            }
        }
        let (mut floors, mut negated_ceilings) = (Vec::new(), Vec::new());
        for (domain, moving, least, most) in groups {
            let (lower, upper) = if moving.any_var(&|var| !self.keeps(var)) {
                self.charge(&domain.points)?;
                domain.points.range(&moving, &|var| self.keeps(var))
            } else {
                (vec![moving.clone()], vec![moving])
            };
            floors.push(self.floor(domain, lower.iter().map(|bound| bound + least))?);
            negated_ceilings.push(self.floor(domain, upper.iter().map(|bound| -(bound + most)))?);
        }
        Ok(Extent { low: self.lowest(floors)?, high: -self.lowest(negated_ceilings)? })
    }

    fn floor(&self, domain: &Domain, bounds: impl Iterator<Item = Affine>) -> Result<Floor, Refusal> {
        let bounds = unbeaten(bounds, |bound, other| self.is_at_most(&domain.when, other, bound))?;
        if bounds.is_empty() { Err(Refusal::UnknownExtent) } else { Ok(Floor { when: domain.when.clone(), bounds }) }
    }

    fn is_at_most(&self, given: &Polyhedron, left: &Affine, right: &Affine) -> Result<bool, Refusal> {
        Ok(self.facts.implies(given, &Constraint::at_most(left, right))?)
    }

    /// Whether `floor` applies whenever `other` does, and is then no higher.
    fn undercuts(&self, floor: &Floor, other: &Floor) -> Result<bool, Refusal> {
        'bounds: for bound in &floor.bounds {
            for higher in &other.bounds {
                if self.is_at_most(&other.when, bound, higher)? {
                    continue 'bounds;
                }
            }
            return Ok(false);
        }
        Ok(self.facts.includes(&floor.when, &other.when)?)
    }

    fn lowest(&self, floors: Vec<Floor>) -> Result<Number, Refusal> {
        let floors = unbeaten(floors.into_iter(), |floor, other| self.undercuts(floor, other))?;
        let any = self.union(floors.iter().map(|floor| &floor.when))?;
        let parts = floors.iter().map(|floor| {
            let (value, applies) = (Number::max(floor.bounds.iter().map(Number::from)), Condition::inside(&floor.when));
            // Any stand-in is safe in a minimum, and this one is too high to be chosen.
            if applies == any { value } else { Number::choose(applies, value, PARAM_LIMIT.into()) }
        });
        let lowest = Number::min(parts);
        Ok(Number::choose(any, lowest, 0.into()))
    }

    /// Encloses a sum of products, each of whose first factors is over parameters.
    pub fn extent_of_sum(&self, domain: &Domain, products: &[(Affine, Affine)]) -> Result<Extent, Refusal> {
        let (mut low, mut high) = (Number::from(0), Number::from(0));
        for (factor, value) in collected(products) {
            let part = self.scaled(self.extent(&[(domain, &value)])?, &factor)?;
            (low, high) = (low + part.low, high + part.high);
        }
        Ok(Extent { low, high })
    }

    /// The extent of `factor` times a value within `extent`.
    pub fn scaled(&self, extent: Extent, factor: &Affine) -> Result<Extent, Refusal> {
        let [low, high] = [extent.low, extent.high].map(|end| Number::from(factor) * end);
        Ok(match self.facts.is_non_negative(factor)? {
            Some(true) => Extent { low, high },
            Some(false) => Extent { low: high, high: low },
            None => Extent { low: Number::min([low.clone(), high.clone()]), high: Number::max([low, high]) },
        })
    }
}

/// The same sum with one product for each factor. The last is the linear part, with the factor 1.
pub fn collected(products: &[(Affine, Affine)]) -> Vec<(Affine, Affine)> {
    let (mut linear, mut nonlinear) = (Affine::default(), Vec::<(Affine, Affine)>::new());
    for (factor, value) in products {
        let scaled = match (factor.as_constant(), value.as_constant()) {
            (Some(constant), _) => linear.checked_plus(value, constant),
            (_, Some(constant)) => linear.checked_plus(factor, constant),
            _ => None,
        };
        match (scaled, nonlinear.iter_mut().find(|(other, _)| other == factor)) {
            (Some(sum), _) => linear = sum,
            (None, Some((_, sum))) => *sum = &*sum + value,
            (None, None) => nonlinear.push((factor.clone(), value.clone())),
        }
    }
    nonlinear.push((1.into(), linear));
    nonlinear
}

/// The items that no other beats; of two that beat each other, the first.
fn unbeaten<T>(
    items: impl Iterator<Item = T>,
    beats: impl Fn(&T, &T) -> Result<bool, Refusal>,
) -> Result<Vec<T>, Refusal> {
    let mut kept: Vec<T> = Vec::new();
    'items: for item in items {
        for other in &kept {
            if beats(other, &item)? {
                continue 'items;
            }
        }
        for at in (0..kept.len()).rev() {
            if beats(&item, &kept[at])? {
                kept.remove(at);
            }
        }
        kept.push(item);
    }
    Ok(kept)
}
