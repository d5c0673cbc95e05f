//! The updates of a block of pivots, as three plain loops in a function of their own.

use super::formula::Formula;
use super::ledger::{ROWS_AT_ONCE, factor_bytes, factors_at, pivot_pitch};
use crate::llvm::{Builder, Function, Value};
use crate::plain::Intrinsic;
use crate::scaffold::add_sibling;
use crate::schedule::script::steps::Defer;

/// Fewer rows than this do not repay the copies of the pivot rows.
const LEAST_ROWS: i64 = 16;

pub fn least_rows(step: &Defer) -> i64 {
    LEAST_ROWS.min(step.least_width)
}

/// It takes the table of tails, their factors, the copies of the pivot rows, the number of tails, and their elements.
pub fn build(parent: Function, formula: &Formula, step: &Defer) -> Function {
    let context = parent.context();
    let (pointer, word) = (context.pointer(), context.int(64));
    let function = add_sibling(parent, "product", context.void().function(&[pointer, pointer, pointer, word, word]));
    let [tails, factors, pivots, rows, columns] = function.arguments()[..] else { unreachable!("it has five") };
    let builder = &Builder::at_end(function.add_block(c"start"));
    let between =
        [(rows, least_rows(step), 2 * ROWS_AT_ONCE), (columns, step.least_width.min(Defer::USUAL_WIDTH), 1 << 20)];
    for (size, least, most) in between {
        for fact in [builder.at_most(builder.index(least), size), builder.at_most(size, builder.index(most))] {
            builder.intrinsic(Intrinsic::Assume, context.void(), &[fact]);
        }
    }
    let at = |start, index, bytes| builder.offset(start, builder.mul(index, builder.index(bytes)));
    each(builder, rows, |row| {
        let tail = builder.load(pointer, at(tails, row, 8), 8);
        each(builder, builder.index(step.pivots), |pivot| {
            let places = factors_at(builder, formula, at(factors, row, factor_bytes(formula, step)), pivot);
            let factors: Vec<_> = places.into_iter().map(|place| builder.load(formula.element, place, 4)).collect();
            let copy = at(pivots, pivot, pivot_pitch(formula, step));
            each(builder, columns, |column| {
                let [own, other] = [tail, copy].map(|start| at(start, column, formula.bytes()));
                let [old, pivot] = [own, other].map(|place| builder.load(formula.element, place, 1));
                builder.store(formula.emit(builder, old, pivot, &factors), own, 1);
            });
        });
    });
    builder.ret(None);
    function.run_passes(c"instcombine<no-verify-fixpoint>,loop-simplify,lcssa");
    function
}

/// A loop as LLVM leaves a source's, for a positive count.
fn each(builder: &Builder, count: Value, body: impl FnOnce(Value)) {
    let (before, header) = (builder.block(), builder.function().add_block(c"loop"));
    builder.jump(header);
    builder.move_to(header);
    let index = builder.phi(count.ty(), &[(builder.index(0), before)]);
    body(index);
    let (next, after) = (builder.add_without_wrap(index, builder.index(1)), builder.function().add_block(c"after"));
    index.add_incoming(next, builder.block());
    builder.branch(builder.less(next, count), header, after);
    builder.move_to(after);
}
