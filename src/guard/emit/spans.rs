//! Finds and compares spans of addresses.
//!
//! The rows of a table are listed in the pool in order of address. Every comparison is then one pass, however the
//! rows were allocated, and only a table whose rows do not ascend pays for sorting.

use super::Emitter;
use super::arithmetic::Ranged;
use crate::guard::extent::Extent;
use crate::guard::formula::Number;
use crate::guard::{Origin, Spans};
use crate::llvm::{Builder, IntPredicate, Opcode, Value};
use crate::math::{Affine, Var};
use crate::scaffold::control::{Count, Repeat, Slot, When};
use crate::scaffold::runtime::{allocate, release};

const SPAN_BYTES: i64 = 16;

/// The addresses from `start` up to `end`, which do not wrap. An empty span is from 0 to 0.
#[derive(Clone, Copy)]
pub struct Span {
    start: Value,
    end: Value,
}

#[derive(Clone, Copy)]
pub enum Located {
    One(Span),
    /// Sorted by their starts.
    Many {
        list: List,
        count: Value,
    },
}

#[derive(Clone, Copy)]
pub struct List(Value);

fn is_no_later(builder: &Builder, first: Value, second: Value) -> Value {
    builder.compare(IntPredicate::LLVMIntULE, first, second)
}

impl Span {
    fn is_before(self, builder: &Builder, other: Self) -> Value {
        is_no_later(builder, self.end, other.start)
    }

    pub fn is_apart(self, builder: &Builder, other: Self) -> Value {
        builder.or(self.is_before(builder, other), other.is_before(builder, self))
    }
}

impl List {
    fn places(self, builder: &Builder, at: Value) -> [Value; 2] {
        let place = builder.offset(self.0, builder.mul(at, builder.index(SPAN_BYTES)));
        [place, builder.offset(place, builder.index(SPAN_BYTES / 2))]
    }

    fn get(self, builder: &Builder, at: Value) -> Span {
        let [start, end] = self.places(builder, at).map(|place| builder.load(builder.context().int(64), place, 8));
        Span { start, end }
    }

    fn set(self, builder: &Builder, at: Value, span: Span) {
        let [start, end] = self.places(builder, at);
        builder.store(span.start, start, 8);
        builder.store(span.end, end, 8);
    }

