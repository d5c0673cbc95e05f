//! Puts each region's gate in front of its original loops, which stay as the fallback.

use super::generate::Generated;
use crate::llvm::{Block, Builder, Function, Opcode, Splice, SplitPairs, Value};
use crate::scaffold::control::GENERATED_LOOP;
use crate::{outline, panics};

/// Installs all of a function's regions at once, after which its analyses are stale. A panic installs none.
pub fn install(function: Function, mut regions: Vec<Generated>, pairs: SplitPairs, has_probes: bool) {
    let splices: Vec<_> = regions
        .iter()
        .filter(|it| !regions.iter().any(|other| other.replaces(it)))
        .map(|it| it.splice(has_probes))
        .collect();
    panics::if_asked("install");
    if regions.iter().any(|generated| generated.has_threads) {
        outline::note_first_process(function);
    }
    function.install(
        &splices,
        pairs,
        GENERATED_LOOP,
        has_probes || regions.iter().any(|generated| generated.shares_state),
    );
    for at in 0..regions.len() {
        // Only the gate goes, which is emptied or replaced, and the dispatcher of one that is replaced.
        let unused = regions[at].dispatcher.filter(|_| regions.iter().any(|other| other.replaces(&regions[at])));
        let generated = &mut regions[at];
        generated.additions.functions.retain(|&added| added == generated.gate || Some(added) == unused);
    }
}

impl Generated {
    /// Whether its gate calls an earlier one's version too.
    fn replaces(&self, other: &Self) -> bool {
        self.version != other.version && self.callees.iter().any(|callee| callee.function == other.version)
    }

    /// Whether a value of its region no longer exists at a block, once the new code is installed.
    pub fn hides(&self, value: Value, from: Block) -> bool {
        let is_own = value.block().is_some_and(|block| self.region.blocks.contains(&block));
        is_own && !self.live_outs.contains(&value) && !self.region.blocks.contains(&from)
    }

    fn splice(&self, has_probes: bool) -> Splice<'_> {
        let Self { gate, callees, imports, region, loops, live_outs, lifetimes, .. } = self;
        Splice {
            gate: *gate,
            // A copy of the function for small sizes would have its probes too.
            tests_size: !has_probes && callees.iter().any(|callee| callee.size_tests.is_some()),
            imports,
            entry: region.entry,
            exit: region.exit,
            loops,
            live_outs,
            started: &lifetimes.started,
            ended: &lifetimes.ended,
        }
    }

    /// Makes each run of the new code add one to `polynest_runs`.
    pub fn count_runs(&mut self) {
        let counter = self.version.weak_counter(c"polynest_runs");
        for end in self.version.blocks().into_iter().map(|block| block.terminator()) {
            if end.is(Opcode::LLVMRet) && end.operand(0) != end.operand(0).ty().zero() {
                let builder = Builder::before(end);
                builder.fetch_add(counter, builder.index(1));
            }
        }
        self.shares_state = true;
    }
}
