//! A polyhedral loop-nest optimizer for LLVM.
//!
//! `pipeline` takes each loop nest through these stages, all of which work on plain data:
//!
//! 1. `scop` models the nest, or says why it cannot.
//! 2. `schedule` orders the model's instances, has the order checked, and lowers it to a `program`.
//! 3. `vectorize` turns the program into a plan of recipes.
//! 4. `guard` reduces what the model assumes to run-time checks.
//! 5. `codegen`, with `expander`, `outline` and `scaffold`, builds the new code apart from the function, and last installs it.
//!
//! `jscop` can put a user's order in the place of step 2's search, and `report` tells what became of each nest.

mod cli;
mod codegen;
mod driver;
mod expander;
mod guard;
mod isl;
mod jscop;
mod llvm;
mod math;
pub mod options;
mod outline;
mod output;
mod panics;
mod pipeline;
mod plugin;
mod program;
#[cfg(test)]
#[path = "../test/fuzz/random.rs"]
mod random;
mod report;
mod scaffold;
mod schedule;
mod scop;
mod selection;
mod session;
mod target;
mod vectorize;

pub use cli::run_command_line;
use llvm::Analyses;
use pipeline::{Findings, Request};

#[derive(Default)]
pub(crate) struct Outcome {
    pub changed: bool,
    pub findings: Findings,
}

/// Runs the whole pipeline on one function, which is in simple loop form and LCSSA.
pub(crate) fn optimize(analyses: &Analyses, request: &Request) -> Outcome {
    let function = analyses.function();
    if function.pointer_bytes() != 8 || !selection::is_selected(function, request.options) {
        return Outcome::default();
    }
    let outcome = panics::guarded(|| {
        let pairs = llvm::SplitPairs::new(function);
        let pipeline::Regions { generated, findings } = pipeline::regions(analyses, request);
        let changed = !generated.is_empty();
        if changed {
            pairs.keep();
        }
        codegen::install(function, generated);
        Outcome { changed, findings }
    });
    // Each stage catches its own failures. After any other, the analyses cannot be trusted to hold.
    outcome.unwrap_or(Outcome { changed: true, findings: Findings::default() })
}