    /// Shell's sort, which is short and needs no memory. Each gap is odd, and about a third of the one before.
    fn sort(self, builder: &Builder, count: Value) {
        let (one, gaps) = (builder.index(1), Slot::new(builder, count));
        let passes = Repeat::begin(builder);
        passes.leave_unless(builder, builder.less(one, gaps.get(builder)));
        let gap = builder.or(builder.binary(Opcode::LLVMUDiv, gaps.get(builder), builder.index(3)), one);
        gaps.set(builder, gap);

        let next = Count::begin(builder, gap, count);
        let (moving, hole) = (self.get(builder, next.index), Slot::new(builder, next.index));
        let shifts = Repeat::begin(builder);
        let earlier = builder.sub(hole.get(builder), gap);
        shifts.leave_unless(builder, builder.at_most(builder.index(0), earlier));
        let passed = self.get(builder, earlier);
        shifts.leave_unless(builder, builder.not(is_no_later(builder, passed.start, moving.start)));
        self.set(builder, hole.get(builder), passed);
        hole.set(builder, earlier);
        shifts.end(builder);
        self.set(builder, hole.get(builder), moving);
        next.end(builder);
        passes.end(builder);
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

    /// Emits `body` for each row within the extents, with a `Var::Local` bound for each.
    fn for_each_row(&mut self, extents: &[Extent], body: &mut dyn FnMut(&Self)) {
        let loops: Vec<_> =
            extents.iter().enumerate().map(|(at, extent)| self.begin_count(Var::Local(at), extent)).collect();
        body(self);
        loops.into_iter().flatten().rev().for_each(|row| row.end(&self.frame.builder));
    }

    /// The span of the current row.
    pub fn span(&self, spans: &Spans, is_touched: Option<Value>) -> Span {
        let builder = &self.frame.builder;
        let pointer = match spans.origin {
            Origin::Pointer(pointer) => self.frame.param(pointer),
            Origin::Array { array, buffer, .. } => {
                let rows = (0..spans.rows.len()).map(|at| Affine::from(Var::Local(at)));
                self.frame.element(array, &buffer.map(Affine::from).into_iter().chain(rows).collect::<Vec<_>>(), 0)
            }
        };
        let base = self.bits(if spans.rows.is_empty() { pointer } else { self.frozen(pointer) });
        let [start, end] = [&spans.start, &spans.end].map(|offset| {
            let address = builder.add(base, self.number(offset).value);
            is_touched.map_or(address, |is_touched| builder.select(is_touched, address, builder.index(0)))
        });
        self.require(is_no_later(builder, start, end));
        Span { start, end }
    }

    pub fn locate(&mut self, spans: &Spans) -> Located {
        if spans.rows.is_empty() {
            return Located::One(
                self.span(spans, spans.when.truth().is_none_or(|truth| !truth).then(|| self.condition(&spans.when))),
            );
        }
        let lengths =
            spans.rows.iter().map(|rows| Number::max([rows.high.clone() - rows.low.clone() + 1.into(), 1.into()]));
        let list = List(self.allocate(&lengths.fold(SPAN_BYTES.into(), |bytes: Number, length| bytes * length)));
        let builder = &self.frame.builder;
        let [count, last_start, descents] = [0; 3].map(|zero| Slot::new(builder, builder.index(zero)));
        self.for_each_row(&spans.rows, &mut |emitter| {
            let builder = &emitter.frame.builder;
            let is_touched = When::begin(builder, emitter.condition(&spans.when));
            let span = emitter.span(spans, None);
            list.set(builder, count.get(builder), span);
            count.add(builder, builder.index(1));
            let descends = builder.not(is_no_later(builder, last_start.get(builder), span.start));
            descents.add(builder, builder.resize(descends, span.start.ty(), false));
            last_start.set(builder, span.start);
            is_touched.end(builder);
        });
        let builder = &self.frame.builder;
        let count = count.get(builder);
        let is_unsorted = When::begin(builder, builder.differs(descents.get(builder), builder.index(0)));
        list.sort(builder, count);
        is_unsorted.end(builder);
        Located::Many { list, count }
    }

    /// Memory that lasts until the guard passes or fails.
    fn allocate(&mut self, bytes: &Number) -> Value {
        let builder = &self.frame.builder;
        let memory = allocate(builder, self.number(bytes).value);
        self.require(builder.differs(memory, memory.ty().zero()));
        let (current, failed) = (builder.block(), builder.function().add_block(c"polynest.release"));
        builder.move_to(failed);
        release(builder, memory);
        builder.jump(self.failed);
        builder.move_to(current);
        self.failed = failed;
        self.allocations.push(memory);
        memory
    }

    pub fn require_distinct(&self, spans: Located) {
        let (Located::Many { list, count }, builder) = (spans, &self.frame.builder) else { return };
        let next = Count::begin(builder, builder.index(1), count);
        let previous = list.get(builder, builder.sub(next.index, builder.index(1)));
        self.require(previous.is_before(builder, list.get(builder, next.index)));
        next.end(builder);
    }

    pub fn require_apart(&mut self, first: Located, second: Located) {
        let builder = &self.frame.builder;
        match (first, second) {
            (Located::One(first), Located::One(second)) => self.decide(first.is_apart(builder, second)),
            (Located::One(single), Located::Many { list, count })
            | (Located::Many { list, count }, Located::One(single)) => {
                let row = Count::begin(builder, builder.index(0), count);
                self.require(single.is_apart(builder, list.get(builder, row.index)));
                row.end(builder);
            }
            (Located::Many { list: mine, count: my_count }, Located::Many { list: theirs, count: their_count }) => {
                // A span that ends before another starts also ends before all the later ones.
                let places = [0; 2].map(|zero| Slot::new(builder, builder.index(zero)));
                let merge = Repeat::begin(builder);
                let [at, other_at] = places.map(|place| place.get(builder));
                merge.leave_unless(
                    builder,
                    builder.and(builder.less(at, my_count), builder.less(other_at, their_count)),
                );
                let (span, other) = (mine.get(builder, at), theirs.get(builder, other_at));
                self.require(span.is_apart(builder, other));
                let is_first = span.is_before(builder, other);
                for (place, advances) in places.into_iter().zip([is_first, builder.not(is_first)]) {
                    place.add(builder, builder.resize(advances, at.ty(), false));
                }
                merge.end(builder);
            }
        }
    }
}
