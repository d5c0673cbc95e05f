//! A polyhedral loop-nest optimizer for LLVM.
//!
//! `pipeline` takes each loop nest through these stages, all of which work on plain data:
//!
//! 1. `scop` models the nest, or says why it cannot.
//! 2. `schedule` orders the model's instances, has the order checked, and lowers it to a `program`.
//! 3. `vectorize` turns the program into a plan of recipes, which `verify` runs against the model.
//! 4. `estimate` prices the plans for a few shapes, and `versions` decides which runs at which sizes.
//! 5. `guard` reduces what the model assumes to run-time checks.
//! 6. `codegen`, with `expander`, `outline` and `scaffold`, builds the new code as a subfunction, and installs a call.
//!
//! A user's script or `jscop` file can take the place of step 2's search, and `report` tells what became of each nest.

// The command line uses only what the library makes public.
extern crate self as polynest;

mod audit;
pub mod cli;
mod codegen;
mod deferral;
mod dispatch;
pub mod driver;
mod estimate;
mod expander;
mod folders;
mod guard;
pub mod input;
mod isl;
mod jscop;
mod llvm;
mod lulls;
mod machine;
mod markers;
mod math;
mod notice;
mod optimize;
pub mod options;
mod outline;
pub mod output;
mod panics;
mod pipeline;
mod plain;
mod plugin;
pub mod profile;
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
mod specialize;
mod target;
pub mod trials;
pub mod tune;
mod vectorize;
mod verify;
mod versions;

pub use llvm::show_remarks;
pub use plugin::REPORT_VARIABLE;
pub use report::{Verdict, dot as verdicts_as_dot, json as verdicts_as_json, text as verdicts_as_text};
pub use session::Session;

/// The search makes millions of small, short-lived values, on which the C library's allocator takes a quarter of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// This crate's version, with those of the libraries that it runs on.
pub fn version() -> String {
    let isl = isl::version().replacen('-', " ", 1);
    format!("{} (LLVM {}, {isl})", env!("CARGO_PKG_VERSION"), llvm::version())
}
