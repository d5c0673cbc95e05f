//! Tells what a guard checks, in terms of the source.

use super::{Guard, Origin, Reason, SpansId, Step};
use crate::math::Var;
use crate::scop::{Hazard, Scop};

/// Completes "a check that".
pub fn purpose(reason: Reason, scop: &Scop) -> String {
    match reason {
        Reason::Hazard(Hazard::Wrap) => "no integer wraps".into(),
        Reason::Hazard(Hazard::EarlyExit) => "no loop ends early".into(),
        Reason::Hazard(Hazard::OtherPath) => "the code takes the expected path".into(),
        Reason::Hazard(Hazard::TooLittleWork) => "there is enough work".into(),
        Reason::Hazard(Hazard::OutsideArray) => "the added arrays are large enough".into(),
        Reason::Layout(array) => format!("distinct subscripts of {} name distinct elements", scop[array].name),
    }
}

pub fn notes(guard: &Guard, scop: &Scop) -> Vec<String> {
    let name = |var| if let Var::Param(param) = var { scop[param].name.clone() } else { var.to_string() };
    let place = |id: SpansId| match guard.spans[id.0].origin {
        Origin::Array { array, .. } => scop[array].name.clone(),
        Origin::Pointer(pointer) => format!("*{}", scop[pointer].name),
    };
    let mut notes = Vec::new();
    for step in &guard.steps {
        let note = match *step {
            Step::Check(_, reason @ Reason::Layout(_)) => purpose(reason, scop),
            Step::Check(ref condition, reason) => format!("{} ({})", purpose(reason, scop), condition.text(&name)),
            Step::Apart(first, second) if place(first) != place(second) => {
                format!("{} and {} do not overlap", place(first), place(second))
            }
            Step::Apart(id, _) | Step::Distinct(id) => format!("the parts of {} do not overlap", place(id)),
            Step::Compute(_) | Step::Least(..) | Step::Limit(_) | Step::Locate(_) => continue,
        };
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
    notes
}
