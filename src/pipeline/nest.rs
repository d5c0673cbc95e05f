//! Takes one region through every stage, as far as it gets.

use crate::codegen::{self, Generated};
use crate::guard::{self, Guard};
use crate::isl::{Failure, Solver};
use crate::llvm::{Analyses, Loop};
use crate::options::{DEFAULT_BUDGET, Options};
use crate::panics::{self, guarded};
use crate::schedule::script::steps::{Budget, Vectors};
use crate::schedule::script::{Line, Settings, Version};
use crate::schedule::{self, Cause, Choice, Schedule};
use crate::scop::{self, Scop};
use crate::target::Target;
use crate::vectorize::{self, Note, Plan};
use crate::verify::{self, Effort};

/// Loops that keep their order must gain this much from our vector plan over LLVM's.
const WORTHWHILE_VECTOR_GAIN: f64 = 1.2;
/// A new order whose loops all stay scalar must gain this much, since its estimate may have counted on vectors.
const WORTHWHILE_SCALAR_GAIN: f64 = 1.5;
/// A user's file was asked for, and has no search to cut short, so it may take the budget of this many nests.
pub const BUDGETS_PER_FILE: u64 = 10;
/// The new code of a user's file may be this many times the usual limit, as one for AVX-512 is on SSE2.
const SIZES_PER_FILE: u64 = 4;

/// A checked way of running a region that promises to be faster.
pub struct Proposal {
    pub schedule: Schedule,
    pub plan: Plan,
    pub guard: Guard,
    pub gain: Option<f64>,
    /// The estimated cycles of the original loops and of the new ones, if the search has chosen these.
    pub cycles: (f64, f64),
    /// The file that the schedule was imported from.
    pub origin: Option<String>,
    /// The script that it is one version of, and that version's settings.
    pub versions: Vec<Version>,
    pub settings: Settings,
}

/// Why a region stays as it is.
pub struct Refusal {
    pub cause: Cause,
    pub notes: Vec<String>,
    /// Whether the loops inside it might still be improved one by one.
    pub leaves_inner_loops: bool,
}

impl Refusal {
    pub fn of_whole(reason: impl ToString) -> Self {
        Self { cause: Cause::new(reason), notes: Vec::new(), leaves_inner_loops: true }
    }
}

pub struct Stages<'a> {
    pub analyses: &'a Analyses,
    pub options: &'a Options,
    pub target: &'a Target,
}

