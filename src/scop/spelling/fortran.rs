//! Subscripts as Fortran has them: the fastest first, each from its dimension's lower bound.

use super::Declared;
use crate::llvm::LowerBound;
use crate::math::{Affine, Var};
use crate::scop::counters::Counting;
use crate::scop::{Access, Array, Scop};

type Dimension = (LowerBound, Option<i64>);

impl Scop {
    /// `own` are the model's subscripts. Dots stand for the dimensions that the nest does not move along.
    pub(super) fn in_fortran(
        &self,
        access: &Access,
        declared: &Declared,
        own: &[Affine],
        text: &dyn Fn(&Affine) -> String,
    ) -> Vec<String> {
        let (array, name) = (&self[access.array], &declared.name);
        let dimensions = declared.dimensions.as_deref().unwrap_or_default();
        let reshaped = position(array, declared, own).and_then(|position| in_fixed_shape(&position, dimensions));
        let mut own = reshaped.clone().unwrap_or_else(|| own.iter().rev().cloned().collect());
        let missing = dimensions.len().saturating_sub(own.len());
        for (at, (subscript, dim)) in own.iter_mut().zip(array.dims.iter().rev()).enumerate() {
            // The model takes the step of a loop into the stride.
            let is_stepped = |var: Var| var.counter().is_some_and(|it| self.counting_of(it) == Counting::Ordinal);
            let is_in_bytes = dim.stride.any_var(&|var| self.is_called(var, &format!("stride({name},{})", at + 1)));
            let step = dim.stride.content() / if is_in_bytes { 1 } else { array.element_bytes.max(1) };
            if missing == 0 && reshaped.is_none() && step > 1 && subscript.any_var(&is_stepped) {
                *subscript = &*subscript * step;
            }
        }
        let starts_inside = array.dims.last().is_some_and(|dim| {
            let is_first = dim.stride.any_var(&|var| self.is_called(var, &format!("stride({name},1)")));
            !is_first && dim.stride.as_constant().is_none_or(|bytes| bytes.abs() != array.element_bytes)
        });
        let spelled = |(subscript, at): (&Affine, usize)| {
            let bound = format!("lbound({name},{})", at + 1);
            self.past_lower_bound(subscript, dimensions.get(at).map(|it| it.0), &bound, text)
        };
        let mut all: Vec<_> = own.iter().zip(if starts_inside { missing } else { 0 }..).map(spelled).collect();
        if missing > 0 {
            all.insert(if starts_inside { 0 } else { all.len() }, "...".into());
        }
        all
    }

    fn is_called(&self, var: Var, name: &str) -> bool {
        matches!(var, Var::Param(param) if self[param].name == name)
    }

    /// A subscript from zero plus the lower bound, which is called `bound`.
    fn past_lower_bound(
        &self,
        subscript: &Affine,
        least: Option<LowerBound>,
        bound: &str,
        text: &dyn Fn(&Affine) -> String,
    ) -> String {
        let bounds = subscript.vars().into_iter().filter(|&var| self.is_called(var, bound));
        let taken: i64 = bounds.map(|var| subscript.coefficient(var)).sum();
        let bare = subscript.map(&|var| self.is_called(var, bound).then(Affine::default));
        let subtracted: Vec<_> =
            subscript.vars().into_iter().filter(|&var| var.is_param() && subscript.coefficient(var) == -1).collect();
        match (least, &subtracted[..]) {
            _ if taken == -1 => text(&bare),
            (Some(LowerBound::Constant(least)), _) => text(&(subscript + least)),
            (Some(LowerBound::Computed), &[least]) => text(&(subscript + least)),
            (Some(LowerBound::Computed), _) => format!("{} + {bound}", text(subscript)),
            // An array statement goes by position.
            _ => text(&(if taken == 0 { bare } else { subscript.clone() } + 1)),
        }
    }
}

/// The number of elements before an element, if all strides are constant.
fn position(array: &Array, declared: &Declared, own: &[Affine]) -> Option<Affine> {
    let element = declared.scalar_bytes.unwrap_or(array.element_bytes);
    own.iter().rev().zip(array.dims.iter().rev()).enumerate().try_fold(
        Affine::default(),
        |sum, (at, (subscript, dim))| {
            let bytes = dim.stride.as_constant()?;
            // The last subscript counts the source's elements already, where the model's hold several.
            let is_scaled = at == 0 && declared.scalar_bytes.is_some() && bytes == array.element_bytes;
            (bytes.checked_rem(element)? == 0).then_some(())?;
            sum.checked_plus(subscript, if is_scaled { 1 } else { bytes / element })
        },
    )
}

/// The subscripts from zero of a position, where the model may have joined dimensions, or have left some out.
fn in_fixed_shape(position: &Affine, dimensions: &[Dimension]) -> Option<Vec<Affine>> {
    let (mut rest, mut subscripts) = (position.clone(), Vec::new());
    for &(least, extent) in dimensions.split_last()?.1 {
        let (mut own, mut outer, extent) = (Affine::default(), Affine::default(), extent?);
        for (term, factor) in rest.terms() {
            match factor % extent {
                0 => outer = outer + Affine::from(term.clone()) * (factor / extent),
                _ => own = own + Affine::from(term.clone()) * *factor,
            }
        }
        // A constant subscript lies inside its dimension, and one with a counter has a small offset.
        let lowest = match least {
            LowerBound::Constant(least) if !own.terms().is_empty() => least.checked_add(extent / 2)?.checked_neg()?,
            _ => 0,
        };
        let constant = rest.constant.checked_sub(lowest)?.rem_euclid(extent) + lowest;
        rest = outer + (rest.constant - constant) / extent;
        subscripts.push(own + constant);
    }
    subscripts.push(rest);
    Some(subscripts)
}
