//! The functions that keep the ledger. The loops of the nest call them about once for each pivot.

use super::Telling;
use super::ledger::{Field::*, Layout, Ledger, ROWS_AT_ONCE, SLOTS, Table, factor_bytes};
use super::product::least_rows;
use crate::llvm::{Block, Builder, Function, Opcode, Type, Value};
use crate::plain::{Intrinsic, Lanes};
use crate::scaffold::add_sibling;
use crate::scaffold::control::{Count, Repeat, Slot, When};

/// Each pivot may make this many rows catch up alone, and each block one row in so many. More cost what the others save.
const CAUGHT_PER_PIVOT: i64 = 4;
const ROWS_PER_CAUGHT: i64 = 4;
const NO_ROW: i64 = -1;

pub struct Routines {
    touch: Function,
    admit: Function,
    stop: Function,
}

struct Maker<'a> {
    parent: Function,
    layout: &'a Layout<'a>,
}

fn call(ledger: &Ledger, routine: Function, arguments: &[Value]) -> Value {
    ledger.builder.call(routine, ledger.builder.context().int(64), &[&[ledger.start], arguments].concat())
}

impl Routines {
    pub fn new(parent: Function, layout: &Layout, product: Function, telling: Telling) -> Self {
        let (maker, word, pointer) = (Maker { parent, layout }, parent.context().int(64), parent.context().pointer());
        let catch_up = maker.define("catch_up", &[word], |ledger, given, _| catch_up(ledger, given[0]));
        let find = maker.define("find", &[pointer], |ledger, given, failed| find(ledger, given[0], failed));
        let stop = maker.define("stop", &[], |ledger, _, _| stop(ledger, catch_up));
        let touch = maker.define("touch", &[word, word, word], |ledger, given, _| touch(ledger, given, catch_up));
        let admit = maker.define("admit", &[pointer, pointer, word], |ledger, given, failed| {
            let (builder, unfit) = (ledger.builder, ledger.builder.function().add_block(c"unfit"));
            let row = Admission { ledger, catch_up, find, product, telling, unfit }.admit(given[0], given[1], given[2]);
            let admitted = builder.block();
            builder.move_to(unfit);
            call(ledger, stop, &[]);
            builder.jump(failed);
            builder.move_to(admitted);
            row
        });
        Self { touch, admit, stop }
    }

    /// Brings up to date what an access is about to touch.
    pub fn reach(&self, ledger: &Ledger, pointer: Value, size: i64, writes: bool) {
        let builder = ledger.builder;
        let is_brief = size <= ledger.layout.first_head();
        let is_near =
            When::rarely(builder, if is_brief { ledger.may_be_behind(pointer, size) } else { builder.boolean(true) });
        let low = builder.address(pointer);
        self.reach_all(ledger, [low, builder.add(low, builder.index(size))], writes);
        is_near.end(builder);
    }

    /// The same for the bytes from one address up to, but without, another.
    pub fn reach_all(&self, ledger: &Ledger, [low, high]: [Value; 2], writes: bool) {
        call(ledger, self.touch, &[low, high, ledger.builder.index(writes.into())]);
    }

    /// Makes `Ledger::expected_row` true of an update, and gives its row. If that is negative, it has stopped instead.
    pub fn admit(&self, ledger: &Ledger, end: Value, pivot: Value, bytes: Value) -> Value {
        call(ledger, self.admit, &[end, pivot, bytes])
    }

    /// Brings all rows up to date, and admits no update from then on.
    pub fn stop(&self, ledger: &Ledger) {
        call(ledger, self.stop, &[]);
    }
}

impl Maker<'_> {
    /// `body` gets the arguments after the ledger, and a block that returns `NO_ROW`.
    fn define(&self, name: &str, types: &[Type], body: impl FnOnce(&Ledger, &[Value], Block) -> Value) -> Function {
        let context = self.parent.context();
        let ty = context.int(64).function(&[&[context.pointer()], types].concat());
        let function = add_sibling(self.parent, &format!("polynest.{name}"), ty);
        let [start, failed] = [c"start", c"failed"].map(|name| function.add_block(name));
        let (builder, arguments) = (&Builder::at_end(start), function.arguments());
        Builder::at_end(failed).ret(Some(builder.index(NO_ROW)));
        builder.ret(Some(body(&Ledger { builder, layout: self.layout, start: arguments[0] }, &arguments[1..], failed)));
        function
    }
}

