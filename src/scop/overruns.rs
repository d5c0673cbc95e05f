//! Pieces of a loop that lie beyond a failed bounds check, as `j > length` does after the exit at `j == length + 1`.
//!
//! They could run only with a negative length. Left in the model, they would lead the estimates to sizes that never occur.

use super::premises::Premises;
use super::{Assumption, Hazard, Stage, Statement};
use crate::math::{Constraint, Polyhedron, Var};

/// Assumes them away, if their loops have other statements.
pub fn assume_no_overruns(premises: &mut Premises, statements: &mut Vec<Statement>) {
    let exits = premises.stages.iter().filter_map(|stage| match stage {
        Stage::Assume(Assumption::Never { set, what: Hazard::EarlyExit }) => Some(set),
        _ => None,
    });
    let is_of_length = |set: &&Polyhedron| set.constraints().iter().any(holds_for_any_length);
    let exits: Vec<_> = exits.filter(is_of_length).cloned().collect();
    for exit in exits {
        for at in (0..statements.len()).rev() {
            let sizes = statements[at].domain.project(&Var::is_param);
            if exit.constraints().iter().all(|it| holds_for_any_length(it) || sizes.plainly_implies(it))
                && statements.iter().filter(|other| other.loops == statements[at].loops).count() > 1
                && premises.never(&sizes, Hazard::EarlyExit).is_ok()
            {
                statements.remove(at);
            }
        }
    }
}

/// Whether it only keeps a parameter from going below -1, which may stand for "none".
fn holds_for_any_length(constraint: &Constraint) -> bool {
    let [var @ Var::Param(_)] = constraint.expression().vars()[..] else { return false };
    (constraint.expression() - var).as_constant().is_some_and(|margin| margin > 0)
}
