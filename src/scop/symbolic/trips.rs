//! The last value of a loop's counter, from its exit test.

use super::{Reader, can_combine, is_manageable};
use crate::llvm::Loop;
use crate::math::{Constraint, Var};
use crate::scop::Hazard;
use crate::scop::algebra::{Algebraic, Condition, Piecewise, Polynomial, Proviso, Symbolic, Test, gcd};

/// The first value of a counter at which a condition fails; `None` if it never does.
type Failure = Piecewise<Option<Polynomial>>;

impl Reader<'_> {
    /// The condition on which the loop goes on.
    pub fn stay_condition(&mut self, of: Loop) -> Option<Condition> {
        let (exiting, _) = self.layout.exit_of(of);
        let taken = self.bounding_condition(exiting.condition()?)?;
        Some(if of.contains(exiting.successors()[0]) { taken } else { taken.negated() })
    }

    /// The counter's value when the loop is left. The provisos of the exit test that involve the counter are not
    /// part of it: they are to be assumed of every iteration.
    pub fn last(&mut self, of: Loop) -> Option<Symbolic> {
        if self.collapsed(of).is_some() {
            return None;
        }
        if let Some(known) = self.known.lasts.get(&of) {
            return Some(known.clone());
        }
        let (first, var) = (self.counter(of).first.bare(), self.layout.counter(of));
        let stay = self.stay_condition(of)?.keeping_provisos(&|proviso| !proviso.value.mentions(var));
        let failure = first.and_then(&mut |first| {
            let is_steady = |test: &Test| !test.vars().contains(&var) && !test.is_invariant();
            stay.by_cases(&is_steady, &mut |stay, _| self.first_failure(stay, var, &first.offset))
        })?;
        let last = failure.and_then(&mut |at| at.clone().map(Symbolic::integer)).filter(is_manageable)?;
        self.known.lasts.insert(of, last.clone());
        Some(last)
    }

    fn first_failure(&mut self, stay: &Condition, var: Var, first: &Polynomial) -> Option<Failure> {
        if let Some((one, other)) = stay.as_conjunction() {
            let other = other.settled(&one.bare().conjuncts());
            let failures = (self.first_failure(&one, var, first)?, self.first_failure(&other, var, first)?);
            if !can_combine(&failures.0, &failures.1) {
                return None;
            }
            return failures.0.combine(&failures.1, |a, b| {
                let (Some(a), Some(b)) = (a, b) else { return Some(Failure::Just(a.clone().or(b.clone()))) };
                let sooner = Symbolic::integer(a.clone()).extremum(&Symbolic::integer(b.clone()), false)?;
                Some(sooner.map(|at| Some(at.offset.clone())))
            });
        }
        match stay {
            Piecewise::Just(test) => self.test_failure(test, var, first),
            Piecewise::Provided(proviso, inner) => {
                Some(self.first_failure(inner, var, first)?.provided((**proviso).clone()))
            }
            Piecewise::If(choice, then, otherwise) if !choice.vars().contains(&var) => {
                let sides = (self.first_failure(then, var, first)?, self.first_failure(otherwise, var, first)?);
                Some(Failure::choose((**choice).clone(), sides.0, sides.1))
            }
            // Either of two tests keeps the loop going. It ends with the main one if the other fails there too.
            Piecewise::If(..) => {
                let leave = stay.negated();
                let (gate, main) = leave.as_conjunction()?;
                let Some(Test::NonNegative(gate)) = gate.single() else { return None };
                self.first_failure(&main.negated(), var, first)?.and_then(&mut |at| {
                    let proviso = Proviso::non_negative(gate.substitute(var, at.as_ref()?)?, Hazard::Wrap);
                    Some(Failure::Just(at.clone()).provided(proviso))
                })
            }
        }
    }

    /// How many whole steps fit into a length less a column, as in `data[column..].iter().step_by(width)`. That is
    /// assumed to be the same for each column.
    pub(super) fn rows_left(&mut self, rest: &Polynomial, step: &Polynomial) -> Option<Symbolic> {
        let common = rest.terms().chain(step.terms()).filter(|(by, _)| !by.factors().is_empty());
        let common = common.fold(0, |common, (_, factor)| gcd(common, factor));
        let (columns, length) = rest.by_varying_term();
        let is_column = |by: &Polynomial| by.as_constant() == Some(-common);
        if !matches!(&columns[..], [(_, by)] if is_column(by)) || length.degree() == 0 || step.degree() == 0 {
            return None;
        }
        let rows = self.premises.floor_quotient(&length, step)?;
        let beyond = rest - &(&rows * step);
        let within = [beyond.clone(), (step - &beyond).plus(-1)].map(|it| Proviso::non_negative(it, Hazard::OtherPath));
        Some(within.into_iter().fold(Symbolic::integer(rows), Symbolic::provided))
    }

    fn test_failure(&mut self, test: &Test, var: Var, first: &Polynomial) -> Option<Failure> {
        let at = |value: &Polynomial| Failure::Just(Some(value.clone()));
        let not_before_first = |end: &Polynomial| Proviso::non_negative(end - first, Hazard::OtherPath);
        let value = match test {
            Test::Known(truth) => return Some(Failure::Just((!truth).then(|| first.clone()))),
            Test::NonNegative(value) | Test::Zero(value) | Test::NonZero(value) => value,
        };
        let (slope, rest) = value.along(var)?;
        match test {
            Test::NonZero(_) if !slope.is_zero() => {
                let end = self.premises.exact_quotient(&-&rest, &slope)?;
                // A stride that has cancelled out may be zero, and then the first test ends the loop.
                let stands_still = Constraint::equal(self.premises.affine(&slope)?, 0).into_iter().collect();
                self.premises.never(&stands_still, Hazard::OtherPath).ok()?;
                Some(at(&end).provided(not_before_first(&end)))
            }
            // A test for equality lets at most the first iteration through.
            Test::Zero(_) if slope.as_constant().is_some_and(|slope| slope != 0) => {
                let holds = Piecewise::Just(test.substitute(var, first)?);
                Some(Failure::choose(holds, at(&first.plus(1)), at(first)))
            }
            Test::NonNegative(_) if slope.as_constant().is_some_and(|slope| slope >= 0) => {
                let proviso = Proviso::non_negative(value.substitute(var, first)?, Hazard::OtherPath);
                Some(Failure::Just(None).provided(proviso))
            }
            Test::NonNegative(_) => {
                let steps = self.premises.floor_quotient(&rest, &-&slope).map(Symbolic::integer);
                steps.or_else(|| self.rows_left(&rest, &-&slope))?.and_then(&mut |steps| {
                    let end = steps.offset.plus(1);
                    let count = &end - first;
                    Some(match count.is_invariant() && count.degree() > 0 {
                        true => at(&end).provided(not_before_first(&end)),
                        false => Failure::choose(Condition::at_most(first, &end), at(&end), at(first)),
                    })
                })
            }
            _ => None,
        }
    }
}
