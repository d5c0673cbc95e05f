//! Takes neighbouring loops as one region where several of them are recurrences, as the steps of a line solve are.
//!
//! Each waits for its own chain, and fused they wait side by side. The first also fetches the next line for all. This is
//! what is left to gain where the loop over the lines cannot be modelled.

use super::nest::{Build, Proposal};
use super::walk::{Attempt, WORTHWHILE_FUSION_GAIN, Walk};

const MOST_LOOPS: usize = 12;

impl Attempt {
    fn is_single_loop(&self) -> bool {
        let scop = self.scop.as_ref().filter(|_| self.nests.len() == 1);
        scop.is_some_and(|scop| scop.statements.iter().all(|statement| statement.loops.len() <= 1))
    }

    /// A refusal that blames a line is about a dependence.
    fn is_recurrence(&self) -> bool {
        self.outcome.as_ref().is_err_and(|refusal| refusal.cause.location.is_some())
    }
}

/// Vectors alone would be had from the loops one by one, with smaller guards.
fn gains_as_a_whole(proposal: &Proposal) -> bool {
    let Build { schedule, plan, .. } = proposal.main();
    (!schedule.tree.has_source_loops(&schedule.model) || plan.fetches_columns(&schedule.model))
        && proposal.cycles.is_some_and(|(old, new)| new * WORTHWHILE_FUSION_GAIN < old)
}

impl Walk<'_> {
    /// The attempts on the loops inside one loop, with one attempt in place of each stretch that gains as a whole.
    pub(super) fn with_stretches(&mut self, mut attempts: Vec<Attempt>) -> Vec<Attempt> {
        let mut start = 0;
        while start < attempts.len() {
            let length = attempts[start..].iter().take(MOST_LOOPS).take_while(|it| it.is_single_loop()).count();
            let stretch = &attempts[start..start + length];
            let is_inner = stretch.first().is_some_and(|first| first.nests[0].parent().is_some());
            if is_inner && stretch.iter().filter(|it| it.is_recurrence()).count() > 1 {
                let whole = self.attempt(stretch.iter().map(|it| it.nests[0]).collect());
                if whole.outcome.as_ref().is_ok_and(gains_as_a_whole) {
                    attempts.splice(start..start + length, [whole]);
                    start += 1;
                    continue;
                }
            }
            start += length.max(1);
        }
        attempts
    }
}
