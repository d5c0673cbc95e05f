//! Takes one region through every stage, as far as it gets.

use std::path::Path;
use std::rc::Rc;

use super::reserves::Reserves;
use crate::codegen::{self, Generated, Turn};
use crate::dispatch::Dispatch;
use crate::guard::Guard;
use crate::isl::{Failure, Solver};
use crate::llvm::{Analyses, Loop};
use crate::markers;
use crate::options::{DEFAULT_BUDGET, Options};
use crate::panics::{self, guarded};
use crate::profile::may_profile;
use crate::scaffold::control::LULL;
use crate::scaffold::outcome::Checks;
use crate::schedule::script::steps::{Budget, Instructions, Regular, Vectors};
use crate::schedule::script::{Line, Settings, Version};
use crate::schedule::{Cause, Remedy, Schedule};
use crate::scop::{self, Reason, Scop};
use crate::target::Target;
use crate::vectorize::{self, Plan};
use crate::verify::{self, Effort};

/// A user's file was asked for, and has no search to cut short, so it may take the budget of this many nests.
pub const BUDGETS_PER_FILE: u64 = 10;
/// The new code of a user's file may be this many times the usual limit, as one for AVX-512 is on SSE2.
const SIZES_PER_FILE: u64 = 4;

/// A checked way of running a region that promises to be faster.
pub struct Proposal {
    /// One for each version that has new code, in the script's order, and the one that the verdict tells of.
    pub builds: Vec<Build>,
    pub main: usize,
    pub gain: Option<f64>,
    /// The estimated cycles of the original loops and of the new ones, if the search has chosen these for typical sizes.
    pub cycles: Option<(f64, f64)>,
    /// The sizes that `gain` is for, unless they are the typical ones.
    pub unusual_sizes: Option<String>,
    /// The file that the schedule was imported from.
    pub origin: Option<String>,
    pub versions: Vec<Version>,
}

/// All that the code of one version is made from.
pub struct Build {
    pub schedule: Schedule,
    pub plan: Plan,
    pub guard: Guard,
    pub settings: Settings,
    /// The line of a user's script that it starts at.
    pub at: usize,
}

impl Proposal {
    /// The last version of a user's file stands for all, as it is the most general.
    pub fn of_file(builds: Vec<Build>, versions: Vec<Version>, path: &Path) -> Option<Self> {
        let (main, origin) = (builds.len().checked_sub(1)?, Some(path.display().to_string()));
        Some(Self { builds, main, gain: None, cycles: None, unusual_sizes: None, origin, versions })
    }

    pub fn main(&self) -> &Build {
        &self.builds[self.main]
    }
}

/// Why a region stays as it is.
pub struct Refusal {
    pub cause: Box<Cause>,
    pub notes: Vec<String>,
    /// Whether the loops inside it might still be improved one by one.
    pub leaves_inner_loops: bool,
}

impl Refusal {
    pub fn of_whole(reason: impl ToString) -> Self {
        Self { cause: Cause::new(reason).into(), notes: Vec::new(), leaves_inner_loops: true }
    }
}

#[derive(Clone)]
pub struct Stages<'a> {
    pub analyses: &'a Analyses,
    pub options: &'a Options,
    /// What new code is planned for, and what the original loops are compiled for.
    pub target: &'a Target,
    pub own_target: &'a Target,
    pub dispatch: Rc<Dispatch>,
    pub reserves: Rc<Reserves>,
    /// Nothing unless the function is to be profiled.
    pub checks: Option<Rc<Checks>>,
}

impl<'a> Stages<'a> {
    pub fn new(analyses: &'a Analyses, options: &'a Options, target: &'a Target) -> Self {
        let checks = (options.profile && may_profile(analyses)).then(Rc::default);
        let (dispatch, reserves) = (Rc::new(Dispatch::of(analyses, target)), Rc::new(Reserves::new(options.budget)));
        Self { analyses, options, target, own_target: target, dispatch, reserves, checks }
    }

