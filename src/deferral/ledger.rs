//! The scratch in which new code notes the updates that it has put off.
//!
//! A *row* is the `Span` bytes below the address at which an update ends. Rows never overlap. The last `Width` bytes of
//! a row are its *tail*, and only tails are ever behind. A *step* is a run of updates from one unchanged pivot row, whose
//! tail is copied when the step opens. A row's tail lacks the steps from its `Since` up to, but without, its `Until`.
//!
//! To find a row by an address, memory is cut at the multiples of `1 << Shift`, which is at most `Span`. So a row holds
//! the cut at or below any of its bytes, or else the next. Each cut has a *slot*, which names the row that holds it.
//! Slots are never cleared: one counts only if the row of its number has its end.

use super::formula::Formula;
use crate::llvm::{Builder, Opcode, Value};
use crate::scaffold::pool::LARGEST_REQUEST;
use crate::schedule::script::steps::Defer;
use crate::target::Target;

/// A power of two. Rows that lie further apart than so many cuts may come to need one slot, which stops the new code.
pub const SLOTS: i64 = 1 << 15;
const MOST_ROWS: i64 = 1 << 13;
/// The rows of one product, a multiple of the heights of register tiles. The last product may take some more.
pub const ROWS_AT_ONCE: i64 = 240;
const WORD: i64 = 8;
const LINE: i64 = 64;
/// The vectors of one row that catch up together, so that none waits for its last sum.
const CHAINS: i64 = 4;

#[derive(Clone, Copy)]
pub enum Field {
    Shift,
    Width,
    Span,
    Rows,
    Steps,
    /// Where the open step reads its pivot row, how many bytes, and that row's number. With no bytes, none is open.
    Pivot,
    PivotBytes,
    PivotRow,
    /// The rows that have had to catch up alone in this block.
    Caught,
    /// The iterations of the nest, less the steps that it has opened.
    Idle,
    /// The iterations of the nest that have begun.
    Begun,
    IsStopped,
}

#[derive(Clone, Copy)]
pub enum Table {
    SlotEnd,
    SlotRow,
    End,
    Since,
    Until,
    /// The rows' numbers by ascending address, which spares the product's guard a sort.
    Order,
    /// The tails of one product.
    Tail,
}

pub struct Layout<'a> {
    pub formula: &'a Formula,
    pub step: &'a Defer,
    /// The most rows, and the most elements of a tail.
    pub capacity: i64,
    /// The vectors that update a row in front of its tail, and those that bring a tail up to date.
    pub head_lanes: i64,
    pub tail_lanes: i64,
}

const FIELDS: i64 = 2 * LINE;
/// An odd number of lines apart, so that equal indices fall in different sets of a cache.
const TABLES: [i64; 7] = [SLOTS, SLOTS, MOST_ROWS, MOST_ROWS, MOST_ROWS, MOST_ROWS, 2 * ROWS_AT_ONCE];

fn table_start(tables_before: usize) -> i64 {
    FIELDS + TABLES[..tables_before].iter().map(|entries| entries * WORD + LINE).sum::<i64>()
}

/// The bytes of one row's factors, for all steps of a block.
pub fn factor_bytes(formula: &Formula, step: &Defer) -> i64 {
    step.pivots * formula.factors as i64 * formula.bytes()
}

fn capacity(formula: &Formula, step: &Defer) -> i64 {
    let (factors, spare) = (factor_bytes(formula, step), (2 * step.pivots + 2) * LINE);
    let room = LARGEST_REQUEST - table_start(TABLES.len()) - 2 * ROWS_AT_ONCE * factors - spare;
    (room / (factors + step.pivots * formula.bytes())).min(MOST_ROWS)
}

/// The bytes from one step's copy of its pivot row to the next.
pub fn pivot_pitch(formula: &Formula, step: &Defer) -> i64 {
    (((capacity(formula, step) * formula.bytes() + LINE - 1) / LINE) | 1) * LINE
}