fn catch_up(ledger: &Ledger, row: Value) -> Value {
    let (builder, layout, formula) = (ledger.builder, ledger.layout, ledger.layout.formula);
    let (since, until, factors) =
        (ledger.entry(Table::Since, row), ledger.entry(Table::Until, row), ledger.factors(row));
    let is_behind = When::begin(builder, builder.less(since, until));
    ledger.add(Caught, 1);
    ledger.set_entry(Table::Since, row, until);
    formula.emit_along(builder, (ledger.tail(row), ledger.get(Width)), layout.tail_lanes, |old, offset| {
        let held = Slot::new(builder, old);
        let step = Count::begin(builder, since, until);
        let places = layout.factors_at(builder, factors, step.index);
        let factors: Vec<_> = places.into_iter().map(|place| builder.load(formula.element, place, 4)).collect();
        let pivot = builder.load(old.ty(), builder.offset(ledger.pivot_copy(step.index), offset), 4);
        held.set(builder, formula.emit(builder, held.get(builder), pivot, &factors));
        step.end(builder);
        held.get(builder)
    });
    is_behind.end(builder);
    row
}

fn stop(ledger: &Ledger, catch_up: Function) -> Value {
    let builder = ledger.builder;
    let row = Count::begin(builder, builder.index(0), ledger.get(Rows));
    call(ledger, catch_up, &[row.index]);
    row.end(builder);
    [Rows, Width, PivotBytes].into_iter().for_each(|field| ledger.set(field, builder.index(0)));
    ledger.set(IsStopped, builder.index(1));
    builder.index(0)
}

fn touch(ledger: &Ledger, given: &[Value], catch_up: Function) -> Value {
    let (builder, &[low, high, writes]) = (ledger.builder, given) else { unreachable!("it has three arguments") };
    let first = ledger.cut(low);
    let beyond =
        builder.least(builder.add(ledger.cut(high), builder.index(2)), builder.add(first, builder.index(SLOTS)));
    let cut = Count::begin(builder, first, beyond);
    let end = ledger.entry(Table::SlotEnd, cut.index);
    let meets = builder.and(builder.below(low, end), builder.below(builder.sub(end, ledger.get(Width)), high));
    let is_near = When::begin(builder, meets);
    let (row, is_known) = ledger.row_at(cut.index, end);
    let is_met = When::begin(builder, is_known);
    let is_behind =
        When::begin(builder, builder.less(ledger.entry(Table::Since, row), ledger.entry(Table::Until, row)));
    call(ledger, catch_up, &[row]);
    is_behind.end(builder);
    // The copy of the pivot row is about to get stale.
    let closes = builder.and(builder.equals(row, ledger.get(PivotRow)), builder.differs(writes, builder.index(0)));
    ledger.set(PivotBytes, builder.select(closes, builder.index(0), ledger.get(PivotBytes)));
    is_met.end(builder);
    is_near.end(builder);
    cut.end(builder);
    builder.index(0)
}

