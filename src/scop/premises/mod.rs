//! The parameters of a model in the making, what is assumed of them, and questions that take both into account.

mod assuming;
mod borders;

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::algebra::{Base, Point, Polynomial};
use super::names::Names;
use super::{Hazard, PARAM_LIMIT, Param, Reason, Rejection, Source, Stage};
use crate::isl::Solver;
use crate::llvm::{Handles, Value};
use crate::math::{Affine, Bound, Constraint, ParamId, Polyhedron, Var};
use crate::plain::Scalar;

/// No domain is cut into more convex pieces than this.
pub const MOST_PIECES: usize = 32;

pub struct Premises<'a> {
    pub solver: &'a Solver,
    pub names: Names,
    pub params: Vec<Param>,
    pub stages: Vec<Stage>,
    /// What the path to the region and the stages so far imply.
    pub context: Polyhedron,
    /// The 64-bit parameters whose limit has been relied on.
    pub limited: FxHashSet<ParamId>,
    /// The parameters that are assumed to equal `usual_step`, or else 1, with that value.
    pub pinned_steps: Vec<(Var, i64)>,
    pub usual_step: Option<i64>,
    pub other_strides: BTreeSet<i64>,
    handles: &'a Handles,
    by_source: FxHashMap<Source, ParamId>,
    counter_ranges: FxHashMap<Var, (i128, i128)>,
    /// For each parameter, found once, since parameters may be derived from each other in long chains.
    param_ranges: Vec<(i128, i128)>,
    degrees: Vec<usize>,
}

impl std::ops::Index<ParamId> for Premises<'_> {
    type Output = Param;
    fn index(&self, id: ParamId) -> &Param {
        &self.params[id.0]
    }
}

impl<'a> Premises<'a> {
    pub fn new(solver: &'a Solver, handles: &'a Handles, usual_step: Option<i64>) -> Self {
        let (names, params, stages, context, limited, pinned_steps, by_source, counter_ranges) = Default::default();
        Self {
            solver,
            names,
            params,
            stages,
            context,
            limited,
            pinned_steps,
            usual_step,
            other_strides: BTreeSet::new(),
            handles,
            by_source,
            counter_ranges,
            param_ranges: Vec::new(),
            degrees: Vec::new(),
        }
    }

    /// The parameter that has a value of the IR as its value.
    pub fn original(&mut self, source: Source, value: Value) -> ParamId {
        self.by_source.get(&source).copied().unwrap_or_else(|| {
            let name = self.names.of_value(value);
            self.add(Param { name, ty: value.ty().scalar(), source })
        })
    }

    /// What an `inttoptr` makes of an integer parameter. All such casts of it share one result.
    pub fn as_pointer(&mut self, integer: ParamId, cast: Value) -> ParamId {
        let is_same = |param: &Param| {
            matches!(&param.source, Source::Computed { instruction, operands }
                if self.handles.value(*instruction).opcode() == cast.opcode() && operands[..] == [integer])
        };
        let source = Source::Computed { instruction: self.handles.value_ref(cast), operands: vec![integer] };
        self.params.iter().position(is_same).map_or_else(|| self.original(source, cast), ParamId)
    }

    /// The parameter that the guard computes from others.
    pub fn derive(&mut self, source: Source) -> ParamId {
        if let Some(&known) = self.by_source.get(&source) {
            return known;
        }
        let is_pointer = matches!(source, Source::Offset { .. } | Source::Errno);
        let ty = if is_pointer { Scalar::Pointer } else { Scalar::INDEX };
        let name = self.names.of_derived(&source, &self.params);
        let id = self.add(Param { name, ty, source: source.clone() });
        match source {
            Source::Extremum(bound @ Bound::Min(_)) => {
                self.context.extend(bound.parts().into_iter().map(|part| Constraint::at_most(Var::Param(id), part)));
            }
            Source::Extremum(bound) => {
                self.context.extend(bound.parts().into_iter().map(|part| Constraint::at_most(part, Var::Param(id))));
            }
            _ => {}
        }
        id
    }

    fn add(&mut self, param: Param) -> ParamId {
        self.by_source.insert(param.source.clone(), ParamId(self.params.len()));
        self.param_ranges.push(self.range_of_source(&param.source));
        self.degrees.push(match &param.source {
            Source::Product(left, right) => self.degree(left).saturating_add(self.degree(right)),
            _ => 1,
        });
        self.params.push(param);
        ParamId(self.params.len() - 1)
    }

    /// The value of the IR that a pointer parameter is, or is an offset from.
    pub fn object(&self, pointer: ParamId) -> Option<Value> {
        match self[pointer].source {
            Source::Outside(value) => Some(self.handles.value(value)),
            Source::Computed { instruction, .. } | Source::Loaded { instruction, .. } => {
                Some(self.handles.value(instruction))
            }
            Source::Offset { base, .. } => self.object(base),
            _ => None,
        }
    }