/// The places of the factors of one step, among those of a row.
pub fn factors_at(builder: &Builder, formula: &Formula, row: Value, step: Value) -> Vec<Value> {
    let first = builder.offset(row, builder.mul(step, builder.index(formula.factors as i64 * formula.bytes())));
    (0..formula.factors as i64).map(|at| builder.offset(first, builder.index(at * formula.bytes()))).collect()
}

impl<'a> Layout<'a> {
    pub fn new(formula: &'a Formula, step: &'a Defer, target: &Target) -> Self {
        let (lanes, within) = ((target.preferred_vector_bytes / formula.bytes()).max(1), |most: i64| 1 << most.ilog2());
        let (head_lanes, tail_lanes) = (within(lanes.min(step.pivots)), within((CHAINS * lanes).min(step.least_width)));
        Self { formula, step, capacity: capacity(formula, step), head_lanes, tail_lanes }
    }

    /// The bytes in front of the first block's tails: the columns of its pivots and the next one, and a whole vector to the last.
    pub fn first_head(&self) -> i64 {
        (self.step.pivots + self.head_lanes) * self.formula.bytes()
    }

    pub fn factors_at(&self, builder: &Builder, row: Value, step: Value) -> Vec<Value> {
        factors_at(builder, self.formula, row, step)
    }

    fn pivots_start(&self) -> i64 {
        table_start(TABLES.len())
    }

    fn gathered_start(&self) -> i64 {
        self.pivots_start() + self.step.pivots * pivot_pitch(self.formula, self.step)
    }

    fn factors_start(&self) -> i64 {
        self.gathered_start() + 2 * ROWS_AT_ONCE * factor_bytes(self.formula, self.step)
    }

    pub fn bytes(&self) -> i64 {
        let bytes = self.factors_start() + self.capacity * factor_bytes(self.formula, self.step);
        assert!(bytes <= LARGEST_REQUEST, "the ledger fits a slot of the pool");
        bytes
    }
}

/// The ledger as one function sees it.
pub struct Ledger<'a> {
    pub builder: &'a Builder,
    pub layout: &'a Layout<'a>,
    pub start: Value,
}

