//! Counters and other inductions as operands of a statement.

use super::Obstacle;
use super::expression::Expression;
use super::timeline::Iteration;
use crate::llvm::Value;
use crate::math::{Affine, Term, Var};
use crate::plain::Scalar;
use crate::scop::algebra::{Base, Polynomial, Symbolic};
use crate::scop::{Binary, Cast, Comparison, NodeId, Op, Reason, Source};

/// Larger constants stay out of affine expressions, whose arithmetic must not overflow.
const GREATEST_FOLDED_CONSTANT: i64 = 1 << 16;
/// The same for the coefficients of an induction, which grow once a loop's last value takes its counter's place.
const GREATEST_INDEX_FACTOR: i128 = 1 << 40;

impl Expression<'_, '_, '_> {
    pub(super) fn induction(&mut self, phi: Value, form: &Symbolic, at: &Iteration) -> Result<NodeId, Obstacle> {
        let point = self.piece(form, at)?;
        let (ty, wide) = (phi.ty().scalar(), Scalar::INDEX);
        let base = match &point.base {
            Base::Integer => return Ok(self.polynomial(&point.offset, ty)),
            Base::Param(base) => self.operation(Op::Param(*base), &[], ty),
            Base::Rotation { buffers, turn } => {
                let turn = turn.as_affine().ok_or(Reason::NotAffine.at(phi))?.modulo(buffers.len() as i64);
                let turn = self.polynomial(&Polynomial::of(turn), wide);
                let first = self.operation(Op::Param(buffers[0]), &[], ty);
                (0..).zip(buffers).skip(1).fold(first, |other, (number, &buffer)| {
                    let sides = [turn, self.integer(64, number)];
                    let is_its_turn = self.operation(Op::Compare(Comparison::Eq), &sides, Scalar::BOOL);
                    let own = self.operation(Op::Param(buffer), &[], ty);
                    self.operation(Op::Select, &[is_its_turn, own, other], ty)
                })
            }
            Base::Row(_) | Base::Probe(_) => return Err(Reason::UnknownBase.at(phi).into()),
        };
        if point.offset.is_zero() {
            return Ok(base);
        }
        let bytes = self.polynomial(&point.offset, wide);
        Ok(self.operation(Op::Offset, &[base, bytes], ty))
    }

    /// A position modulo a positive length.
    pub(super) fn remainder(
        &mut self,
        [position, length]: [Polynomial; 2],
        ty: Scalar,
        at: &Iteration,
    ) -> Result<NodeId, Obstacle> {
        let (position, wide) = (self.piece(&Symbolic::integer(position), at)?.offset, Scalar::INDEX);
        let sides = [self.polynomial(&position, wide), self.polynomial(&length, wide)];
        let (rest, zero) = (self.operation(Op::Binary(Binary::SRem), &sides, wide), self.integer(64, 0));
        let is_negative = self.operation(Op::Compare(Comparison::Slt), &[rest, zero], Scalar::BOOL);
        let turn = self.select(is_negative, sides[1], zero);
        let natural = self.operation(Op::Binary(Binary::Add), &[rest, turn], wide);
        Ok(if ty == wide { natural } else { self.operation(Op::Cast(Cast::Trunc), &[natural], ty) })
    }

    /// A 64-bit parameter may be any number, such as a seed, so it joins an affine index only if it is a bound too.
    fn polynomial(&mut self, value: &Polynomial, ty: Scalar) -> NodeId {
        let premises = &self.scalars.reader.premises;
        let wide_param = |term: &Term| match *term {
            Term::Var(var @ Var::Param(param)) if !self.domain.vars().contains(&var) => {
                (!matches!(premises[param].source, Source::Extended { .. })).then_some(param)
            }
            _ => None,
        };
        let is_simple = |factors: &[Term]| factors.len() <= 1 && factors.iter().all(|term| wide_param(term).is_none());
        let simple = value.filtered(|monomial, by| is_simple(monomial.factors()) && by.abs() <= GREATEST_INDEX_FACTOR);
        let rest = value - &simple;
        let leaf = |term: &Term| wide_param(term).map_or_else(|| Op::Index(term.clone().into()), Op::Param);
        let products: Vec<(Vec<_>, _)> =
            rest.terms().map(|(monomial, by)| (monomial.factors().iter().map(leaf).collect(), by)).collect();
        let wide = Scalar::INDEX;
        let mut sum = self.operation(
            Op::Index(simple.as_affine().expect("single factors with small coefficients are affine")),
            &[],
            if rest.is_zero() { ty } else { wide },
        );
        for (factors, coefficient) in products {
            // Only the low 64 bits count.
            let mut product = self.integer(64, coefficient as i64);
            for factor in factors {
                let factor = self.operation(factor, &[], wide);
                product = self.operation(Op::Binary(Binary::Mul), &[factor, product], wide);
            }
            sum = self.operation(Op::Binary(Binary::Add), &[sum, product], wide);
        }
        if self.body[sum].ty == ty { sum } else { self.operation(Op::Cast(Cast::Trunc), &[sum], ty) }
    }

    /// An operation on indices that gives an index.
    pub(super) fn fold_index(&self, op: &Op, operands: &[NodeId]) -> Option<Affine> {
        let is_small = |value: &Affine| {
            value
                .terms()
                .iter()
                .map(|term| term.1)
                .chain([value.constant])
                .all(|by| by.unsigned_abs() <= GREATEST_FOLDED_CONSTANT as u64)
        };
        let index = |at: usize| match &self.body[operands[at]].op {
            Op::Index(index) => Some(index.clone()).filter(is_small),
            Op::Constant(constant) => constant.as_int().map(Affine::from).filter(is_small),
            _ => None,
        };
        match op {
            Op::Cast(Cast::Trunc) => index(0),
            Op::Binary(Binary::Add) => Some(index(0)? + index(1)?),
            Op::Binary(Binary::Sub) => Some(index(0)? - index(1)?),
            _ => None,
        }
    }
}
