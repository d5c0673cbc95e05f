//! Replays dependences against flat times, and finds a pair of instances that shows a fault.

use crate::isl::{Failure, Solver};
use crate::math::{Affine, Constraint, Polyhedron, Var};
use crate::schedule::dependence::{self, Dependence, as_sink, collision};
use crate::scop::{ArrayId, Scop};

/// Two instances that must keep their order, and do not.
pub struct Violation {
    pub dependence: Dependence,
    /// The earlier one's counters as `Var::Iter`, the later one's as `Var::Sink`, and the parameters.
    pub point: Vec<(Var, i64)>,
    /// Both have the same time.
    pub is_tie: bool,
}

/// The parts of `pairs` in which `first` comes before `second`, one for each dimension, and the part where they tie.
fn before(pairs: &Polyhedron, first: &[Affine], second: &[Affine]) -> (Vec<Polyhedron>, Polyhedron) {
    let (mut parts, mut tied) = (Vec::new(), pairs.clone());
    for (first, second) in first.iter().zip(second) {
        parts.push(tied.with([Constraint::less(first, second)]));
        tied.extend(Constraint::equal(first, second));
    }
    parts.retain(|part| !part.is_plainly_empty());
    (parts, tied)
}

fn later(time: &[Affine]) -> Vec<Affine> {
    time.iter().map(|value| value.map(&as_sink)).collect()
}

/// A dependence of the source, on an array that `counts`, which the times break.
pub fn violation(
    scop: &Scop,
    times: &[Vec<Affine>],
    counts: &dyn Fn(ArrayId) -> bool,
    solver: &Solver,
) -> Result<Option<Violation>, Failure> {
    for dependence in dependence::dependences(scop, solver)?.into_iter().filter(|found| counts(found.array)) {
        let (reversed, tied) =
            before(&dependence.pairs, &later(&times[dependence.sink.0]), &times[dependence.source.0]);
        let reversed = reversed.into_iter().filter(|_| !dependence.commutes);
        for (pairs, is_tie) in reversed.map(|pairs| (pairs, false)).chain([(tied, true)]) {
            if !solver.is_empty(&pairs)? {
                return Ok(Some(Violation { point: solver.small_point(pairs)?, dependence, is_tie }));
            }
        }
    }
    Ok(None)
}

/// The source's dependences, but on `redirected` arrays those that the times themselves set up.
pub(super) fn dependences(
    scop: &Scop,
    times: &[Vec<Affine>],
    redirected: &[ArrayId],
    solver: &Solver,
) -> Result<Vec<Dependence>, Failure> {
    let mut all = dependence::dependences(scop, solver)?;
    all.retain(|found| !redirected.contains(&found.array));
    let accesses =
        scop.statement_ids().flat_map(|own| scop[own].body.accesses().map(move |(id, access)| (own, id, access.array)));
    let accesses: Vec<_> = accesses.filter(|(_, _, array)| redirected.contains(array)).collect();
    for &(source, early, array) in &accesses {
        for &(sink, late, _) in &accesses {
            solver.charge(1)?;
            let Some(meeting) = collision(&scop[source].body[early], &scop[sink].body[late], &as_sink) else {
                continue;
            };
            let both = scop[source].domain.intersect(&scop[sink].domain.map(&as_sink)).intersect(&scop.context);
            for pairs in before(&both.intersect(&meeting), &times[source.0], &later(&times[sink.0])).0 {
                if !solver.is_empty(&pairs)? {
                    all.push(Dependence { source, sink, pairs, accesses: vec![(early, late)], array, commutes: false });
                }
            }
        }
    }
    Ok(all)
}
