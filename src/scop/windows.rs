//! Windows whose loops are clamped to the borders of their image, as from `max(y - r, 0)` to `min(y + r, height - 1)`.
//!
//! LLVM gives the outputs whose window misses the image a copy of the code around that loop. No caller asks for such
//! outputs, and their statements would have more sizes and loops than the nest itself.

use super::premises::Premises;
use super::{Hazard, Reason, Rejection, Statement};
use crate::math::{Affine, Constraint, LoopId, Polyhedron, Var};

#[derive(PartialEq)]
struct Window {
    own: LoopId,
    /// The loop that it slides with, its iterations, and those at which the window is not empty.
    outer: LoopId,
    outputs: Polyhedron,
    meeting: Polyhedron,
}

/// Assumes that no clamped window is empty, and drops the statements that then never run.
pub fn assume_windows_meet_image(premises: &mut Premises, statements: &mut Vec<Statement>) -> Result<(), Rejection> {
    // A band of a matrix may well leave it, unlike the window of a layer, which has a stride.
    let windows = if premises.pinned_steps.is_empty() { Vec::new() } else { clamped_windows(statements) };
    for Window { own, outer, outputs, meeting } in windows {
        let mut holds = true;
        // One limit at a time becomes a fact that the statements lose their own limits to.
        for limit in meeting.constraints() {
            holds &= assume_empty(premises, &outputs.with([limit.negated()]))?;
        }
        for at in (0..statements.len()).rev().filter(|_| holds) {
            let Statement { loops, domain, .. } = &statements[at];
            let is_beside = loops.contains(&outer) && !loops.contains(&own);
            if is_beside && premises.is_empty(&domain.intersect(&meeting))? && assume_empty(premises, domain)? {
                statements.remove(at);
            } else {
                statements[at].domain = premises.simplified(domain)?;
            }
        }
    }
    Ok(())
}

/// Whether that can be assumed of a set.
fn assume_empty(premises: &mut Premises, set: &Polyhedron) -> Result<bool, Rejection> {
    match premises.never(set, Hazard::OtherPath) {
        Err(Rejection { reason: Reason::Inevitable(_), .. }) => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

fn clamped_windows(statements: &[Statement]) -> Vec<Window> {
    let mut windows: Vec<_> = Vec::new();
    for Statement { loops, domain, body, .. } in statements {
        for (depth, &window) in loops.iter().enumerate() {
            let var = Var::Iter(window);
            let bounds: Polyhedron =
                domain.constraints().iter().filter(|it| it.expression().mentions(var)).cloned().collect();
            let others: Vec<_> =
                bounds.vars().into_iter().filter_map(Var::counter).filter(|&it| it != window).collect();
            let is_clamped =
                |ends: Vec<Affine>| ends.iter().any(Affine::is_invariant) && !ends.iter().all(Affine::is_invariant);
            if let [outer] = others[..]
                && loops[..depth].contains(&outer)
                && body.stores().all(|(_, to)| to.subscripts.iter().all(|it| !it.mentions(var)))
                && is_clamped(bounds.lower_bounds(var))
                && is_clamped(bounds.upper_bounds(var))
            {
                let Some(meeting) = bounds.project_exactly(&|other| other != var) else { continue };
                let is_range =
                    |it: &&Constraint| it.expression().vars().into_iter().filter_map(Var::counter).eq([outer]);
                let outputs = domain.constraints().iter().filter(is_range).cloned().collect();
                let found = Window { own: window, outer, outputs, meeting };
                windows.extend((!windows.contains(&found)).then_some(found));
            }
        }
    }
    windows
}
