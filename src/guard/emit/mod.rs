//! Emits a guard as a chain of branches. Every input is frozen, and arithmetic that could overflow is checked.

mod arithmetic;
mod params;
mod rehearsal;
mod spans;

use rustc_hash::FxHashMap;

use super::interval::Interval;
use super::{Guard, SpansId, Step};
use crate::expander::Expander;
use crate::llvm::{Block, Value};
use crate::math::{ParamId, Var};
use crate::scaffold::Frame;
use crate::scaffold::runtime::release;
use spans::Located;

struct Emitter<'e, 'a> {
    guard: &'e Guard,
    frame: &'e mut Frame<'a>,
    expander: &'e Expander<'e>,
    /// Where a failed check goes, by way of freeing `allocations`.
    failed: Block,
    allocations: Vec<Value>,
    has_split_odds: bool,
    ranges: FxHashMap<Var, Interval>,
    located: FxHashMap<SpansId, Located>,
}

impl Guard {
    /// Leaves the builder where every check has passed, with the parameters bound in the frame.
    pub fn emit(&self, frame: &mut Frame, expander: &Expander, failed: Block) {
        let ranges = self.ranges.iter().enumerate().map(|(at, &range)| (Var::Param(ParamId(at)), range)).collect();
        let (allocations, located) = Default::default();
        let mut emitter =
            Emitter { guard: self, frame, expander, failed, allocations, has_split_odds: false, ranges, located };
        self.steps.iter().for_each(|step| emitter.step(step));
        emitter.allocations.iter().for_each(|&memory| release(&emitter.frame.builder, memory));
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
            Step::Check(condition, _) => self.decide(self.condition(condition)),
            Step::Locate(id) => {
                let located = self.locate(&self.guard.spans[id.0]);
                self.located.insert(*id, located);
            }
            Step::Distinct(id) => self.require_distinct(self.located[id]),
            Step::Apart(first, second) => self.require_apart(self.located[first], self.located[second]),
        }
    }

    /// A check that hardly ever fails.
    fn require(&self, condition: Value) {
        self.frame.builder.expect(condition, self.failed);
    }

    /// A check that may well fail. The first gets even odds, so that LLVM takes neither version of the loops for cold.
    fn decide(&mut self, condition: Value) {
        if std::mem::replace(&mut self.has_split_odds, true) {
            return self.require(condition);
        }
        let branch = self.frame.builder.continue_if(condition, self.failed);
        branch.set_metadata(c"prof", self.frame.builder.context().branch_weights(1, 1));
    }
}