impl Stages<'_> {
    pub fn model(&self, nests: &[Loop], solver: &Solver) -> Result<Scop, Refusal> {
        let lifted = guarded(|| scop::lift(self.analyses, nests, solver)).map_err(Refusal::of_whole)?;
        lifted.map_err(|rejection| Refusal {
            cause: Cause {
                reason: rejection.to_string(),
                location: self.analyses.handles.location(rejection.location),
                advice: rejection.advice(self.analyses),
            },
            notes: Vec::new(),
            leaves_inner_loops: true,
        })
    }

    pub fn propose(&self, scop: &Scop, solver: &Solver) -> Result<Proposal, Refusal> {
        let proposal = guarded(|| self.plan_within_size(scop, solver)).map_err(Refusal::of_whole)??;
        self.verify(scop, &proposal, Effort::of(self.options)).map_err(Refusal::of_whole)?;
        Ok(proposal)
    }

    /// Runs a plan against the model as it was lifted, before any loosening.
    pub fn verify(
        &self,
        scop: &Scop,
        Proposal { schedule, plan, .. }: &Proposal,
        effort: Effort,
    ) -> Result<(), String> {
        guarded(|| verify::check(scop, &schedule.program, plan, self.target, effort))?
            .map(drop)
            .inspect_err(|fault| panics::record(fault))
    }

    /// Narrower vectors make smaller register tiles and transposes, so they are tried where the code is too large.
    fn plan_within_size(&self, scop: &Scop, solver: &Solver) -> Result<Proposal, Refusal> {
        let fits = |it: &Proposal| codegen::size(&it.plan, &it.guard, &self.setting(it, self.target, &[])).is_ok();
        let widest = self.plan(scop, None, solver)?;
        if fits(&widest) || self.options.vector_width.is_some() {
            return Ok(widest);
        }
        for bits in self.target.narrower_bits() {
            if let Some(mut proposal) = self.plan(scop, Some(bits), solver).ok().filter(fits) {
                proposal.plan.add_note("wider vectors would need more code than the budget allows".into());
                return Ok(proposal);
            }
        }
        Ok(widest)
    }

    fn setting<'s>(&'s self, of: &Proposal, target: &'s Target, earlier: &'s [Generated]) -> codegen::Setting<'s> {
        let budget = self.options.budget.max(of.settings.budget.unwrap_or(0));
        let budget = budget.saturating_mul(if of.origin.is_some() { SIZES_PER_FILE } else { 1 });
        codegen::Setting { analyses: self.analyses, target, earlier, budget }
    }

    /// What the options ask of the vectorizer.
    pub(super) fn vectors(&self, bits: Option<u32>) -> Vectors {
        let Options { force, no_scalable, vector_width, .. } = *self.options;
        Vectors { always: force, fixed: no_scalable, lanes: vector_width, bits }
    }

    pub(super) fn vector_plan(&self, schedule: &Schedule, vectors: Vectors, solver: &Solver) -> Result<Plan, Failure> {
        vectorize::plan(&schedule.program, &self.target.limited(vectors.bits, vectors.fixed), vectors, solver)
    }

    /// A schedule's steps, after those that stand for the options, so that they give the same code without them.
    pub(super) fn version_of(&self, schedule: &Schedule, vectors: Vectors) -> Version {
        let budget = Some(self.options.budget).filter(|&budget| budget > DEFAULT_BUDGET);
        let budget = budget.map(|budget| Line::new(Budget { operations: budget.try_into().unwrap_or(i64::MAX) }));
        let settings = budget.into_iter().chain((vectors != Vectors::default()).then(|| Line::new(vectors)));
        Version { lines: settings.chain(schedule.lines.iter().cloned()).collect(), ..Version::default() }
    }

    fn plan(&self, scop: &Scop, bits: Option<u32>, solver: &Solver) -> Result<Proposal, Refusal> {
        let is_forced = self.options.force;
        let is_asked_for = scop.loops.iter().any(|source| source.hints.asks_for_vectors());
        if self.target.optimizes_size && !is_forced && !is_asked_for {
            let reason = "the function is optimized for size, so it gets no run-time checks and no second version";
            let cause = Cause { advice: Some("compile it with -O2 or -O3".into()), ..Cause::new(reason) };
            return Err(Refusal { cause, notes: Vec::new(), leaves_inner_loops: false });
        }
        if schedule::has_wide_remainder_bound(scop) {
            return Err(Refusal::of_whole("a loop is bounded by a large remainder of an outer counter"));
        }
        let (vectors, target) = (self.vectors(bits), self.target.limited(bits, false));
        let Choice {
            mut schedule,
            conditions,
            rows,
            keeps_order,
            old_cycles,
            new_cycles,
            is_llvm_ahead,
            why_unchanged,
        } = schedule::choose(scop, &target, self.options, solver).map_err(Refusal::of_whole)?;
        let plan = self.vector_plan(&schedule, vectors, solver).map_err(Refusal::of_whole)?;
        let gain = if keeps_order { plan.gain_over_llvm() } else { old_cycles / new_cycles };
        let has_threads = schedule.tree.bands().iter().any(|band| band.is_parallel);
        let is_scalar = plan.deepest_kernels().is_empty() && !has_threads;
        let least_gain = match keeps_order {
            true => WORTHWHILE_VECTOR_GAIN,
            false if is_scalar => WORTHWHILE_SCALAR_GAIN,
            false => 1.0,
        };
        // The vector plan's estimate of LLVM's code knows nothing of what a pragma allows.
        if is_llvm_ahead && (keeps_order || gain < least_gain) && !is_forced {
            return Err(Refusal::of_whole(
                "a pragma lets LLVM vectorize it, and no other order is estimated to beat that",
            ));
        }
        if gain < least_gain && !is_forced {
            let cause = schedule.note.as_ref().map_or(why_unchanged, Cause::new);
            // Where a line is to blame, that a loop stays scalar is no news.
            let is_news = |note: &Note| cause.location.is_none() || !matches!(note, Note::StaysScalar(..));
            let notes = plan.notes(&schedule.program.scop, is_news);
            return Err(Refusal { cause, notes, leaves_inner_loops: schedule.note.is_some() });
        }
        let mut version = self.version_of(&schedule, vectors);
        version.require(conditions);
        if !is_forced {
            version.require(rows.iter().filter_map(|visits| visits.demand(&schedule.model, &schedule.names, gain)));
        }
        if keeps_order && !is_forced {
            version.require(schedule::demand_length(&schedule.model, &schedule.names, plan.least_length()));
        }
        let (settings, versions) = (version.settings(), vec![version]);
        schedule.restrict(&versions).map_err(Refusal::of_whole)?;
        let guard = guard::plan(&schedule.program, solver).map_err(Refusal::of_whole)?;
        Ok(Proposal {
            schedule,
            plan,
            guard,
            gain: Some(gain),
            cycles: (old_cycles, new_cycles),
            origin: None,
            versions,
            settings,
        })
    }

    pub fn generate(&self, proposal: &Proposal, others: &[Generated]) -> Result<Generated, Refusal> {
        let Proposal { schedule, plan, guard, settings, .. } = proposal;
        let target = self.target.limited(None, settings.vectors.fixed);
        let generated = codegen::generate(&self.setting(proposal, &target, others), &schedule.program, guard, plan);
        if let Err(fault @ codegen::Error::Internal(_)) = &generated {
            panics::record(&fault.to_string());
        }
        let mut generated = generated.map_err(Refusal::of_whole)?;
        if self.options.count_runs {
            generated.count_runs();
        }
        Ok(generated)
    }
}
