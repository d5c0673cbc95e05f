//! What the cost model makes of a region at the sizes that `--estimate` names.

use super::candidates::{Candidate, Field};
use super::nest::Stages;
use crate::estimate::Cycles;
use crate::isl::Solver;
use crate::math::Var;
use crate::report::{Estimated, Estimates};
use crate::schedule::Guesses;
use crate::schedule::script::{Heading, body_text, fingerprint};
use crate::scop::Scop;

impl Stages<'_> {
    /// The candidates that the choice of versions weighs, and the search's best for each of the named sizes.
    pub fn estimates(&self, scop: &Scop, heading: Heading) -> Option<Estimates> {
        let fresh = || Solver::new(self.options.budget);
        let stages = self.using(self.main_set(scop));
        let mut field = Field::new(&stages, scop, &fresh()).ok()?;
        let unchanged = field.unchanged(&fresh()).ok()?;
        let source = unchanged.schedule.clone();
        let baseline = field.gather(unchanged, &fresh()).ok()?.or_else(|| field.baseline(source, &fresh()).ok())?;
        let at_values = |values: &Vec<(String, i64)>| {
            let known =
                values.iter().filter_map(|(name, value)| Some((field.proposer.names().sizes.get(name)?, *value)));
            field.space.with_values(scop, field.typical.clone(), &known.collect::<Vec<_>>())
        };
        let sizes: Vec<Guesses> = self.options.estimate.iter().map(at_values).collect();
        sizes.iter().for_each(|sizes| field.search(sizes, 0.0, &fresh()));

        let mean = |cycles: Cycles| (cycles.iter().sum::<f64>() / cycles.len() as f64).round();
        let estimated = |candidate: &Candidate| {
            let with_guard =
                |(cycles, sizes): (Option<Cycles>, &Guesses)| Some(mean(cycles?) + field.guard_cycles(sizes).round());
            let declared = candidate.schedule.names.declared();
            let heading = Heading { fingerprint: Some(fingerprint(scop)), declared, ..heading.clone() };
            Estimated {
                script: format!("{heading}\n{}", body_text(std::slice::from_ref(&candidate.version))),
                cycles: candidate.cycles(field.setting, &sizes).into_iter().zip(&sizes).map(with_guard).collect(),
            }
        };
        let values = |sizes: &Guesses| {
            let named = field.proposer.names().sizes.iter();
            named.map(|(name, size)| format!("{name}={}", sizes.value(Var::Param(*size)))).collect::<Vec<_>>().join(",")
        };
        Some(Estimates {
            sizes: sizes.iter().map(values).collect(),
            original: baseline.cycles(field.setting, &sizes).into_iter().map(mean).collect(),
            candidates: field.candidates.iter().filter(|candidate| !candidate.is_futile()).map(estimated).collect(),
        })
    }
}
