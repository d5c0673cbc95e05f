//! Turns an order that a user has written, as a time for each statement, into checked loops.

mod order;
mod variables;

pub use order::{Violation, violation};

use super::cost::Model;
use super::guess::Guesses;
use super::parallel::Threading;
use super::realize::realize;
use super::script::{Declared, Names, Subject};
use super::search::Search;
use super::times::source_times;
use super::{Schedule, Setback};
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
pub fn follow_times(
    scop: &Scop,
    times: &[Vec<Affine>],
    redirected: &[ArrayId],
    target: &Target,
    options: &Options,
    solver: &Solver,
) -> Result<Schedule, Setback> {
    let times = total_times(scop, times);
    let mut dependences = order::dependences(scop, &times, redirected, solver)?;
    let scop = &variables::separated(scop, &mut dependences);
    let (names, guesses) = (Names::new(scop, scop, &Declared::default()), Guesses::new(scop, options.parallel));
    let subject = Subject::new((scop, &dependences), &names, target, &guesses, solver).strict();
    let model = Model::new(scop, target, &guesses);
    let draft = Search::new(model, &subject, options).given(&times);
    solver.charge(1)?;
    let lines = Threading::new(&model, &names, options).steps(draft.ok_or(Setback::Shapeless)?);
    realize(&subject, lines)
}
