//! Conditions on sizes: what they mean to the guard, and how the search writes them.

use super::document::Version;
use super::fault::{Applied, illegal, past_limit};
use super::meaning::{Meaning, compared, sum};
use super::names::Names;
use super::text::expression::{Expr, Function, Operator};
use super::text::token::Name;
use crate::math::{Affine, Bound, Constraint, Polyhedron, Term, Var};
use crate::scop::{Assumption, Hazard, Scop, Stage};

/// Keeps every partial product far inside the range of a parameter.
pub const LARGEST_VOLUME: i64 = 1 << 21;
const MOST_CASES: usize = 256;

/// Gives minima and products parameters of their own in a model.
pub struct Sizes<'a> {
    pub scop: &'a mut Scop,
    pub names: &'a Names,
}

impl Meaning for Sizes<'_> {
    fn name(&mut self, name: &Name) -> Applied<Affine> {
        self.names.sizes.find(name).map(|size| Var::Param(size).into())
    }

    fn extremum(&mut self, bound: Bound) -> Applied<Affine> {
        Ok(self.scop.extremum(bound))
    }

    fn product(&mut self, left: &Affine, right: &Affine) -> Applied<Affine> {
        Ok(self.scop.product(left, right))
    }
}

impl Sizes<'_> {
    /// Makes the guard pass only the sizes for which the last of these versions is the first to hold.
    pub fn restrict(&mut self, versions: &[Version]) -> Applied<()> {
        // Its own condition comes first, since that is what turns a small call away.
        for (at, version) in versions.iter().enumerate().rev() {
            // Later versions take over from one that lacks its threads or its instructions.
            let may_be_skipped =
                versions[at + 1..].last().is_some_and(|own| version.settings().may_give_way_to(&own.settings()));
            let Some(condition) = version.condition.as_ref().filter(|_| !may_be_skipped) else { continue };
            let excluded = self.cases(condition, at + 1 < versions.len());
            let excluded = excluded.map_err(|fault| fault.blaming(version.at, &format_args!("when {condition}")))?;
            let never = |set| Stage::Assume(Assumption::Never { set, what: Hazard::TooLittleWork });
            self.scop.stages.extend(excluded.into_iter().filter(|set| !set.is_plainly_empty()).map(never));
        }
        Ok(())
    }

    /// One inequality.
    pub fn constraint(&mut self, condition: &Expr) -> Applied<Constraint> {
        match condition {
            Expr::Binary(operator, sides) => match compared(*operator) {
                Some(constraint) => self.difference(*operator, sides).map(constraint),
                None => condition.constraint(self),
            },
            _ => condition.constraint(self),
        }
    }

    /// Sets of sizes that together are those where a condition has this truth.
    fn cases(&mut self, condition: &Expr, truth: bool) -> Applied<Vec<Polyhedron>> {
        let only = |constraint| Polyhedron::from_iter([constraint]);
        match condition {
            Expr::Binary(operator @ (Operator::And | Operator::Or), sides) => {
                let (left, right) = (self.cases(&sides[0], truth)?, self.cases(&sides[1], truth)?);
                let needs_both = (*operator == Operator::And) == truth;
                if if needs_both { left.len() * right.len() } else { left.len() + right.len() } > MOST_CASES {
                    return past_limit(format!("the condition is past the limit of {MOST_CASES} cases"));
                }
                Ok(match needs_both {
                    true => left.iter().flat_map(|left| right.iter().map(|right| left.intersect(right))).collect(),
                    false => [left, right].concat(),
                })
            }
            Expr::Binary(operator @ (Operator::Equal | Operator::Unequal), sides) => {
                let equal = Constraint::equal(self.difference(*operator, sides)?, 0);
                Ok(match (*operator == Operator::Equal) == truth {
                    true => vec![equal.into_iter().collect()],
                    false => equal.iter().map(|half| only(half.negated())).collect(),
                })
            }
            _ => self.constraint(condition).map(|own| vec![only(if truth { own } else { own.negated() })]),
        }
    }

    fn difference(&mut self, operator: Operator, [left, right]: &[Expr; 2]) -> Applied<Affine> {
        let right = right.affine(self)?;
        let Expr::Call(Function::Volume, lengths) = left else { return sum(&left.affine(self)?, &right, -1) };
        let Some(mark) = right.as_constant().filter(|mark| (0..=LARGEST_VOLUME).contains(mark)) else {
            return illegal(format!("a volume must be compared with a number from 0 to {LARGEST_VOLUME}"));
        };
        // The comparison tells no values from here on apart, so neither need the partial products.
        let ceiling =
            Bound::from(Affine::from(mark + i64::from(!matches!(operator, Operator::AtLeast | Operator::Less))));
        let mut volume = Affine::from(1);
        for length in lengths {
            let length = Bound::max([Bound::min([length.bound(self)?, ceiling.clone()]), Affine::from(0).into()]);
            let (length, so_far) =
                (self.scop.extremum(length), self.scop.extremum(Bound::min([volume.into(), ceiling.clone()])));
            volume = self.scop.product(&so_far, &length);
        }
        Ok(volume - mark)
    }
}

