//! Finds and compares spans of addresses.

use super::Emitter;
use super::arithmetic::Ranged;
use super::survey::Survey;
use crate::guard::extent::Extent;
use crate::guard::{Origin, Spans, SpansId};
use crate::llvm::{Builder, IntPredicate, Value};
use crate::math::{Affine, Var};
use crate::scaffold::control::{Count, When};

/// The addresses from `start` up to `end`, which do not wrap. An empty span is from 0 to 0.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: Value,
    pub end: Value,
}

#[derive(Clone, Copy)]
pub enum Located {
    One(Span),
    Rows(Survey),
}

pub fn is_no_later(builder: &Builder, first: Value, second: Value) -> Value {
    builder.compare(IntPredicate::LLVMIntULE, first, second)
}

impl Span {
    pub fn is_before(self, builder: &Builder, other: Self) -> Value {
        is_no_later(builder, self.end, other.start)
    }

    pub fn is_apart(self, builder: &Builder, other: Self) -> Value {
        builder.or(self.is_before(builder, other), other.is_before(builder, self))
    }
}

impl Emitter<'_, '_> {
    pub fn bind(&mut self, var: Var, Ranged { value, range }: Ranged) {
        self.frame.bind(var, value);
        self.ranges.insert(var, range);
    }

    /// Takes a variable through an extent, in a loop unless that has just one value.
    pub fn begin_count(&mut self, var: Var, Extent { low, high }: &Extent) -> Option<Count> {
        let first = self.number(low);
        if low == high {
            self.bind(var, first);
            return None;
        }
        let end = self.number(&(high.clone() + 1.into()));
        let count = Count::begin(&self.frame.builder, first.value, end.value);
        self.bind(var, Ranged { value: count.index, range: first.range.hull(end.range) });
        Some(count)
    }

    /// Emits `body` for each row that is touched, with a `Var::Local` bound for each of its subscripts.
    pub fn for_each_row(&mut self, spans: &Spans, end: fn(Count, &Builder), body: &mut dyn FnMut(&Self)) {
        let is_used = When::begin(&self.frame.builder, self.condition(&spans.is_used));
        let loops: Vec<_> =
            spans.rows.iter().enumerate().map(|(at, extent)| self.begin_count(Var::Local(at), extent)).collect();
        let is_touched = When::begin(&self.frame.builder, self.condition(&spans.when));
        body(self);
        let builder = &self.frame.builder;
        is_touched.end(builder);
        loops.into_iter().flatten().rev().for_each(|row| end(row, builder));
        is_used.end(builder);
    }

    /// The address of the current row.
    pub fn row(&self, spans: &Spans) -> Value {
        let pointer = match spans.origin {
            Origin::Pointer(pointer) => self.frame.param(pointer),
            Origin::Array { array, buffer, .. } => {
                let rows = (0..spans.rows.len()).map(|at| Affine::from(Var::Local(at)));
                self.frame.element(array, &buffer.map(Affine::from).into_iter().chain(rows).collect::<Vec<_>>(), 0)
            }
        };
        self.bits(if spans.rows.is_empty() { pointer } else { self.frozen(pointer) })
    }

    /// The span of the current row.
    pub fn span(&self, spans: &Spans, is_touched: Option<Value>) -> Span {
        let (builder, base) = (&self.frame.builder, self.row(spans));
        let [start, end] = [&spans.bytes.start, &spans.bytes.end].map(|offset| {
            let address = builder.add(base, self.number(offset).value);
            is_touched.map_or(address, |is_touched| builder.select(is_touched, address, builder.index(0)))
        });
        self.require(is_no_later(builder, start, end));
        Span { start, end }
    }

    pub fn locate(&mut self, spans: &Spans) -> Located {
        if !spans.rows.is_empty() {
            return Located::Rows(self.survey(spans));
        }
        Located::One(self.span(spans, (spans.is_used.truth() != Some(true)).then(|| self.condition(&spans.is_used))))
    }

    pub fn compare(&mut self, first: SpansId, second: SpansId) {
        match [first, second].map(|id| (&self.guard.spans[id.0], self.located[&id])) {
            [(_, Located::One(one)), (_, Located::One(other))] => {
                self.require(one.is_apart(&self.frame.builder, other))
            }
            [(_, Located::One(single)), (spans, Located::Rows(survey))]
            | [(spans, Located::Rows(survey)), (_, Located::One(single))] => {
                let builder = &self.frame.builder;
                let is_among_rows = When::begin(builder, builder.not(single.is_apart(builder, survey.hull)));
                self.for_each_row(spans, Count::end, &mut |emitter| {
                    emitter.require(single.is_apart(&emitter.frame.builder, emitter.span(spans, None)));
                });
                is_among_rows.end(&self.frame.builder);
            }
            [(mine, Located::Rows(my_survey)), (theirs, Located::Rows(their_survey))] => {
                assert_ne!(first, second, "a pair of one table with itself stands for its distinct rows");
                let is_open = self.compare_tables([(mine, my_survey), (theirs, their_survey)]);
                self.open.insert([first, second], is_open);
            }
        }
    }
}