impl Ledger<'_> {
    fn place(&self, start: i64, index: Value, stride: i64) -> Value {
        let builder = self.builder;
        builder.offset(builder.offset(self.start, builder.index(start)), builder.mul(index, builder.index(stride)))
    }

    pub fn get(&self, field: Field) -> Value {
        self.builder.load(self.builder.context().int(64), self.place(0, self.builder.index(field as i64), WORD), 8)
    }

    pub fn set(&self, field: Field, value: Value) {
        self.builder.store(value, self.place(0, self.builder.index(field as i64), WORD), 8);
    }

    pub fn add(&self, field: Field, amount: i64) {
        self.set(field, self.builder.add(self.get(field), self.builder.index(amount)));
    }

    pub fn entry_at(&self, table: Table, index: Value) -> Value {
        self.place(table_start(table as usize), index, WORD)
    }

    pub fn entry(&self, table: Table, index: Value) -> Value {
        let builder = self.builder;
        match table {
            Table::End => builder.address(self.end(index)),
            Table::SlotEnd | Table::SlotRow => {
                let slot = builder.and(index, builder.index(SLOTS - 1));
                builder.freeze(builder.load(builder.context().int(64), self.entry_at(table, slot), 8))
            }
            _ => builder.load(builder.context().int(64), self.entry_at(table, index), 8),
        }
    }

    /// A slot is named by any cut that it serves.
    pub fn set_entry(&self, table: Table, index: Value, value: Value) {
        let is_slot = matches!(table, Table::SlotEnd | Table::SlotRow);
        let index = if is_slot { self.builder.and(index, self.builder.index(SLOTS - 1)) } else { index };
        self.builder.store(value, self.entry_at(table, index), 8);
    }

    fn end(&self, row: Value) -> Value {
        self.builder.freeze(self.builder.load(self.builder.context().pointer(), self.entry_at(Table::End, row), 8))
    }

    pub fn tail(&self, row: Value) -> Value {
        self.builder.offset(self.end(row), self.builder.sub(self.builder.index(0), self.get(Field::Width)))
    }

    pub fn factors(&self, row: Value) -> Value {
        self.place(self.layout.factors_start(), row, factor_bytes(self.layout.formula, self.layout.step))
    }

    /// The factors of one product's rows.
    pub fn gathered(&self, position: Value) -> Value {
        self.place(self.layout.gathered_start(), position, factor_bytes(self.layout.formula, self.layout.step))
    }

    pub fn pivot_copy(&self, step: Value) -> Value {
        self.place(self.layout.pivots_start(), step, pivot_pitch(self.layout.formula, self.layout.step))
    }

    /// No row is known, and all addresses share the first few slots.
    pub fn clear(&self) {
        use Field::*;
        for field in [Width, Span, Rows, Steps, Pivot, PivotBytes, PivotRow, Caught, Idle, Begun, IsStopped] {
            self.set(field, self.builder.index(0));
        }
        self.set(Shift, self.builder.index(62));
    }

    /// The number of the cut at or below an address.
    pub fn cut(&self, address: Value) -> Value {
        self.builder.binary(Opcode::LLVMLShr, address, self.get(Field::Shift))
    }

    /// The number in a cut's slot, which is safe to look up, and whether it is that of a row with this end.
    pub fn row_at(&self, cut: Value, end: Value) -> (Value, Value) {
        let builder = self.builder;
        let row = builder.and(self.entry(Table::SlotRow, cut), builder.index(MOST_ROWS - 1));
        let has_end = builder.equals(self.entry(Table::End, row), end);
        (row, builder.and(builder.below(row, self.get(Field::Rows)), has_end))
    }

    /// The same for the last cut below an end, which its row always holds.
    pub fn row_ending(&self, end: Value) -> (Value, Value) {
        self.row_at(self.cut(self.builder.sub(end, self.builder.index(1))), end)
    }

    /// Whether `size` bytes at a pointer are among the `length` bytes below `end`.
    pub fn meets(&self, end: Value, length: Value, pointer: Value, size: i64) -> Value {
        let builder = self.builder;
        let distance = builder.add(end, builder.not(builder.address(pointer)));
        builder.below(distance, builder.add(length, builder.index(size - 1)))
    }

    /// True if some bytes meet a tail, and seldom otherwise. With no more than `first_head` of them, they then start in its row.
    pub fn may_be_behind(&self, pointer: Value, size: i64) -> Value {
        let (builder, width) = (self.builder, self.get(Field::Width));
        let cut = self.cut(builder.address(pointer));
        let ends = [0, 1].map(|next| self.entry(Table::SlotEnd, builder.add(cut, builder.index(next))));
        builder.any(ends.map(|end| self.meets(end, width, pointer, size)))
    }

    /// The row of an update, and whether the update belongs to the open step, and is the next that the row lacks.
    pub fn expected_row(&self, end: Value, pivot: Value, bytes: Value) -> (Value, Value) {
        let builder = self.builder;
        let (row, is_known) = self.row_ending(builder.address(end));
        let step = builder.sub(self.get(Field::Steps), builder.index(1));
        let is_next = builder.equals(builder.freeze(self.entry(Table::Until, row)), step);
        (row, builder.all([self.is_open(pivot, bytes), is_known, is_next]))
    }

    pub fn is_open(&self, pivot: Value, bytes: Value) -> Value {
        let builder = self.builder;
        let has_start = builder.equals(self.get(Field::Pivot), builder.address(pivot));
        builder.and(has_start, builder.equals(self.get(Field::PivotBytes), bytes))
    }
}
