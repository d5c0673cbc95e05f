//! Makes a failing case as small as it can be while it still fails in the same way.

use crate::build::Builder;
use crate::case::Case;
use crate::nest::*;
use crate::oracle::{Failure, Oracle};
use crate::run::run;

/// Candidates that are built together. A build that fails cannot say for which, so those go one by one.
const BATCH: usize = 8;
const MOST_BATCHES: usize = 40;

pub fn shrink(builder: &Builder, mut case: Case, failure: &Failure) -> Case {
    let is_of_build = matches!(failure.oracle, Oracle::Builds | Oracle::Symbols);
    // Edits before this one failed to help since the last full round.
    let (mut next, mut has_shrunk) = (0, false);
    for _ in 0..MOST_BATCHES {
        let edits = (next..).map_while(|number| Some((number, edited(&case, number)?.walked_again())));
        let valid = edits.filter(|(_, case)| !case.runs.is_empty());
        let (numbers, mut candidates): (Vec<_>, Vec<_>) = valid.take(if is_of_build { 1 } else { BATCH }).unzip();
        let Some(last) = numbers.last() else {
            if !std::mem::take(&mut has_shrunk) {
                break;
            }
            next = 0;
            continue;
        };
        let outcomes = run(builder, &candidates);
        match outcomes
            .iter()
            .position(|outcome| outcome.failure.as_ref().is_some_and(|(found, _)| found.is_like(failure)))
        {
            Some(at) => (case, next, has_shrunk) = (candidates.swap_remove(at), numbers[at], true),
            None => next = last + 1,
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
        case.kernel.helpers.iter_mut().for_each(|helper| self.block(&mut helper.body));
        self.reset(&mut case.kernel.takes_struct, false);
        self.reset(&mut case.kernel.has_views, false);
        for (trial, _) in &mut case.runs {
            self.reset(&mut trial.is_hostile, false);
            self.reset(&mut trial.cut, None);
            trial.sizes.iter_mut().for_each(|size| self.reset(size, *size / 2));
        }
    }

    fn block(&mut self, block: &mut Vec<Statement>) {
        self.remove_one(block, 0);
        for at in 0..block.len() {
            let inside = match &block[at] {
                Statement::For(inner)
                    if !inner.body.iter().any(|each| matches!(each, Statement::Leave(..) | Statement::Let(..))) =>
                {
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
                self.reset(&mut inner.wish, None);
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
            Statement::Assign(place, operation, _, value) => {
                self.expression(value);
                self.reset(operation, None);
                self.place(place);
            }
            Statement::Leave(condition, _) => self.condition(condition),
            _ => {}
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
            Expression::Hundredths(_) | Expression::Index(_) | Expression::Read(_) | Expression::Thread => {
                vec![Expression::Constant(2)]
            }
            Expression::Apply(_, operands) => operands.clone(),
            Expression::Choose(_, then, otherwise) => vec![*then.clone(), *otherwise.clone()],
        };
        if let Some(simpler) = simpler.into_iter().find(|_| self.takes(true)) {
            *expression = simpler;
        }
        match expression {
            Expression::Constant(_) | Expression::Hundredths(_) | Expression::Index(_) | Expression::Thread => {}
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
        let Place::Element(Element { subscripts, .. }) = place else { return };
        for subscript in subscripts {
            match subscript {
                Subscript::Index(index) => self.index(index),
                Subscript::Masked(..) if self.takes(true) => *subscript = Subscript::Index(Index::default()),
                Subscript::Masked(data, _) => self.expression(data),
                Subscript::Chosen(_, [first, _]) if self.takes(true) => *subscript = Subscript::Index(first.clone()),
                Subscript::Chosen(..) | Subscript::Kept(_) => {}
            }
        }
    }

    fn index(&mut self, index: &mut Index) {
        self.remove_one(&mut index.terms, 1);
        self.reset(&mut index.constant, 0);
    }
}