    pub fn outside_base(&self, point: &Point) -> Option<Value> {
        let Base::Param(base) = point.base else { return None };
        if let Source::Outside(value) = self[base].source { Some(self.handles.value(value)) } else { None }
    }

    /// The polynomial with a parameter for each product of parameters, unless a parameter multiplies a counter.
    pub fn affine(&mut self, value: &Polynomial) -> Option<Affine> {
        let value = &self.with_pinned_steps(value);
        if !value.filtered(|monomial, _| monomial.factors().len() > 1).is_invariant() {
            return None;
        }
        value.terms().try_fold(Affine::default(), |sum, (monomial, coefficient)| {
            let factors = monomial.factors().iter().cloned().map(Affine::from);
            let product = factors.reduce(|left, right| Var::Param(self.derive(Source::Product(left, right))).into());
            sum.checked_plus(&product.unwrap_or(1.into()), coefficient.try_into().ok()?)
        })
    }

    pub fn with_pinned_steps(&self, value: &Polynomial) -> Polynomial {
        self.pinned_steps.iter().fold(value.clone(), |value, &(step, usual)| {
            value.substitute(step, &Polynomial::constant(usual.into())).unwrap_or(value)
        })
    }

    /// The value with one spelling for what is assumed equal: a stride that is known, or is a multiple of an element.
    pub fn canonical(&self, value: &Polynomial) -> Polynomial {
        let equal = |var: Var| {
            let known = self.context.solve(var).filter(|known| known.as_constant().is_some());
            known.or_else(|| {
                self.params.iter().enumerate().find_map(|(at, param)| match &param.source {
                    Source::Quotient(whole, divisor) if whole.as_var() == Some(var) => {
                        Some(Affine::from(Var::Param(ParamId(at))) * divisor.as_constant()?)
                    }
                    _ => None,
                })
            })
        };
        value.vars().into_iter().filter(|var| var.is_param()).fold(value.clone(), |value, var| {
            equal(var).and_then(|equal| value.substitute(var, &Polynomial::of(equal))).unwrap_or(value)
        })
    }

    /// The quotient, on the assumption that there is no remainder.
    pub fn exact_quotient(&mut self, value: &Polynomial, divisor: &Polynomial) -> Option<Polynomial> {
        let (whole, rest) = value.divide(divisor, |_| true);
        if rest.is_zero() {
            return Some(whole);
        }
        if !rest.is_invariant() || !divisor.is_invariant() || rest.degree() + divisor.degree() == 0 {
            return None;
        }
        let source =
            Source::Quotient(self.affine(&rest.scaled(rest.sign()))?, self.affine(&divisor.scaled(divisor.sign()))?);
        let quotient = Polynomial::of(Var::Param(self.derive(source)));
        Some(&whole + &quotient.scaled(rest.sign() * divisor.sign()))
    }

    /// The quotient, on the assumption that every product of parameters in `value` is a multiple of the divisor.
    pub fn divide_each_term(&mut self, value: &Polynomial, divisor: i128) -> Option<Polynomial> {
        let (varying, fixed) = value.by_varying_term();
        let parts = varying.into_iter().map(|(term, factor)| (Polynomial::of(term), factor));
        let mut sum = Polynomial::default();
        for (term, factor) in parts.chain([(Polynomial::constant(1), fixed)]) {
            for (monomial, coefficient) in factor.terms() {
                let (inside, outside) = if coefficient % divisor == 0 { (coefficient, 1) } else { (1, coefficient) };
                let product = Polynomial::single(monomial.clone(), inside);
                sum = &sum + &(&self.exact_quotient(&product, &Polynomial::constant(divisor))? * &term).scaled(outside);
            }
        }
        Some(sum)
    }

    /// The quotient rounded down, by a positive constant or by a parameter that is assumed to be positive.
    pub fn floor_quotient(&mut self, value: &Polynomial, divisor: &Polynomial) -> Option<Polynomial> {
        let (whole, rest) = value.divide(divisor, |_| true);
        let Some(divisor) = divisor.as_constant() else {
            let is_step = rest.is_invariant() && divisor.is_invariant() && divisor.sign() > 0;
            if let Some(rest @ -1..=0) = rest.as_constant().filter(|_| is_step) {
                self.require(&Polyhedron::default(), &divisor.plus(-1), Hazard::OtherPath).ok()?;
                return Some(whole.plus(rest));
            }
            let source = Source::Floor(self.affine(&rest).filter(|_| is_step)?, self.affine(divisor)?);
            return Some(&whole + &Polynomial::of(Var::Param(self.derive(source))));
        };
        let rest = if rest.degree() > 1 { self.affine(&rest)? } else { rest.as_affine()? };
        Some(&whole + &Polynomial::of(rest.floor(divisor.try_into().ok().filter(|&divisor| divisor > 0)?)))
    }

    pub fn range(&self, var: Var) -> (i128, i128) {
        match var {
            Var::Param(param) => self.param_ranges[param.0],
            _ => self.counter_ranges.get(&var).copied().unwrap_or((i128::MIN >> 32, i128::MAX >> 32)),
        }
    }