impl Names {
    fn of_size(&self, var: Var) -> Option<Expr> {
        if let Var::Param(size) = var { self.sizes.name(size).cloned().map(Expr::Name) } else { None }
    }

    pub fn write_bound(&self, bound: &Bound) -> Option<Expr> {
        let call = |function, parts: &[Bound]| {
            Some(Expr::Call(function, parts.iter().map(|part| self.write_bound(part)).collect::<Option<_>>()?))
        };
        match bound {
            Bound::Affine(affine) => Expr::of_affine(affine, &|var| self.of_size(var)),
            Bound::Min(parts) => call(Function::Min, parts),
            Bound::Max(parts) => call(Function::Max, parts),
        }
    }

    /// With no minus sign before a name.
    pub fn write_constraint(&self, constraint: &Constraint) -> Option<Expr> {
        let whole = constraint.expression();
        let gains = whole.terms().iter().filter(|(_, factor)| *factor > 0);
        let gains = gains
            .fold(Affine::default(), |sum, (term, factor): &(Term, i64)| sum + Affine::from(term.clone()) * *factor);
        let (left, operator, right) = match gains.as_constant() {
            Some(_) => (-(whole - whole.constant), Operator::AtMost, whole.constant.into()),
            None => (gains.clone(), Operator::AtLeast, gains - whole),
        };
        Some(self.write_bound(&left.into())?.join(operator, self.write_bound(&right.into())?))
    }

    /// A condition that holds only outside a set of sizes.
    pub fn write_outside(&self, set: &Polyhedron) -> Expr {
        let ways = set.constraints().iter().filter_map(|constraint| self.write_constraint(&constraint.negated()));
        Expr::chain(Operator::Or, ways).unwrap_or_else(never)
    }

    /// That lengths multiply to `least` or more; nothing if they always do.
    pub fn write_volume(&self, lengths: &[Bound], least: i64) -> Option<Expr> {
        let (mut least, mut factors) = (least.min(LARGEST_VOLUME), Vec::new());
        for length in lengths {
            match length {
                Bound::Affine(Affine { constant, .. }) if length.parts()[0].as_constant().is_some() => {
                    least = (least - 1) / (*constant).max(1) + 1;
                }
                _ => factors.push(length),
            }
        }
        match factors[..] {
            [] => (least > 1).then(never),
            [Bound::Affine(only)] => self.write_constraint(&Constraint::at_most(least, only)),
            _ => {
                let mut factors: Vec<_> = factors.into_iter().filter_map(|factor| self.write_bound(factor)).collect();
                let volume = if factors.len() > 1 { Expr::Call(Function::Volume, factors) } else { factors.pop()? };
                Some(volume.join(Operator::AtLeast, least.into()))
            }
        }
    }
}

fn never() -> Expr {
    Expr::from(0).join(Operator::Greater, 0.into())
}