/// The row that ends at a pointer. A new one must overlap no other, and find its slots free.
fn find(ledger: &Ledger, pointer: Value, failed: Block) -> Value {
    let (builder, end) = (ledger.builder, ledger.builder.address(pointer));
    let ([zero, one], span, rows) = ([0, 1].map(|it| builder.index(it)), ledger.get(Span), ledger.get(Rows));
    let (known, is_known) = ledger.row_ending(end);
    let row = Slot::new(builder, known);
    let is_new = When::begin(builder, builder.not(is_known));
    let has_room = builder.less(rows, builder.index(ledger.layout.capacity));
    builder.expect(builder.and(has_room, builder.below(span, end)), failed);

    // It holds the cuts after `below`, up to `last`. A row that overlaps it holds one of those, or one beside them.
    let last_below = |end| ledger.cut(builder.sub(end, one));
    let (below, last) = (last_below(builder.sub(end, span)), last_below(end));
    let cut = Count::begin(builder, below, builder.add(last, builder.index(2)));
    let other = ledger.entry(Table::SlotEnd, cut.index);
    let overlaps = builder
        .below(builder.add(builder.sub(other, end), builder.sub(span, one)), builder.sub(builder.add(span, span), one));
    let ahead = builder.and(builder.sub(last_below(other), cut.index), builder.index(SLOTS - 1));
    let is_taken =
        builder.all([builder.less(below, cut.index), builder.at_most(cut.index, last), builder.at_most(ahead, one)]);
    builder.expect(builder.not(builder.and(ledger.row_at(cut.index, other).1, builder.or(overlaps, is_taken))), failed);
    cut.end(builder);

    let cut = Count::begin(builder, builder.add(below, one), builder.add(last, one));
    ledger.set_entry(Table::SlotEnd, cut.index, end);
    ledger.set_entry(Table::SlotRow, cut.index, rows);
    cut.end(builder);
    ledger.set_entry(Table::End, rows, pointer);
    [Table::Since, Table::Until].into_iter().for_each(|table| ledger.set_entry(table, rows, zero));
    ledger.add(Rows, 1);
    row.set(builder, rows);

    let position = Slot::new(builder, rows);
    let sinking = Repeat::begin(builder);
    let at = position.get(builder);
    sinking.leave_unless(builder, builder.less(zero, at));
    let earlier = ledger.entry(Table::Order, builder.sub(at, one));
    sinking.leave_unless(builder, builder.below(end, ledger.entry(Table::End, earlier)));
    ledger.set_entry(Table::Order, at, earlier);
    position.set(builder, builder.sub(at, one));
    sinking.end(builder);
    ledger.set_entry(Table::Order, position.get(builder), rows);
    is_new.end(builder);
    row.get(builder)
}

struct Admission<'a> {
    ledger: &'a Ledger<'a>,
    catch_up: Function,
    find: Function,
    product: Function,
    telling: Telling,
    /// Where it goes to stop. `Width` is then still that of the rows that are behind.
    unfit: Block,
}