    /// The degree of an expression once its products of parameters are written out.
    pub fn degree(&self, value: &Affine) -> usize {
        let degree = |var| if let Var::Param(param) = var { self.degrees[param.0] } else { 1 };
        value.vars().into_iter().map(degree).max().unwrap_or(0)
    }

    fn range_of_source(&self, source: &Source) -> (i128, i128) {
        let limit = i128::from(PARAM_LIMIT);
        match *source {
            Source::Extended { of, signed } => {
                let count = 1 << self[of].ty.bits();
                if signed { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
            }
            Source::Extremum(ref bound) => {
                let parts = bound.parts().into_iter().map(|part| self.interval(&Polynomial::of(part)));
                parts.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((-limit, limit))
            }
            _ => (-limit, limit),
        }
    }

    pub fn interval(&self, value: &Polynomial) -> (i128, i128) {
        value.interval(&|var| self.range(var))
    }

    /// Records that a counter stays between these bounds.
    pub fn bound_counter(&mut self, counter: Var, bounds: &[&Polynomial]) {
        bounds.iter().for_each(|bound| self.rely_on_limits(bound));
        let hull = bounds.iter().map(|bound| self.interval(bound)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.counter_ranges.extend(hull.map(|hull| (counter, hull)));
    }

    fn rely_on_limits(&mut self, value: &Polynomial) {
        for var in value.vars() {
            if let Var::Param(param) = var
                && !matches!(self[param].source, Source::Extended { .. })
            {
                self.limited.insert(param);
            }
        }
    }

    /// The part of the context that bears on these variables.
    fn context_of(&self, vars: Vec<Var>) -> Result<Polyhedron, Rejection> {
        let (mut known, mut rest) = (Polyhedron::default(), self.context.constraints().iter().collect::<Vec<_>>());
        let mut vars = FxHashSet::from_iter(vars);
        loop {
            self.solver.charge(rest.len())?;
            let bearing: Vec<_> =
                rest.extract_if(.., |fact| fact.expression().any_var(&|var| vars.contains(&var))).collect();
            if bearing.is_empty() {
                return Ok(known);
            }
            vars.extend(bearing.iter().flat_map(|fact| fact.expression().vars()));
            known.extend(bearing.into_iter().cloned());
        }
    }

    pub fn is_empty(&self, set: &Polyhedron) -> Result<bool, Rejection> {
        Ok(set.is_plainly_empty() || self.solver.is_empty(&set.intersect(&self.context_of(set.vars())?))?)
    }

    pub fn implies(&self, set: &Polyhedron, constraint: &Constraint) -> Result<bool, Rejection> {
        Ok(set.plainly_implies(constraint) || self.is_empty(&set.with([constraint.negated()]))?)
    }

    /// A constraint of `outer` that some point of `set` breaks.
    pub fn first_unmet<'c>(
        &self,
        set: &Polyhedron,
        outer: &'c Polyhedron,
    ) -> Result<Option<&'c Constraint>, Rejection> {
        for constraint in outer.constraints() {
            if !self.implies(set, constraint)? {
                return Ok(Some(constraint));
            }
        }
        Ok(None)
    }

    pub fn simplified(&self, set: &Polyhedron) -> Result<Polyhedron, Rejection> {
        Ok(self.solver.gist(set, &self.context_of(set.vars())?)?)
    }

    /// Whether the pieces together hold every point of `set`.
    pub fn covers(&self, pieces: &[Polyhedron], set: &Polyhedron) -> Result<bool, Rejection> {
        let mut left = vec![set.intersect(&self.context_of(set.vars())?)];
        for piece in pieces {
            let rests = left.iter().map(|part| self.solver.subtract(part, piece)).collect::<Result<Vec<_>, _>>()?;
            left = rests.concat();
        }
        for part in &left {
            if !self.is_empty(part)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The same points in as few pieces as joining two at a time gives.
    pub fn coalesce(&self, pieces: Vec<Polyhedron>) -> Result<Vec<Polyhedron>, Rejection> {
        if pieces.len() > MOST_PIECES {
            return Err(Reason::TooLarge.into());
        }
        let mut joined: Vec<Polyhedron> = Vec::new();
        for mut piece in pieces {
            let mut at = 0;
            while at < joined.len() {
                let pair = [joined[at].clone(), piece.clone()];
                let mut hull = Polyhedron::default();
                for (own, other) in [(&pair[0], &pair[1]), (&pair[1], &pair[0])] {
                    for constraint in own.constraints() {
                        hull.extend(self.implies(other, constraint)?.then(|| constraint.clone()));
                    }
                }
                if self.covers(&pair, &hull)? {
                    joined.remove(at);
                    (piece, at) = (hull, 0);
                } else {
                    at += 1;
                }
            }
            joined.push(piece);
        }
        Ok(joined)
    }
}
