//! Compares tables of rows in place, which suffices where rows were allocated in order.
//!
//! One pass without a branch finds a table's order, and with that its hull. Each row counts as wide as the widest, so rows that
//! seem to overlap may not. What stays open is left to the lists.

use super::Emitter;
use super::arithmetic::Ranged;
use super::spans::{Located, Span, is_no_later};
use crate::guard::formula::{Condition, Number};
use crate::guard::{Spans, SpansId};
use crate::llvm::{Builder, Value};
use crate::math::Var;
use crate::scaffold::control::{Count, Repeat, Slot, When};

#[derive(Clone, Copy)]
pub struct Survey {
    /// Encloses all rows. With none, it starts at the last address, after the end of every other span.
    pub hull: Span,
    /// From a row's address to the start of its span, and that span's length.
    offset: Value,
    width: Value,
    /// Whether each row ends before the next starts, and the reverse.
    ascends: Value,
    descends: Value,
}

/// A position in a table, which moves towards higher addresses.
struct Cursor {
    row: Slot,
    first: Ranged,
    last: Value,
    step: Value,
}

impl Emitter<'_, '_> {
    pub fn survey(&mut self, spans: &Spans) -> Survey {
        let offset = self.number(&spans.widest.start).value;
        let width = self.number(&Number::max([spans.widest.end.clone() - spans.widest.start.clone(), 1.into()])).value;
        let ([ascends, descends], last) = self.order(spans, offset, width);
        let builder = &self.frame.builder;
        let [lowest, highest] = [-1, 0].map(|none| Slot::new(builder, builder.index(none)));
        let include = |builder: &Builder, start| {
            for (extreme, pick) in [(lowest, "llvm.umin"), (highest, "llvm.umax")] {
                extreme.set(builder, builder.pairwise(pick, extreme.get(builder), start));
            }
        };
        // In order, the first row and the last are the extremes. That spares a pass whose steps wait for each other.
        let mut are_found = builder.boolean(false);
        if spans.when.truth() == Some(true) {
            are_found = builder.or(ascends, descends);
            let are_filled = spans.rows.iter().map(|rows| Condition::at_most(rows.low.clone(), rows.high.clone()));
            let has_rows =
                When::begin(builder, self.condition(&Condition::all(are_filled.chain([spans.is_used.clone()]))));
            for (at, extent) in spans.rows.iter().enumerate() {
                self.bind(Var::Local(at), self.number(&extent.low));
            }
            let first = self.widened(spans, offset, width).start;
            [first, last].into_iter().for_each(|start| include(&self.frame.builder, start));
            has_rows.end(&self.frame.builder);
        }
        let searches = When::begin(&self.frame.builder, self.frame.builder.not(are_found));
        self.for_each_row(spans, Count::end_for_vectors, &mut |emitter| {
            include(&emitter.frame.builder, emitter.widened(spans, offset, width).start);
        });
        let builder = &self.frame.builder;
        searches.end(builder);
        let hull = Span { start: lowest.get(builder), end: builder.add(highest.get(builder), width) };
        // If the highest row does not wrap, none does.
        self.require(is_no_later(builder, highest.get(builder), hull.end));
        Survey { hull, offset, width, ascends, descends }
    }

    /// Whether the rows ascend and whether they descend, and where the last one starts.
    fn order(&mut self, spans: &Spans, offset: Value, width: Value) -> ([Value; 2], Value) {
        let builder = &self.frame.builder;
        let [last_start, last_end] = [-1, 0].map(|none| Slot::new(builder, builder.index(none)));
        // Counting takes x86 one addition of the carry, where a conjunction would wait for parts of registers.
        let breaks = [0; 2].map(|zero| Slot::new(builder, builder.index(zero)));
        self.for_each_row(spans, Count::end_for_vectors, &mut |emitter| {
            let (builder, start) = (&emitter.frame.builder, emitter.widened(spans, offset, width).start);
            // A row that wraps must not let the order start again from the lowest address.
            let span = Span { start, end: builder.pairwise("llvm.uadd.sat", start, width) };
            let last = Span { start: last_start.get(builder), end: last_end.get(builder) };
            for (count, holds) in breaks.into_iter().zip([last.is_before(builder, span), span.is_before(builder, last)])
            {
                count.add(builder, builder.resize(builder.not(holds), width.ty(), false));
            }
            last_start.set(builder, span.start);
            last_end.set(builder, span.end);
        });
        let builder = &self.frame.builder;
        (
            breaks.map(|count| builder.not(builder.differs(count.get(builder), builder.index(0)))),
            last_start.get(builder),
        )
    }

