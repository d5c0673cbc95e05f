//! Chooses a new order for a model's statement instances, has it checked, and lowers it to loops.

mod check;
mod cost;
mod dependence;
pub mod describe;
mod guess;
pub mod imported;
mod loosen;
mod lower;
mod operands;
mod parallel;
mod search;
mod shape;
mod times;
mod tree;
mod work;

use std::fmt;

use crate::isl::{Failure, Solver};
use crate::options::Options;
use crate::program::Program;
use crate::scop::{Assumption, Hazard, Scop, Stage};
use crate::target::Target;
use cost::Model;
pub use dependence::{Dependence, dependences};
use lower::Obstacle;
use search::Search;
pub use times::source_times;
pub use tree::{BandKind, Tree};
pub use work::demand_length;

/// The estimate is rough, so a new order must promise this much.
const WORTHWHILE_GAIN: f64 = 1.15;
/// Running the guard.
const GUARD_CYCLES: f64 = 30.0;
const CYCLES_PER_CHECK: f64 = 6.0;
/// What each new instruction adds if it has to come from memory. New code must pay even then.
const UNCACHED_INSTRUCTION_CYCLES: f64 = 7.0;

pub struct Schedule {
    pub program: Program,
    /// The order that was checked, and the statements that it speaks of.
    pub tree: Tree,
    pub model: Scop,
    /// What was changed; empty where the source's order is the best that was found.
    pub steps: Vec<describe::Step>,
    /// Estimated cycles of the original loops as LLVM would compile them, and of the new ones.
    pub old_cycles: f64,
    pub new_cycles: f64,
    /// Why a better order may have been missed.
    pub note: Option<Setback>,
    /// What holds the loops back, for when they stay as they are.
    pub why_unchanged: describe::Cause,
}

#[derive(Clone, Debug)]
pub enum Setback {
    Solver(Failure),
    /// The checker refused what the search proposed.
    Refused(String),
    Shapeless,
    TooMuchScratch,
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        Self::Solver(failure)
    }
}

impl From<Obstacle> for Setback {
    fn from(obstacle: Obstacle) -> Self {
        match obstacle {
            Obstacle::Solver(failure) => Self::Solver(failure),
            Obstacle::Shapeless => Self::Shapeless,
            Obstacle::TooMuchScratch => Self::TooMuchScratch,
        }
    }
}

impl check::Fault {
    fn setback(self, scop: &Scop, dependences: &[Dependence]) -> Setback {
        match self {
            Self::Undecided(failure) => Setback::Solver(failure),
            Self::Broken(at) => {
                Setback::Refused(format!("it breaks a dependence on {}", scop[dependences[at].array].name))
            }
            Self::Uncovered(statement) => Setback::Refused(format!("it misses instances of statement {}", statement.0)),
        }
    }
}

impl fmt::Display for Setback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Solver(failure) => failure.fmt(f),
            Self::Refused(cause) => write!(f, "the checker refused the new order: {cause}"),
            Self::Shapeless => f.write_str("the bounds of the new loops could not be computed"),
            Self::TooMuchScratch => f.write_str("the new order would need more scratch memory than the arrays take"),
        }
    }
}

/// The best schedule, whose program may have other statements than `scop`.
pub fn choose(scop: &Scop, target: &Target, options: &Options, solver: &Solver) -> Result<Schedule, Setback> {
    let loose =
        loosen::loosened(scop, options, solver)?.and_then(|loose| reorder(&loose, target, options, solver).ok());
    loose.filter(|schedule| !schedule.steps.is_empty()).map_or_else(|| reorder(scop, target, options, solver), Ok)
}

/// The best schedule for the statements as they are.
pub fn reorder(scop: &Scop, target: &Target, options: &Options, solver: &Solver) -> Result<Schedule, Setback> {
    let dependences = dependence::dependences(scop, solver)?;
    let guesses = guess::Guesses::new(scop, options.parallel);
    let model = Model { scop, target, guesses: &guesses, is_for_llvm: false, has_threads: options.parallel, cap: None };
    let search = Search::new(model, &dependences, options, solver);
    let source = search.source_tree().ok_or(Setback::Shapeless)?;
    let plain = Model { is_for_llvm: true, has_threads: false, ..model };
    let chooser =
        Chooser { model, plain, source: &source, search: &search, dependences: &dependences, options, solver };

    let mut note = None;
    if let Some(best) = search.best_tree() {
        let gain =
            plain.cycles(&source, &[]) / (model.cycles(&best, &[]) + model.row_checks() + chooser.overhead(&best));
        note = search.is_exhausted().then_some(Setback::Solver(Failure::OverBudget));
        if options.force || gain >= WORTHWHILE_GAIN {
            match chooser.finish(best) {
                Ok(schedule) => return Ok(Schedule { note, ..schedule }),
                Err(setback) => note = Some(setback),
            }
        }
    }
    chooser.finish(source.clone()).map(|schedule| Schedule { note, ..schedule })
}

struct Chooser<'a> {
    model: Model<'a>,
    /// The model of what LLVM makes of the source.
    plain: Model<'a>,
    source: &'a Tree,
    search: &'a Search<'a>,
    dependences: &'a [Dependence],
    options: &'a Options,
    solver: &'a Solver,
}

impl Chooser<'_> {
    fn overhead(&self, tree: &Tree) -> f64 {
        let fixed = |tree| cost::fixed_cycles(self.model.scop, tree, &[], UNCACHED_INSTRUCTION_CYCLES);
        GUARD_CYCLES
            + CYCLES_PER_CHECK * self.model.scop.stages.len() as f64
            + (fixed(tree) - fixed(self.source)).max(0.0)
    }

    fn finish(&self, mut tree: Tree) -> Result<Schedule, Setback> {
        let (model, original) = (&self.model, self.model.scop);
        let mut scop = original.clone();
        let mut threading = parallel::Threading {
            model,
            search: self.search,
            scop: &mut scop,
            is_forced: self.options.force,
            conditions: Vec::new(),
        };
        let has_threads = self.options.parallel && threading.apply(&mut tree, &mut Vec::new());
        let conditions = threading.conditions;

        check::check(original, self.dependences, &tree, self.solver)
            .map_err(|fault| fault.setback(original, self.dependences))?;
        let steps = describe::steps(original, self.source, &tree);
        let serial = Model { has_threads: false, ..*model }.cycles(&tree, &[]);
        if has_threads && !self.options.force && self.plain.cycles(self.source, &[]) < WORTHWHILE_GAIN * serial {
            // Threads are all that is gained, so without work for them the original loops run.
            let idle = conditions.iter().map(|(_, condition)| condition.negated()).collect();
            scop.stages.push(Stage::Assume(Assumption::Never { set: idle, what: Hazard::TooLittleWork }));
        } else if !self.options.force && !steps.is_empty() {
            work::demand_work(&mut scop, (&self.plain, self.source), (model, &tree), self.overhead(&tree));
        }
        let program = lower::lower(scop, &tree, &conditions, model, self.solver)?;
        let (old_cycles, new_cycles) =
            (self.plain.cycles(self.source, &[]), Model { has_threads, ..*model }.cycles(&tree, &[]));
        let why_unchanged = describe::why_unchanged(original, self.source, self.dependences);
        Ok(Schedule {
            program,
            model: original.clone(),
            tree,
            steps,
            old_cycles,
            new_cycles,
            note: None,
            why_unchanged,
        })
    }
}