impl Admission<'_> {
    fn require(&self, condition: Value) {
        self.ledger.builder.continue_if(condition, self.unfit);
    }

    fn admit(&self, end: Value, pivot: Value, bytes: Value) -> Value {
        let (ledger, builder) = (self.ledger, self.ledger.builder);
        self.require(builder.equals(ledger.get(IsStopped), builder.index(0)));
        let is_other = When::begin(builder, builder.not(ledger.is_open(pivot, bytes)));
        self.open(pivot, bytes);
        is_other.end(builder);
        let row = self.up_to_date(end);
        self.require(builder.differs(row, ledger.get(PivotRow)));
        self.restart(row, builder.sub(ledger.get(Steps), builder.index(1)));
        row
    }

    fn up_to_date(&self, end: Value) -> Value {
        let (builder, row) = (self.ledger.builder, call(self.ledger, self.find, &[end]));
        self.require(builder.differs(row, builder.index(NO_ROW)));
        call(self.ledger, self.catch_up, &[row])
    }

    fn restart(&self, row: Value, step: Value) {
        [Table::Since, Table::Until].into_iter().for_each(|table| self.ledger.set_entry(table, row, step));
    }

    fn open(&self, pivot: Value, bytes: Value) {
        let (ledger, builder, layout) = (self.ledger, self.ledger.builder, self.ledger.layout);
        let (elements, step) = (|count: i64| builder.index(count * layout.formula.bytes()), layout.step);
        let (rows, is_first) = (ledger.get(Rows), builder.equals(ledger.get(Span), builder.index(0)));
        self.require(builder.or(is_first, builder.less(builder.index(least_rows(step)), rows)));
        let excess = builder.sub(ledger.get(Caught), builder.index(CAUGHT_PER_PIVOT * step.pivots));
        self.require(builder.at_most(builder.mul(excess, builder.index(ROWS_PER_CAUGHT)), rows));

        let starts = When::begin(builder, is_first);
        let zeros = builder.intrinsic(Intrinsic::named("llvm.ctlz"), bytes.ty(), &[bytes, builder.boolean(false)]);
        ledger.set(Shift, builder.sub(builder.index(63), zeros));
        ledger.set(Span, bytes);
        ledger.set(Width, builder.sub(bytes, builder.index(layout.first_head())));
        starts.end(builder);
        let is_full = When::begin(builder, builder.equals(ledger.get(Steps), builder.index(step.pivots)));
        self.flush();
        ledger.set(Width, builder.sub(ledger.get(Width), elements(step.pivots)));
        is_full.end(builder);
        let width = ledger.get(Width);
        self.require(builder.all([
            builder.at_most(elements(step.least_width), width),
            builder.at_most(width, elements(layout.capacity)),
            builder.at_most(builder.add(width, elements(layout.head_lanes)), bytes),
            builder.at_most(bytes, ledger.get(Span)),
        ]));

        let row = self.up_to_date(builder.offset(pivot, bytes));
        self.copy(ledger.pivot_copy(ledger.get(Steps)), ledger.tail(row), width, layout.tail_lanes);
        // No update is ever expected for this row.
        self.restart(row, builder.index(NO_ROW));
        ledger.set(Pivot, builder.address(pivot));
        ledger.set(PivotBytes, bytes);
        ledger.set(PivotRow, row);
        ledger.add(Steps, 1);
        ledger.add(Idle, -1);
    }

    fn copy(&self, to: Value, from: Value, bytes: Value, lanes: i64) {
        let (builder, formula) = (self.ledger.builder, self.ledger.layout.formula);
        let ty = formula.element.widen(Lanes::fixed(lanes as u32));
        formula.emit_along(builder, (to, bytes), lanes, |_, offset| builder.load(ty, builder.offset(from, offset), 1));
    }

    /// Ends a block. The rows that lack all of its steps go to the product.
    fn flush(&self) {
        let (ledger, builder, layout) = (self.ledger, self.ledger.builder, self.ledger.layout);
        let ([zero, one], least) = ([0, 1].map(|it| builder.index(it)), builder.index(least_rows(layout.step)));
        let lacks_all = |row| {
            let lacking = builder.sub(ledger.entry(Table::Until, row), ledger.entry(Table::Since, row));
            builder.equals(lacking, builder.index(layout.step.pivots))
        };
        let (rows, left, gathered) = (ledger.get(Rows), Slot::new(builder, zero), Slot::new(builder, zero));
        let row = Count::begin(builder, zero, rows);
        left.add(builder, builder.resize(lacks_all(row.index), zero.ty(), false));
        row.end(builder);
        self.require(builder.at_most(least, left.get(builder)));
        if self.telling.counts_runs {
            builder.fetch_add(builder.function().weak_counter(c"polynest_runs"), one);
        }

        let position = Count::begin(builder, zero, rows);
        let row = ledger.entry(Table::Order, position.index);
        let is_whole = When::begin(builder, lacks_all(row));
        let at = gathered.get(builder);
        ledger.set_entry(Table::Tail, at, ledger.tail(row));
        let bytes = builder.index(factor_bytes(layout.formula, layout.step));
        self.copy(ledger.gathered(at), ledger.factors(row), bytes, layout.head_lanes);
        self.restart(row, zero);
        gathered.add(builder, one);
        left.add(builder, builder.index(-1));
        let (count, rest) = (gathered.get(builder), left.get(builder));
        let is_enough = builder.and(builder.equals(count, builder.index(ROWS_AT_ONCE)), builder.at_most(least, rest));
        let is_due = When::begin(builder, builder.or(is_enough, builder.equals(rest, zero)));
        let columns = builder.binary(Opcode::LLVMUDiv, ledger.get(Width), builder.index(layout.formula.bytes()));
        let operands =
            [ledger.entry_at(Table::Tail, zero), ledger.gathered(zero), ledger.pivot_copy(zero), count, columns];
        builder.call(self.product, builder.context().void(), &operands);
        gathered.set(builder, zero);
        is_due.end(builder);
        is_whole.end(builder);
        call(ledger, self.catch_up, &[row]);
        self.restart(row, zero);
        position.end(builder);
        [Steps, Caught, PivotBytes].into_iter().for_each(|field| ledger.set(field, zero));
    }
}
