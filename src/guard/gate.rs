//! The part of a guard that stays in the caller, and turns small sizes away.
//!
//! The whole guard runs after it, so the gate need not establish anything. It only has to be safe, and cheap.

use super::{Guard, Reason, Step};
use crate::scop::{Hazard, Scop};

impl Step {
    pub(super) fn is_about_work(&self) -> bool {
        matches!(self, Self::Check(_, Reason::Hazard(Hazard::TooLittleWork)))
    }
}

impl Guard {
    /// The tests of size that need no loop, if there are any, with the steps that they rest on.
    pub fn gate(&self, scop: &Scop) -> Option<Self> {
        let straight = self.steps.iter().position(|step| self.walks(step)).unwrap_or(self.steps.len());
        let steps = &self.steps[..=self.steps[..straight].iter().rposition(Step::is_about_work)?];
        // Only what is preloaded can trap. Past that, arithmetic on a size beyond its limit may wrap without harm.
        let is_preload = |step: &Step| scop.preloaded().any(|param| *step == Step::Compute(param));
        let (protected, rest) = steps.split_at(steps.iter().rposition(is_preload).unwrap_or(0));
        let needed = rest.iter().filter(|step| step.is_about_work() || matches!(step, Step::Compute(_)));
        Some(Self { steps: protected.iter().chain(needed).cloned().collect(), is_gate: true, ..self.clone() })
    }

    /// Whether sizes that pass its gate pass all of its tests of size.
    pub fn is_gated_fully(&self) -> bool {
        !self.steps.iter().skip_while(|step| !self.walks(step)).any(Step::is_about_work)
    }

    /// A gate as far as its first test of size.
    pub fn first_test(&self) -> Self {
        let length = self.steps.iter().position(Step::is_about_work).map_or(0, |first| first + 1);
        Self { steps: self.steps[..length].to_vec(), ..self.clone() }
    }
}
