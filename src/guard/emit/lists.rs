//! Compares tables whose rows lie in no simple order, by listing them in the pool in order of address.
//!
//! That takes many times as long as a survey, so the guard fails instead unless the nest has the work to repay it.

use std::collections::BTreeMap;

use super::Emitter;
use super::spans::{Span, is_no_later};
use crate::guard::formula::Number;
use crate::guard::tables::OPERATIONS_PER_CYCLE;
use crate::guard::{Spans, SpansId};
use crate::llvm::{Builder, Opcode, Value};
use crate::plain::Intrinsic;
use crate::scaffold::control::{Count, Repeat, Slot, When};
use crate::scaffold::runtime::{allocate, release};

const SPAN_BYTES: i64 = 16;
/// The cycles for listing a row and comparing it.
const LISTING_CYCLES: i64 = 10;
/// Sorting takes these cycles for each bit of the number of rows: for each row, and for each that breaks their order.
const SORTING_CYCLES: i64 = 1;
const DISORDER_CYCLES: i64 = 20;

#[derive(Clone, Copy)]
struct List(Value);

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
    pub fn settle(&mut self, pairs: &[[SpansId; 2]], operations: &Number) {
        let (builder, guard) = (&self.frame.builder, self.guard);
        let mut wanted = BTreeMap::new();
        for pair in pairs {
            let is_open = self.open[pair];
            for &id in pair {
                wanted.entry(id).and_modify(|any| *any = builder.or(*any, is_open)).or_insert(is_open);
            }
        }
        let is_any_open = When::begin(builder, builder.any(wanted.values().copied()));
        let (mut rows, mut firsts) = (self.constant(0), Vec::new());
        for (id, &is_wanted) in &wanted {
            firsts.push(rows.value);
            let mut own =
                self.number(&guard.spans[id.0].rows.iter().fold(1.into(), |all: Number, it| all * it.length()));
            own.value = builder.select(is_wanted, own.value, builder.index(0));
            own.range.low = 0;
            rows = self.sum(rows, own);
        }
        let cycles =
            builder.binary(Opcode::LLVMSDiv, self.number(operations).value, builder.index(OPERATIONS_PER_CYCLE));
        let allowance = Slot::new(builder, cycles);
        self.spend(allowance, self.product(rows, self.constant(LISTING_CYCLES)).value);
        let memory = allocate(builder, builder.mul(rows.value, builder.index(SPAN_BYTES)));
        self.require(builder.differs(memory, memory.ty().zero()));

        let releasing = builder.function().add_block(c"polynest.release");
        let failed = std::mem::replace(&mut self.failed, releasing);
        let mut lists = BTreeMap::new();
        for ((id, is_wanted), first) in wanted.into_iter().zip(firsts) {
            let list = List(List(memory).places(&self.frame.builder, first)[0]);
            lists.insert(id, (list, self.list(&guard.spans[id.0], list, is_wanted, allowance)));
        }
        for [first, second] in pairs {
            match first == second {
                true => self.require_distinct(lists[first]),
                false => self.require_apart(lists[first], lists[second]),
            }
        }
        self.failed = failed;
        let builder = &self.frame.builder;
        let passed = builder.block();
        builder.move_to(releasing);
        release(builder, memory);
        builder.jump(failed);
        builder.move_to(passed);
        release(builder, memory);
        is_any_open.end(builder);
    }

    fn spend(&self, allowance: Slot, cycles: Value) {
        let builder = &self.frame.builder;
        allowance.set(builder, builder.sub(allowance.get(builder), cycles));
        self.require(builder.at_most(builder.index(0), allowance.get(builder)));
    }

    /// Returns the list's length. One that is not wanted stays empty, and so passes every comparison.
    fn list(&mut self, spans: &Spans, list: List, is_wanted: Value, allowance: Slot) -> Value {
        let builder = &self.frame.builder;
        let [count, last_start, descents] = [0; 3].map(|zero| Slot::new(builder, builder.index(zero)));
        let is_wanted = When::begin(builder, is_wanted);
        self.for_each_row(spans, Count::end, &mut |emitter| {
            let (builder, span) = (&emitter.frame.builder, emitter.span(spans, None));
            list.set(builder, count.get(builder), span);
            count.add(builder, builder.index(1));
            let descends = builder.not(is_no_later(builder, last_start.get(builder), span.start));
            descents.add(builder, builder.resize(descends, span.start.ty(), false));
            last_start.set(builder, span.start);
        });
        let builder = &self.frame.builder;
        is_wanted.end(builder);
        let (count, descents) = (count.get(builder), descents.get(builder));
        let is_unsorted = When::begin(builder, builder.differs(descents, builder.index(0)));
        self.spend(allowance, sorting_cycles(builder, count, descents));
        list.sort(builder, count);
        is_unsorted.end(builder);
        count
    }

    fn require_distinct(&self, (list, count): (List, Value)) {
        let builder = &self.frame.builder;
        let next = Count::begin(builder, builder.index(1), count);
        let previous = list.get(builder, builder.sub(next.index, builder.index(1)));
        self.require(previous.is_before(builder, list.get(builder, next.index)));
        next.end(builder);
    }

    /// A span that ends before another starts also ends before all the later ones.
    fn require_apart(&self, (mine, my_count): (List, Value), (theirs, their_count): (List, Value)) {
        let builder = &self.frame.builder;
        let places = [0; 2].map(|zero| Slot::new(builder, builder.index(zero)));
        let merge = Repeat::begin(builder);
        let [at, other_at] = places.map(|place| place.get(builder));
        merge.leave_unless(builder, builder.and(builder.less(at, my_count), builder.less(other_at, their_count)));
        let (span, other) = (mine.get(builder, at), theirs.get(builder, other_at));
        self.require(span.is_apart(builder, other));
        let is_first = span.is_before(builder, other);
        for (place, advances) in places.into_iter().zip([is_first, builder.not(is_first)]) {
            place.add(builder, builder.resize(advances, at.ty(), false));
        }
        merge.end(builder);
    }
}

/// Most of the time goes to mispredicted branches, of which a list that nearly ascends or descends has few.
fn sorting_cycles(builder: &Builder, count: Value, descents: Value) -> Value {
    let zeros = builder.intrinsic(Intrinsic::named("llvm.ctlz"), count.ty(), &[count, builder.boolean(false)]);
    let disorder = builder.least(descents, builder.sub(count, descents));
    let [steady, erratic] = [(count, SORTING_CYCLES), (disorder, DISORDER_CYCLES)]
        .map(|(rows, each)| builder.mul(rows, builder.index(each)));
    builder.mul(builder.sub(builder.index(64), zeros), builder.add(steady, erratic))
}