    fn widened(&self, spans: &Spans, offset: Value, width: Value) -> Span {
        let start = self.frame.builder.add(self.row(spans), offset);
        Span { start, end: self.frame.builder.add(start, width) }
    }

    fn is_ordered(&self, survey: Survey) -> Value {
        self.frame.builder.or(survey.ascends, survey.descends)
    }

    pub fn compare_own_rows(&mut self, id: SpansId) {
        let Located::Rows(survey) = self.located[&id] else { unreachable!("only a table has rows") };
        self.open.insert([id, id], self.frame.builder.not(self.is_ordered(survey)));
    }

    /// Returns whether the tables may yet share a byte.
    pub fn compare_tables(&mut self, tables: [(&Spans, Survey); 2]) -> Value {
        let (builder, [(_, mine), (_, theirs)]) = (&self.frame.builder, tables);
        let interleave = builder.not(mine.hull.is_apart(builder, theirs.hull));
        if !tables.iter().all(|(spans, _)| spans.rows.len() == 1) {
            return interleave;
        }
        let is_open = Slot::new(builder, interleave);
        let can_merge = When::begin(builder, builder.all([interleave, self.is_ordered(mine), self.is_ordered(theirs)]));
        self.merge(tables, is_open);
        can_merge.end(&self.frame.builder);
        is_open.get(&self.frame.builder)
    }

    /// Goes through two ordered tables, neither of them empty, and always moves on from the row that comes first.
    ///
    /// It takes branches, which are predicted where the tables were filled in turns.
    fn merge(&mut self, tables: [(&Spans, Survey); 2], is_open: Slot) {
        let cursors = tables.map(|(spans, survey)| self.cursor(spans, survey));
        let function = self.frame.builder.function();
        let [next, apart, done] =
            [c"polynest.merge", c"polynest.apart", c"polynest.merged"].map(|it| function.add_block(it));
        let steps = Repeat::begin(&self.frame.builder);
        let move_on_if = |builder: &Builder, condition, Cursor { row, last, step, .. }: &Cursor| {
            let moves = When::begin(builder, condition);
            builder.continue_if(builder.differs(row.get(builder), *last), apart);
            row.add(builder, *step);
            moves.leave(builder, next);
        };
        let rows = [0, 1].map(|side| {
            let ((spans, survey), cursor) = (tables[side], &cursors[side]);
            self.bind(Var::Local(0), Ranged { value: cursor.row.get(&self.frame.builder), ..cursor.first });
            move_on_if(&self.frame.builder, self.frame.builder.not(self.condition(&spans.when)), cursor);
            self.widened(spans, survey.offset, survey.width)
        });
        let builder = &self.frame.builder;
        for (side, cursor) in cursors.iter().enumerate() {
            move_on_if(builder, rows[side].is_before(builder, rows[1 - side]), cursor);
        }
        let are_exact = tables.iter().all(|(spans, _)| spans.bytes == spans.widest);
        builder.jump(if are_exact { self.failed } else { done });
        builder.move_to(next);
        steps.end(builder);
        builder.jump(done);
        builder.move_to(apart);
        is_open.set(builder, builder.boolean(false));
        builder.jump(done);
        builder.move_to(done);
    }

    fn cursor(&self, spans: &Spans, Survey { ascends, .. }: Survey) -> Cursor {
        let (builder, [low, high]) =
            (&self.frame.builder, [&spans.rows[0].low, &spans.rows[0].high].map(|end| self.number(end)));
        let first = Ranged { value: builder.select(ascends, low.value, high.value), range: low.range.hull(high.range) };
        Cursor {
            row: Slot::new(builder, first.value),
            first,
            last: builder.select(ascends, high.value, low.value),
            step: builder.select(ascends, builder.index(1), builder.index(-1)),
        }
    }
}
