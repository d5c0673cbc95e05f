//! Takes one function from its loops to installed code, or leaves it as it was.

use crate::deferral::Deferral;
use crate::llvm::{Analyses, SplitPairs};
use crate::lulls::separate_lulls;
use crate::pipeline::{self, Findings, Regions, Request};
use crate::specialize::specialize;
use crate::{codegen, panics, profile, selection};

#[derive(Default)]
pub struct Outcome {
    pub changed: bool,
    pub findings: Findings,
}

/// Runs the whole pipeline on one function, which is in simple loop form and LCSSA.
///
/// After a panic in any stage nothing that the pass has concluded can be trusted, so the function stays as it was.
pub fn optimize(analyses: &Analyses, request: &Request) -> Outcome {
    let function = analyses.function();
    if !selection::is_selected(function, request.options) {
        return Outcome::default();
    }
    let specialized = panics::guarded(|| specialize(analyses)).ok().flatten();
    let separated = panics::guarded(|| separate_lulls(specialized.as_ref().unwrap_or(analyses))).ok().flatten();
    let specialized = separated.or(specialized);
    let analyses = specialized.as_ref().unwrap_or(analyses);
    let attempt = panics::guarded(|| {
        let pairs = SplitPairs::new(function);
        let Regions { generated, deferrals, audits, probes, findings, remarks } = pipeline::regions(analyses, request);
        if let Some(sentence) = panics::first_panic() {
            return Err(sentence);
        }
        let has_other_calls = !probes.is_empty() || !deferrals.is_empty();
        let changed = !generated.is_empty() || has_other_calls;
        deferrals.into_iter().for_each(Deferral::install);
        if changed && request.options.check_model {
            drop(generated);
            audits.iter().for_each(|audit| audit.instrument(analyses));
            pairs.keep();
        } else if changed {
            if !probes.is_empty() {
                profile::instrument(analyses, &probes, &generated);
            }
            codegen::install(function, generated, pairs, has_other_calls);
        }
        Ok((Outcome { changed, findings }, remarks))
    });
    let (outcome, remarks) = attempt.and_then(|result| result).unwrap_or_else(|sentence| {
        let Regions { findings, remarks, .. } = pipeline::leave_alone(analyses, request, &sentence);
        (Outcome { changed: false, findings }, remarks)
    });
    remarks.iter().for_each(|remark| remark.tell(analyses));
    Outcome { changed: outcome.changed || specialized.is_some(), ..outcome }
}
