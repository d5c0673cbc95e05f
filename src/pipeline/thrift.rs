//! Keeps a module's build short: a nest is searched only if it may be hot, has no precedent, and the budget has room.

use std::cell::RefCell;

use super::heat;
use super::labels::loop_count;
use super::ledger::Ledger;
use super::nest::{Proposal, Refusal, Stages};
use super::precedent::Precedent;
use crate::isl::Solver;
use crate::llvm::{Analyses, Loop};
use crate::schedule::Cause;
use crate::scop::Scop;

/// What the pass remembers from one function of a module to the next.
#[derive(Default)]
struct Memory {
    pipeline: u64,
    ledger: Ledger,
    precedents: Vec<Precedent>,
}

thread_local! {
    /// Hosts build a pipeline for each module, and run it on one thread.
    static MEMORY: RefCell<Memory> = RefCell::default();
}

/// Comes before the function's first proposal.
pub fn start_function(analyses: &Analyses, nests: &[Loop]) {
    MEMORY.with_borrow_mut(|memory| {
        if memory.pipeline != analyses.pipeline() {
            *memory = Memory { pipeline: analyses.pipeline(), ..Memory::default() };
        }
        memory.ledger.add_loops(nests.iter().map(|&nest| loop_count(analyses, nest)).sum());
    });
}

impl Stages<'_> {
    pub(super) fn propose_thriftily(&self, scop: &Scop, solver: &Solver) -> Result<Proposal, Refusal> {
        if self.options.force || self.is_forced(scop) {
            return self.propose(scop, solver);
        }
        let is_asked_for = scop.loops.iter().any(|source| source.hints.asks_for_vectors());
        if let Some(reason) = heat::why_cold(self.analyses, scop).filter(|_| !is_asked_for) {
            return Err(final_refusal(Cause::new(reason)));
        }
        MEMORY.with_borrow_mut(|Memory { ledger, precedents, .. }| {
            let (budget, case) = (self.options.budget, self.case(scop));
            self.reserves.is_short.set(!ledger.admits_further_versions(budget));
            let follow = |earlier: &Precedent| self.by_precedent(earlier, &case, scop);
            // Its code will merge with the earlier nest's, so it is as good as free.
            if let Some(proposal) = precedents.iter().filter(|earlier| earlier.is_same(&case)).find_map(follow) {
                return Ok(proposal);
            }
            if !ledger.admits(scop.depth(), budget) {
                let reason = "the nests before it have used up the file's budget for a nest of its depth";
                let advice = Some("raise --budget, or split the file".into());
                return Err(final_refusal(Cause { advice, ..Cause::new(reason) }));
            }
            let left = || solver.remaining().saturating_add(self.reserves.operations());
            let (before, followed) = (left(), precedents.iter().filter(|it| !it.is_same(&case)).find_map(follow));
            let outcome = followed.map_or_else(|| self.propose(scop, solver), Ok);
            ledger.spend(before - left(), outcome.as_ref().map_or(0, |proposal| self.size(proposal)));
            precedents.extend(outcome.as_ref().ok().map(|proposal| self.precedent(case, scop, proposal)));
            outcome
        })
    }
}

fn final_refusal(cause: Cause) -> Refusal {
    Refusal { cause: cause.into(), leaves_inner_loops: false, ..Refusal::of_whole("") }
}
