//! Turns an order that a user has written, as a time for each statement, into checked loops.

mod bands;
mod order;
mod threads;

pub use order::{Violation, violation};

use super::cost::Model;
use super::guess::Guesses;
use super::times::source_times;
use super::{Schedule, Setback, check, describe, lower, magnitude};
use crate::isl::Solver;
use crate::math::Affine;
use crate::options::Options;
use crate::scop::{ArrayId, Scop};
use crate::target::Target;

/// Times that no two instances share: those that tie keep the source's order.
pub fn total_times(scop: &Scop, times: &[Vec<Affine>]) -> Vec<Vec<Affine>> {
    times.iter().zip(source_times(scop)).map(|(given, source)| [given.clone(), source].concat()).collect()
}

/// The loops that run each statement at its time. The accesses to `redirected` arrays are meant in that order, and
/// not in the source's.
pub fn realize(
    scop: &Scop,
    times: &[Vec<Affine>],
    redirected: &[ArrayId],
    target: &Target,
    options: &Options,
    solver: &Solver,
) -> Result<Schedule, Setback> {
    let times = total_times(scop, times);
    let dependences = order::dependences(scop, &times, redirected, solver)?;
    let (mut tree, mut extended) = (bands::tree(scop, &times), scop.clone());
    let mut conditions = Vec::new();
    if options.parallel {
        conditions = threads::mark(&mut tree, &mut extended, &dependences, options.force, solver)?;
    }
    check::check(scop, &dependences, &tree, solver).map_err(|fault| fault.setback(scop, &dependences))?;

    let guesses = Guesses::new(scop, false);
    let model = Model { scop, target, guesses: &guesses, is_for_llvm: false, has_threads: false, cap: None };
    let mut program = lower::lower(extended, &tree, &conditions, &model, solver)?;
    magnitude::rule_out_overflow(&mut program)?;
    let (steps, why_unchanged) = (describe::threads(scop, &tree), Default::default());
    Ok(Schedule {
        program,
        model: scop.clone(),
        tree,
        steps,
        old_cycles: 0.0,
        new_cycles: 0.0,
        is_llvm_ahead: false,
        note: None,
        why_unchanged,
    })
}