    pub fn model(&self, nests: &[Loop], solver: &Solver) -> Result<Scop, Refusal> {
        if let Some(reason) = markers::obstacle(self.analyses, nests) {
            return Err(Refusal { leaves_inner_loops: !markers::is_skipped(nests[0]), ..Refusal::of_whole(reason) });
        }
        if nests.iter().flat_map(|&nest| self.analyses.inner_loops(Some(nest))).any(|it| it.hint(LULL).is_some()) {
            return Err(Refusal::of_whole("some of its steps make a call, so those between have a loop of their own"));
        }
        let lifted = guarded(|| scop::lift(self.analyses, nests, solver)).map_err(Refusal::of_whole)?;
        lifted.map_err(|rejection| Refusal {
            cause: Box::new(Cause {
                reason: rejection.to_string(),
                location: self.analyses.handles.location(rejection.location),
                advice: rejection.advice(self.analyses, nests),
                remedy: matches!(rejection.reason, Reason::UnboundedIndex(_)).then_some(Remedy::Restrict),
                gain: None,
            }),
            notes: Vec::new(),
            leaves_inner_loops: true,
        })
    }

    pub fn propose(&self, scop: &Scop, solver: &Solver) -> Result<Proposal, Refusal> {
        if !self.options.force && self.is_forced(scop) {
            let options = &Options { force: true, ..self.options.clone() };
            return Stages::new(self.analyses, options, self.target).propose(scop, solver);
        }
        let proposal = guarded(|| {
            self.choose_for_processors(scop, solver).or_else(|refusal| self.if_regular(scop, solver).ok_or(refusal))
        })
        .map_err(Refusal::of_whole)??;
        for build in &proposal.builds {
            self.verify(scop, build, Effort::of(self.options)).map_err(Refusal::of_whole)?;
        }
        Ok(proposal)
    }

    pub(super) fn is_forced(&self, scop: &Scop) -> bool {
        let outermost = scop.loops.iter().find_map(|source| source.original);
        outermost.is_some_and(|nest| markers::is_forced(self.analyses.handles.source_loop(nest)))
    }

    /// What does not pay on every table of neighbours may on those that count up by one.
    fn if_regular(&self, scop: &Scop, solver: &Solver) -> Option<Proposal> {
        let mut proposal = self.choose_for_processors(&scop.with_regular_tables()?, solver).ok()?;
        proposal.versions.iter_mut().for_each(|version| version.lines.insert(0, Line::new(Regular)));
        Some(proposal)
    }

    /// The machine instructions of its versions, roughly.
    pub fn size(&self, proposal: &Proposal) -> usize {
        proposal.builds.iter().filter_map(|build| self.build_size(build, false)).sum()
    }

    /// Nothing if they are more than the budget allows.
    pub(super) fn build_size(&self, Build { plan, guard, settings, .. }: &Build, is_from_file: bool) -> Option<usize> {
        codegen::size(plan, guard, &self.setting(settings, is_from_file, self.using(settings.set()).target, &[])).ok()
    }

    /// Runs a plan against the model as it was lifted, before any loosening.
    pub fn verify(
        &self,
        scop: &Scop,
        Build { schedule, plan, settings, .. }: &Build,
        effort: Effort,
    ) -> Result<(), String> {
        guarded(|| verify::check(scop, &schedule.program, plan, self.using(settings.set()).target, effort))?
            .map(drop)
            .inspect_err(|fault| panics::record(fault))
    }

    pub(super) fn setting<'s>(
        &'s self,
        of: &Settings,
        is_from_file: bool,
        target: &'s Target,
        earlier: &'s [Generated],
    ) -> codegen::Setting<'s> {
        let budget = self.options.budget.max(of.budget.unwrap_or(0));
        let budget = budget.saturating_mul(if is_from_file { SIZES_PER_FILE } else { 1 });
        codegen::Setting {
            analyses: self.analyses,
            target,
            earlier,
            budget,
            least_threads: of.least_threads,
            continues_script: false,
            checks: self.checks.as_deref(),
            turn: None,
        }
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
        let set = self.target.extension.as_ref().map(|wider| Line::new(Instructions(wider.set)));
        let settings = set.into_iter().chain(budget).chain((vectors != Vectors::default()).then(|| Line::new(vectors)));
        Version { lines: settings.chain(schedule.lines.iter().cloned()).collect(), ..Version::default() }
    }

    /// The code for one of a proposal's builds, after that for those before it.
    pub fn generate(
        &self,
        proposal: &Proposal,
        at: usize,
        turn: Option<&Turn>,
        others: &[Generated],
    ) -> Result<Generated, Refusal> {
        let Build { schedule, plan, guard, settings, .. } = &proposal.builds[at];
        let target = self.using(settings.set()).target.limited(None, settings.vectors.fixed);
        let setting = self.setting(settings, proposal.origin.is_some(), &target, others);
        let setting = codegen::Setting { continues_script: at > 0 && turn.is_none(), turn, ..setting };
        let generated = codegen::generate(&setting, &schedule.program, guard, plan);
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
