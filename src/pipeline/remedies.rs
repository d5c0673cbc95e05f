//! Gives the advice that can be tried out, where the nest would then get new code.
//!
//! That takes a second search, so it happens only if somebody reads the verdicts. It comes after all the function's
//! other work, on which it can then have no effect.

use super::nest::{Build, Refusal, Stages};
use super::walk::Walk;
use crate::isl::Solver;
use crate::llvm::Loop;
use crate::panics::guarded;
use crate::plain::Language;
use crate::report::Verdict;
use crate::schedule::Remedy;
use crate::scop::{self, Scop};
use crate::target::Target;

/// A remedy that is yet to be tried, and the places in `Regions` that tell of its nest.
pub struct Untried {
    remedy: Remedy,
    nests: Vec<Loop>,
    verdict: usize,
    remark: usize,
    probe: usize,
}

impl Walk<'_> {
    /// Comes right before a refusal is told.
    pub fn note_remedy(&mut self, nests: &[Loop], refusal: &Refusal) {
        let Some(remedy) = refusal.cause.remedy else { return };
        let told = &self.regions;
        let (verdict, remark, probe) = (told.findings.verdicts.len(), told.remarks.len(), told.probes.len());
        self.untried.push(Untried { remedy, nests: nests.to_vec(), verdict, remark, probe });
    }

    pub fn try_remedies(&mut self) {
        if !self.explains && !self.stages.analyses.has_remark_readers() {
            return;
        }
        for Untried { remedy, nests, verdict, remark, probe } in std::mem::take(&mut self.untried) {
            let Ok(Some(advice)) = guarded(|| self.stages.tried(remedy, &nests)) else { continue };
            let told = &mut self.regions;
            let before = told.findings.verdicts[verdict].clone();
            let after = Verdict { summary: format!("{}; {advice}", before.summary), advice: Some(advice), ..before };
            let probe = told.probes.get_mut(probe).map(|probe| &mut probe.description.verdict);
            probe
                .filter(|own| **own == told.findings.verdicts[verdict])
                .into_iter()
                .for_each(|own| *own = after.clone());
            told.remarks[remark].text.clone_from(&after.summary);
            told.findings.verdicts[verdict] = after;
        }
    }
}

impl Stages<'_> {
    fn tried(&self, remedy: Remedy, nests: &[Loop]) -> Option<String> {
        let (analyses, budget) = (self.analyses, self.options.budget);
        let gains = |scop: &Scop, target: &Target| {
            // The change may let LLVM vectorize the loops as they are, which its forecast does not know.
            let is_new = |Build { schedule, .. }: &Build| !schedule.tree.has_source_loops(&schedule.model);
            let proposal = Stages::new(analyses, self.options, target).propose(scop, &Solver::new(budget));
            proposal.is_ok_and(|proposal| proposal.builds.iter().any(is_new))
        };
        match remedy {
            Remedy::Restrict => scop::restricting(analyses, nests, budget, |scop| gains(scop, self.target)),
            // A cold function is optimized for size at any level.
            Remedy::Speed if analyses.function().has_attribute("cold") => None,
            Remedy::Speed => {
                let scop = self.model(nests, &Solver::new(budget)).ok()?;
                let advice = match scop::language_of(analyses, nests[0]) {
                    Language::Rust => "compile it with opt-level 2 or 3",
                    _ => "compile it with -O2 or -O3",
                };
                gains(&scop, &Target { optimizes_size: false, ..self.target.clone() }).then(|| advice.into())
            }
        }
    }
}
