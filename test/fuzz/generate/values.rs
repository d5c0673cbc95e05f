//! Expressions and conditions.

use super::{Feature, Generator};
use crate::nest::*;
use crate::operation::Operation::{self, *};
use crate::scalar::Scalar;

const COMPARISONS: &[&str] = &["<", "<=", ">", ">=", "==", "!="];
const ARITHMETIC: &[Operation] = &[Add, Add, Subtract, Multiply, Multiply];
const ON_REALS: &[Operation] = &[Divide, Divide, Divide, Magnitude, Negate, Root, Root, Least, Greatest];
const ON_INTEGERS: &[Operation] =
    &[Xor, And, Or, ShiftRight, ShiftSigned, ShiftLeft, Third, Remainder, GuardedQuotient, Least, Greatest];

impl Generator<'_> {
    /// One of the choices, or a stand-in where the language lacks it or lets it overflow.
    pub(super) fn operation(&mut self, ty: Scalar, choices: &[Operation]) -> Operation {
        let operation = self.random.pick(choices);
        let overflows = !self.dialect.wraps && !ty.is_real() && ARITHMETIC.contains(&operation);
        if overflows || operation.text(self.kernel.language, ty).is_empty() { Xor } else { operation }
    }

    pub(super) fn expression(&mut self, ty: Scalar, depth: usize) -> Expression {
        if depth == 0 {
            return self.leaf(ty);
        }
        let (first, lesser) = (self.expression(ty, depth - 1), self.random.below(depth));
        if self.rarely(8) {
            return Expression::Choose(self.condition(), first.into(), self.expression(ty, lesser).into());
        }
        let choices = match self.rarely(25) || self.random.chance(5) {
            true if ty.is_real() => ON_REALS,
            true => ON_INTEGERS,
            false => ARITHMETIC,
        };
        match self.operation(ty, choices) {
            operation if operation.is_unary() => Expression::Apply(operation, vec![first]),
            operation => Expression::Apply(operation, vec![first, self.expression(ty, lesser)]),
        }
    }

    fn leaf(&mut self, ty: Scalar) -> Expression {
        let variable = self.random.below(self.kernel.variables.len());
        if self.rarely(12) && (ty.is_real() || !self.kernel.variables[variable].is_real()) {
            return Expression::Read(Place::Variable(variable));
        }
        if self.uses(Feature::Threads, 35) {
            return Expression::Thread;
        }
        if ty.is_real() && self.uses(Feature::Formulas, 40) {
            return self.formula();
        }
        if self.rarely(8) {
            return Expression::Index(Index::of(Atom::Name(self.counter()), self.random.between(0, 3)));
        }
        if self.random.chance(10) { Expression::Constant(self.random.pick(&[0, 0, 1, 2, 3, 7])) } else { self.read(ty) }
    }

    pub(super) fn read(&mut self, ty: Scalar) -> Expression {
        let mut arrays = self.arrays_where(|array| ty.is_real() || !array.element.is_real());
        if self.uses(Feature::MixedTypes, 90) {
            arrays.retain(|&array| array != self.visible[0]);
        }
        if arrays.is_empty() {
            return Expression::Constant(5);
        }
        let array = self.random.pick(&arrays).max(self.random.pick(&arrays));
        Expression::read(self.element(array))
    }

    /// A function of a counter, which becomes a constant wherever its loop is unrolled.
    fn formula(&mut self) -> Expression {
        let name = if self.random.chance(70) { self.counters[0].0 } else { self.counter() };
        let counter = Expression::Index(Index::of(Atom::Name(name), 0));
        let factor = Expression::Hundredths(self.random.pick(&[10, 37, 70, 113]));
        let scaled = Expression::Apply(Multiply, vec![counter, factor]);
        match self.random.pick(&[Add, Add, Add, Sine, Sine, Exponential, Root]) {
            Add if self.random.chance(50) => {
                Expression::Apply(Add, vec![Expression::Index(Index::of(self.size(), 0)), scaled])
            }
            Add => Expression::Apply(Add, vec![self.read(Scalar::F64), scaled]),
            function => Expression::Apply(function, vec![scaled]),
        }
    }

    pub(super) fn data_type(&mut self) -> Scalar {
        self.kernel.arrays[self.random.pick(&self.visible)].element.arithmetic()
    }

    pub(super) fn condition(&mut self) -> Condition {
        let operator = self.random.pick(COMPARISONS);
        if self.random.chance(40) {
            let ty = self.data_type();
            let [left, right] = [0; 2].map(|depth| Box::new(self.expression(ty, depth)));
            return Condition::Data(ty, left, self.random.pick(&COMPARISONS[..4]), right);
        }
        let mut left = Index::of(Atom::Name(self.counter()), 0);
        let right = match self.random.below(6) {
            0 => Index::constant(self.random.between(0, 5)),
            1 => Index::of(self.size(), -self.random.between(0, 2)),
            2 => {
                left = Index::of(Atom::Remainder(self.counter(), self.random.between(2, 4)), 0);
                Index::constant(self.random.between(0, 1))
            }
            3 => {
                left.terms.push((Atom::Name(self.counter()), 1));
                Index::of(self.size(), 0)
            }
            _ => Index::of(Atom::Name(self.counter()), self.random.between(0, 2)),
        };
        Condition::Indices(left, operator, right)
    }

    /// A condition that is the same throughout a nest, unless the nest overwrites its cell.
    pub(super) fn switch(&mut self) -> Condition {
        let array = self.add(self.list(Scalar::I32, Role::Data));
        let cell = Expression::read(Element::count(&self.kernel, array, None));
        Condition::Data(Scalar::U32, cell.into(), ">", Expression::Constant(2).into())
    }

    /// Holds for few values of the data, or for none.
    pub(super) fn rare_condition(&mut self) -> Condition {
        let ty = self.data_type();
        let (operator, limit) = match ty.is_real() {
            true => (">", Expression::Hundredths(self.random.pick(&[99, 199, 900]))),
            false => ("==", Expression::Constant(self.random.pick(&[7, 101]))),
        };
        Condition::Data(ty, self.read(ty).into(), operator, limit.into())
    }
}
