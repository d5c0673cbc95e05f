//! A polyhedral loop-nest optimizer for LLVM.

mod cli;
mod codegen;
mod driver;
mod expander;
mod guard;
mod isl;
mod llvm;
mod math;
pub mod options;
mod outline;
mod plugin;
mod program;
mod report;
mod schedule;
mod scop;
mod selection;
mod target;
mod vectorize;

pub use cli::run_command_line;
use llvm::Analyses;
use options::Options;
use report::Verdict;

#[derive(Default)]
pub(crate) struct Outcome {
    pub changed: bool,
    pub verdicts: Vec<Verdict>,
}

/// Runs the whole pipeline on one function, which is in simple loop form and LCSSA.
pub(crate) fn optimize(_analyses: &Analyses, _options: &Options) -> Outcome {
    Outcome::default()
}
