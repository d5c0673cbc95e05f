//! Emits a guard as a chain of branches. Every input is frozen, and arithmetic that could overflow is checked.

mod arithmetic;
mod indices;
mod lists;
mod params;
mod rehearsal;
mod spans;
mod survey;
mod volume;

use rustc_hash::FxHashMap;

use super::interval::Interval;
use super::{Guard, SpansId, Step};
use crate::expander::Expander;
use crate::llvm::{Block, Value};
use crate::math::{ParamId, Var};
use crate::scaffold::Frame;
use crate::scaffold::outcome::{self, Checks};
use spans::Located;

struct Emitter<'e, 'a> {
    guard: &'e Guard,
    frame: &'e mut Frame<'a>,
    expander: &'e Expander<'e>,
    /// Where a failed check goes.
    failed: Block,
    ranges: FxHashMap<Var, Interval>,
    located: FxHashMap<SpansId, Located>,
    /// For each pair of tables that awaits its `Step::Settle`, whether the comparison is still open.
    open: FxHashMap<[SpansId; 2], Value>,
}

impl Guard {
    /// Leaves the builder where every check has passed, with the parameters bound in the frame.
    pub fn emit(&self, frame: &mut Frame, expander: &Expander, failed: Block) {
        self.emit_telling(frame, expander, failed, None);
    }

    /// The same, and with `checks` a failure leaves its outcome for a profile.
    pub fn emit_telling(&self, frame: &mut Frame, expander: &Expander, failed: Block, checks: Option<&Checks>) {
        let telling = checks.map(|checks| (checks, outcome::get(&frame.builder)));
        let ranges = self.ranges.iter().enumerate().map(|(at, &range)| (Var::Param(ParamId(at)), range)).collect();
        let (located, open) = Default::default();
        let mut emitter = Emitter { guard: self, frame, expander, failed, ranges, located, open };
        for step in &self.steps {
            if let Some((checks, earlier)) = telling {
                // That a version is for other sizes says less than why the one before it has failed.
                let (builder, check) = (&emitter.frame.builder, self.check_of(step, emitter.frame.scop));
                outcome::set(builder, check.map_or(earlier, |check| builder.index(checks.number(check))));
            }
            emitter.step(step);
        }
    }
}

impl Emitter<'_, '_> {
    fn step(&mut self, step: &Step) {
        match step {
            Step::Compute(param) => {
                let value = self.compute(*param);
                self.frame.bind(Var::Param(*param), value);
            }
            Step::Rehearse(walks) => self.rehearse(walks),
            Step::Limit(param) => self.require(self.is_within_limit(*param)),
            // Only small calls feel a jump or a spill, so LLVM is to lay the caller out for them.
            Step::Check(condition, _) if self.guard.is_gate && step.is_about_work() => {
                self.frame.builder.doubt(self.condition(condition), self.failed);
            }
            Step::Check(condition, _) => self.require(self.condition(condition)),
            Step::FindGreatest(param, rows) => self.find_greatest(*param, rows),
            Step::Name(name, number) => self.bind(*name, self.number(number)),
            Step::Scan { scan, when, loops, ends } => self.scan(scan, when, loops, *ends),
            Step::Inside(part, whole) => self.require_inside(*part, *whole),
            Step::Locate(id) => {
                let located = self.locate(&self.guard.spans[id.0]);
                self.located.insert(*id, located);
            }
            Step::Distinct(id) => self.compare_own_rows(*id),
            Step::Apart(first, second) => self.compare(*first, *second),
            Step::Settle { pairs, operations } => self.settle(pairs, operations),
        }
    }

    fn require(&self, condition: Value) {
        self.frame.builder.expect(condition, self.failed);
    }
}
