//! Takes one region through every stage, as far as it gets.

use crate::codegen::{self, Generated};
use crate::guard::{self, Guard};
use crate::isl::Solver;
use crate::llvm::{Analyses, Loop};
use crate::options::Options;
use crate::panics::guarded;
use crate::schedule::describe::Cause;
use crate::schedule::{self, Schedule};
use crate::scop::{self, Hints, Scop};
use crate::target::Target;
use crate::vectorize::{self, Plan};

/// Loops that keep their order must gain this much from our vector plan over LLVM's.
const WORTHWHILE_VECTOR_GAIN: f64 = 1.2;
/// A new order whose loops all stay scalar must gain this much, since its estimate may have counted on vectors.
const WORTHWHILE_SCALAR_GAIN: f64 = 1.5;

/// A checked way of running a region that promises to be faster.
pub struct Proposal {
    pub schedule: Schedule,
    pub plan: Plan,
    pub guard: Guard,
    pub gain: Option<f64>,
    /// The file that the schedule was imported from.
    pub origin: Option<String>,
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
            cause: Cause { reason: rejection.to_string(), location: rejection.location, advice: rejection.advice() },
            notes: Vec::new(),
            leaves_inner_loops: true,
        })
    }

    pub fn propose(&self, scop: &Scop, solver: &Solver) -> Result<Proposal, Refusal> {
        guarded(|| self.plan_within_size(scop, solver)).map_err(Refusal::of_whole)?
    }

    /// Narrower vectors make smaller register tiles and transposes, so they are tried where the code is too large.
    fn plan_within_size(&self, scop: &Scop, solver: &Solver) -> Result<Proposal, Refusal> {
        let fits = |proposal: &Proposal| codegen::size(&proposal.plan, &proposal.guard, &self.setting(&[])).is_ok();
        let widest = self.plan(scop, solver)?;
        if fits(&widest) || self.options.vector_width.is_some() {
            return Ok(widest);
        }
        let narrower = std::iter::successors(self.target.narrowed(), Target::narrowed).find_map(|target| {
            let mut proposal = Stages { target: &target, ..*self }.plan(scop, solver).ok().filter(fits)?;
            proposal.plan.add_note("wider vectors would need more code than the budget allows".into());
            Some(proposal)
        });
        Ok(narrower.unwrap_or(widest))
    }

    fn setting<'s>(&'s self, earlier: &'s [Generated]) -> codegen::Setting<'s> {
        codegen::Setting { analyses: self.analyses, target: self.target, earlier, budget: self.options.budget }
    }

    fn plan(&self, scop: &Scop, solver: &Solver) -> Result<Proposal, Refusal> {
        let is_asked_for = |hints: Hints| hints.vectorize == Some(true) || hints.width.is_some_and(|width| width > 1);
        let is_forced = self.options.force || scop.loops.iter().any(|source| is_asked_for(source.hints));
        if self.target.optimizes_size && !is_forced {
            let reason = "the function is optimized for size, so it gets no run-time checks and no second version";
            let cause = Cause { advice: Some("compile it with -O2 or -O3".into()), ..Cause::new(reason) };
            return Err(Refusal { cause, notes: Vec::new(), leaves_inner_loops: false });
        }
        let mut schedule = schedule::choose(scop, self.target, self.options, solver).map_err(Refusal::of_whole)?;
        let plan = vectorize::plan(&schedule.program, self.target, self.options, solver).map_err(Refusal::of_whole)?;
        let keeps_order = schedule.steps.is_empty();
        let gain = if keeps_order { plan.gain_over_llvm() } else { schedule.old_cycles / schedule.new_cycles };
        let has_threads = schedule.tree.bands().iter().any(|band| band.is_parallel);
        let is_marginal = match keeps_order {
            true => gain < WORTHWHILE_VECTOR_GAIN,
            false => gain < WORTHWHILE_SCALAR_GAIN && plan.deepest_kernels().is_empty() && !has_threads,
        };
        if is_marginal && !is_forced {
            let cause = schedule.note.as_ref().map_or_else(|| schedule.why_unchanged.clone(), Cause::new);
            return Err(Refusal { cause, notes: plan.notes().to_vec(), leaves_inner_loops: schedule.note.is_some() });
        }
        if keeps_order && !is_forced {
            schedule::demand_length(&mut schedule.program.scop, plan.least_length());
        }
        let guard = guard::plan(&schedule.program, solver).map_err(Refusal::of_whole)?;
        Ok(Proposal { schedule, plan, guard, gain: Some(gain), origin: None })
    }

    pub fn generate(
        &self,
        Proposal { schedule, plan, guard, .. }: &Proposal,
        others: &[Generated],
    ) -> Result<Generated, Refusal> {
        let mut generated =
            codegen::generate(&self.setting(others), &schedule.program, guard, plan).map_err(Refusal::of_whole)?;
        if self.options.count_runs {
            generated.count_runs();
        }
        Ok(generated)
    }
}
