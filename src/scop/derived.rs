//! Adds parameters that later stages compute from the model's own.

use super::names::Names;
use super::{Param, Scop, Source};
use crate::math::{Affine, Bound, ParamId, Var};
use crate::plain::Scalar;

impl Scop {
    /// The 64-bit parameter with this source, added if it is new.
    pub fn integer_param(&mut self, source: Source) -> ParamId {
        let known = self.params.iter().position(|param| param.source == source);
        ParamId(known.unwrap_or_else(|| {
            let name = Names::default().of_derived(&source, &self.params);
            self.params.push(Param { name, ty: Scalar::INDEX, source });
            self.params.len() - 1
        }))
    }

    /// A bound over parameters as one expression.
    pub fn extremum(&mut self, bound: Bound) -> Affine {
        match bound {
            Bound::Affine(affine) => affine,
            _ => Var::Param(self.integer_param(Source::Extremum(bound))).into(),
        }
    }

    /// The product of two expressions over parameters.
    pub fn product(&mut self, left: &Affine, right: &Affine) -> Affine {
        match (left.as_constant(), right.as_constant()) {
            (Some(factor), _) => right * factor,
            (_, Some(factor)) => left * factor,
            _ => Var::Param(self.integer_param(Source::Product(left.clone(), right.clone()))).into(),
        }
    }
}
