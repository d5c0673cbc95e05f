//! Makes a failing case as small as it can be while it still fails in the same way.

use crate::case::Case;
use crate::nest::*;
use crate::run::Runner;

/// Candidates that are built together.
const BATCH: usize = 3;
const MOST_BATCHES: usize = 80;

/// Failures of one kind start alike, while their details name values that change.
fn kind(failure: &str) -> String {
    failure.chars().filter(|letter| !letter.is_ascii_digit()).take(60).collect()
}

pub fn shrink(runner: &Runner, mut case: Case, failure: &str) -> Case {
    // Edits before this one failed to help since the last full round.
    let (mut next, mut has_shrunk) = (0, false);
    for _ in 0..MOST_BATCHES {
        let candidates: Vec<_> = (next..next + BATCH).map_while(|number| edited(&case, number)).collect();
        if candidates.is_empty() {
            if !std::mem::take(&mut has_shrunk) {
                break;
            }
            next = 0;
            continue;
        }
        let outcomes = runner.run(&candidates);
        match outcomes.iter().position(|outcome| outcome.failure.as_deref().map(kind) == Some(kind(failure))) {
            Some(at) => (case, next, has_shrunk) = (candidates[at].clone(), next + at, true),
            None => next += BATCH,
        }
    }
    case
}

/// The case after the edit with this number, unless there are fewer.
fn edited(case: &Case, number: usize) -> Option<Case> {
    let (mut case, mut editor) = (case.clone(), Editor { skip: Some(number) });
    editor.case(&mut case);
    editor.skip.is_none().then_some(case)
}

/// Visits every possible edit in turn, and makes one.
struct Editor {
    skip: Option<usize>,
}

impl Editor {
    fn takes(&mut self, is_possible: bool) -> bool {
        let is_chosen = is_possible && self.skip == Some(0);
        if is_possible {
            self.skip = self.skip.and_then(|skip| skip.checked_sub(1));
        }
        is_chosen
    }

    fn reset<T: PartialEq>(&mut self, place: &mut T, plain: T) {
        if self.takes(*place != plain) {
            *place = plain;
        }
    }

    fn remove_one<T>(&mut self, items: &mut Vec<T>, least: usize) {
        if let Some(at) = (0..items.len()).find(|_| self.takes(items.len() > least)) {
            items.remove(at);
        }
    }

    fn case(&mut self, case: &mut Case) {
        self.block(&mut case.kernel.body);
        self.reset(&mut case.kernel.takes_struct, false);
        self.remove_one(&mut case.trials, 1);
        for size in case.trials.iter_mut().take(1).flat_map(|trial| &mut trial.sizes) {
            self.reset(size, *size / 2);
        }
    }

    fn block(&mut self, block: &mut Vec<Statement>) {
        self.remove_one(block, 0);
        for at in 0..block.len() {
            let inside = match &block[at] {
                Statement::For(inner) if !inner.body.iter().any(|each| matches!(each, Statement::Leave(..))) => {
                    vec![&inner.body]
                }
                Statement::If(_, then, otherwise) => vec![then, otherwise],
                _ => Vec::new(),
            };
            if let Some(inside) = inside.into_iter().find(|_| self.takes(true)).cloned() {
                block.splice(at..=at, inside);
                return;
            }
        }
        block.iter_mut().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &mut Statement) {
        match statement {
            Statement::For(inner) => {
                self.block(&mut inner.body);
                self.reset(&mut inner.step, 1);
                self.reset(&mut inner.counts_down, false);
                self.reset(&mut inner.is_inclusive, false);
                for bounds in [&mut inner.lower, &mut inner.upper] {
                    self.remove_one(bounds, 1);
                    bounds.iter_mut().for_each(|bound| self.index(bound));
                }
            }
            Statement::If(condition, then, otherwise) => {
                self.block(then);
                self.block(otherwise);
                self.condition(condition);
            }
            Statement::Assign(place, operator, _, value) => {
                self.expression(value);
                self.reset(operator, "=");
                self.place(place);
            }
            Statement::Swap(_) | Statement::Leave(..) => {}
        }
    }

    fn condition(&mut self, condition: &mut Condition) {
        if let Condition::Data(_, left, _, right) = condition {
            self.expression(left);
            self.expression(right);
        }
    }

    fn expression(&mut self, expression: &mut Expression) {
        let simpler = match expression {
            Expression::Constant(_) => Vec::new(),
            Expression::Index(_) | Expression::Read(_) => vec![Expression::Constant(2)],
            Expression::Apply(_, operands) => operands.clone(),
            Expression::Choose(_, then, otherwise) => vec![*then.clone(), *otherwise.clone()],
        };
        if let Some(simpler) = simpler.into_iter().find(|_| self.takes(true)) {
            *expression = simpler;
        }
        match expression {
            Expression::Constant(_) | Expression::Index(_) => {}
            Expression::Read(place) => self.place(place),
            Expression::Apply(_, operands) => operands.iter_mut().for_each(|operand| self.expression(operand)),
            Expression::Choose(condition, then, otherwise) => {
                self.condition(condition);
                self.expression(then);
                self.expression(otherwise);
            }
        }
    }

    fn place(&mut self, place: &mut Place) {
        let Place::Element { subscripts, .. } = place else { return };
        for subscript in subscripts {
            match subscript {
                Subscript::Index(index) => self.index(index),
                Subscript::Masked(..) if self.takes(true) => *subscript = Subscript::Index(Index::default()),
                Subscript::Masked(data, _) => self.expression(data),
            }
        }
    }

    fn index(&mut self, index: &mut Index) {
        self.remove_one(&mut index.terms, 1);
        self.reset(&mut index.constant, 0);
    }
}
