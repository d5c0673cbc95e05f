//! New code for the usual values of a nest's run-time strides, each from a model and behind a guard of its own.

use super::claims::ScriptFile;
use super::matching::check_fresh;
use super::nest::{Proposal, Refusal};
use super::walk::Walk;
use crate::isl::Solver;
use crate::llvm::Loop;
use crate::panics::{self, guarded};
use crate::scop::{Scop, lift_for_step};

pub struct Strided {
    pub stride: i64,
    pub scop: Option<Scop>,
    pub outcome: Result<Proposal, Refusal>,
}

impl Walk<'_> {
    /// Generates them, which must come before the code of `scop` itself, since that may take any stride. `own` is the
    /// nest's script, if it has one.
    pub fn other_strides(&mut self, nests: &[Loop], scop: Option<&Scop>, own: Option<&ScriptFile>) -> Vec<Strided> {
        let Some(scop) = scop else { return Vec::new() };
        // The search does not go before a user's schedule that covers all strides, and JSCoP has no word for them.
        let is_pinned = own.is_some() || self.stages.options.export_jscop.is_some();
        let may_search = !own.is_some_and(ScriptFile::only_keeps) && (scop.assumes_step || !is_pinned);
        let mut all = Vec::new();
        for &stride in &scop.other_strides {
            let is_for_it = |file: &&ScriptFile| {
                let heading = &file.script.heading;
                heading.stride == Some(stride) && own.is_some_and(|own| own.script.heading.labels == heading.labels)
            };
            let file = self.strides.iter().position(is_for_it).map(|at| self.strides.remove(at));
            all.extend((may_search || file.is_some()).then(|| self.for_stride(nests, stride, file)));
        }
        all
    }

    fn for_stride(&mut self, nests: &[Loop], stride: i64, file: Option<&ScriptFile>) -> Strided {
        let budget = self.stages.options.budget.min(self.remaining_budget);
        let solver = file.map_or_else(|| Solver::new(budget), |file| self.stages.script_solver(&file.script));
        let lifted = guarded(|| {
            panics::if_asked("version");
            lift_for_step(self.stages.analyses, nests, &solver, Some(stride))
        });
        let scop = lifted.ok().and_then(Result::ok);
        let outcome = match (file, &scop) {
            (Some(file), Some(scop)) => {
                let fresh = check_fresh(&file.script.heading, scop).map_err(|cause| file.says(&cause));
                fresh.and_then(|()| self.obey(file, Some(scop))).unwrap_or_else(|cause| Err(self.refuse_file(cause)))
            }
            (None, Some(scop)) => self.generated(self.stages.propose_thriftily(scop, &solver)),
            (_, None) => Err(Refusal::of_whole("it has no model")),
        };
        self.remaining_budget -= if file.is_some() { 0 } else { budget - solver.remaining() };
        Strided { stride, scop, outcome }
    }
}
