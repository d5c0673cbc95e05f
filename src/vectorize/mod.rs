//! Plans the code for scheduled loops: how wide each runs, what becomes of its remainders and guards, and the recipe
//! for every operation. Width 1 is the scalar plan.

mod access;
mod branch;
mod combiner;
pub mod cost;
mod draft;
mod exceptions;
mod folding;
mod group;
mod innermost;
mod lower;
mod narrow;
mod neighbours;
mod note;
mod place;
mod plan;
mod prefetch;
mod protect;
mod real;
mod recipe;
mod records;
mod role;
mod routing;
mod scope;
mod shuffle;
mod split;
mod sums;
#[cfg(test)]
mod tests;
mod text;
mod transform;
mod warrant;
mod widen;

pub use note::Note;
pub use plan::{BOUNDARY, Parallel, Phase, Plan, Side, Step, Sweep, VSCALE, blocks, lane_count};
pub use recipe::{Block, Kind, Memory, Pattern, Recipe, Slot, ValueId};
pub use role::Role;

use crate::isl::{Failure, Solver};
use crate::program::Program;
use crate::schedule::script::steps::Vectors;
use crate::scop::{ArrayId, Scop};
use crate::target::Target;

struct Planner<'a> {
    scop: &'a Scop,
    target: &'a Target,
    asked: Vectors,
    solver: &'a Solver,
    /// The register arrays whose values may be read outside the iteration that wrote them.
    lasting: Vec<ArrayId>,
    notes: Vec<Note>,
    kernels: Vec<plan::Kernel>,
}

pub fn plan(program: &Program, target: &Target, asked: Vectors, solver: &Solver) -> Result<Plan, Failure> {
    let (scop, lasting) = (&program.scop, innermost::lasting_registers(program));
    let mut planner = Planner { scop, target, asked, solver, lasting, notes: Vec::new(), kernels: Vec::new() };
    let mut steps = planner.steps(&program.items, &scope::Scope::new(scop.context.clone()))?;
    transform::refine_steps(&mut steps, scop, target);
    protect::protect_steps(&mut steps, None, target);
    // Whoever asks for one lane wants the loops plain, as the estimate of the original ones does.
    if asked.lanes != Some(1) && !target.optimizes_size {
        prefetch::add_prefetches(&mut steps, scop, target);
    }
    let array_names = scop.arrays.iter().map(|array| array.name.clone()).collect();
    Ok(Plan { steps, array_names, notes: planner.notes, kernels: planner.kernels })
}

impl Planner<'_> {
    fn note(&mut self, text: String) {
        self.notes.push(Note::Other(text));
    }

    /// The loop is named once it is planned.
    fn stays_scalar(&mut self, why: String) {
        self.notes.push(Note::StaysScalar(None, why));
    }
}
