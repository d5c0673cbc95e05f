//! Emits the walk over tables of rows, which leaves at the first entry that fails.

use super::Emitter;
use super::spans::Located;
use crate::guard::rehearsal::{Stop, Walk};
use crate::llvm::{IntPredicate, Value};
use crate::math::Var;
use crate::scaffold::control::When;
use crate::scop::Access;

impl Emitter<'_, '_> {
    pub fn rehearse(&mut self, walks: &[Walk]) {
        for walk in walks {
            match walk {
                Walk::Loop { counter, extent, body } => {
                    let count = self.begin_count(*counter, extent);
                    self.rehearse(body);
                    count.into_iter().for_each(|count| count.end(&self.frame.builder));
                }
                Walk::At { when, stop } => {
                    let is_there = When::begin(&self.frame.builder, self.condition(when));
                    self.stop(stop);
                    is_there.end(&self.frame.builder);
                }
            }
        }
    }

    fn stop(&mut self, stop: &Stop) {
        match stop {
            Stop::Length { entry, minus, number, is_exact } => {
                let predicate = if *is_exact { IntPredicate::LLVMIntEQ } else { IntPredicate::LLVMIntSGE };
                self.require(self.frame.builder.compare(
                    predicate,
                    self.length(entry, *minus),
                    self.number(number).value,
                ));
            }
            Stop::Write { row, spans, spared } => {
                for (at, subscript) in row.iter().enumerate() {
                    self.bind(Var::Local(at), self.affine(subscript));
                }
                let written = self.span(&self.guard.spans[spans.0], None);
                for id in spared {
                    let Located::One(other) = self.located[id] else { unreachable!("a spared span is single") };
                    self.require(written.is_apart(&self.frame.builder, other));
                }
            }
        }
    }

    pub fn length(&self, entry: &Access, minus: Option<i64>) -> Value {
        let (frame, builder) = (&*self.frame, &self.frame.builder);
        let read =
            |field| builder.load(builder.context().int(64), frame.element(entry.array, &entry.subscripts, field), 1);
        builder.freeze(minus.map_or_else(|| read(entry.field), |minus| builder.sub(read(entry.field), read(minus))))
    }
}
