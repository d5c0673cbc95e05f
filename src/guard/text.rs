//! Tells what a guard checks, in terms of the source.

use super::rehearsal::{Stop, Walk};
use super::{Guard, Origin, Reason, SpansId, Step};
use crate::math::Var;
use crate::scaffold::outcome::Check;
use crate::scop::{Hazard, Scop, Source};

/// Completes "a check that".
pub fn purpose(reason: Reason, scop: &Scop) -> String {
    match reason {
        Reason::Hazard(Hazard::Wrap) => "no integer wraps".into(),
        Reason::Hazard(Hazard::EarlyExit) => "no loop ends early, as it would on a failed check".into(),
        Reason::Hazard(Hazard::OtherPath) => "the code takes the expected path".into(),
        Reason::Hazard(Hazard::TooLittleWork) => "there is enough work".into(),
        Reason::Hazard(Hazard::OutsideArray) => "the added arrays are large enough".into(),
        Reason::Irregular(array) => format!("{} counts up by one", scop[array].name),
        Reason::Picks(array) => format!("data pick only rows of {} that the loops go through", scop[array].name),
        Reason::Layout(array) => format!("distinct subscripts of {} name distinct elements", scop[array].name),
    }
}

impl Guard {
    /// What has not held when a step fails, unless it tests the sizes that the version is for.
    pub(super) fn check_of(&self, step: &Step, scop: &Scop) -> Option<Check> {
        let steps = match step {
            _ if step.is_about_work() => return None,
            Step::Settle { pairs, .. } => pairs.iter().map(|&[first, second]| Step::Apart(first, second)).collect(),
            _ => vec![step.clone()],
        };
        let check = match notes_of(self, &steps, scop).join(", and ") {
            own if own.is_empty() => purpose(Reason::Hazard(Hazard::Wrap), scop),
            own => own,
        };
        // The guard knows only the first and the last byte of each.
        let advice = "pass arrays that lie apart, each in one piece of memory";
        let array = |id: SpansId| match self.spans[id.0].origin {
            Origin::Array { array, .. } => Some(&scop[array].name),
            Origin::Pointer(_) => None,
        };
        let are_two = |step: &Step| matches!(*step, Step::Apart(first, second) if array(first).zip(array(second)).is_some_and(|(a, b)| a != b));
        Some(Check { check, advice: are_two(step).then(|| advice.into()) })
    }
}

/// Conditions on sizes are shown while they are this few and this short.
const MOST_SHOWN_CONDITIONS: usize = 6;
const LONGEST_SHOWN_CONDITION: usize = 40;

fn add(list: &mut Vec<String>, item: String) {
    list.extend((!list.contains(&item)).then_some(item));
}

pub fn notes(guard: &Guard, scop: &Scop) -> Vec<String> {
    notes_of(guard, &guard.steps, scop)
}

fn notes_of(guard: &Guard, steps: &[Step], scop: &Scop) -> Vec<String> {
    let name = |var| if let Var::Param(param) = var { scop[param].name.clone() } else { var.to_string() };
    let place = |id: SpansId| match guard.spans[id.0].origin {
        Origin::Array { array, .. } => scop[array].name.clone(),
        Origin::Pointer(pointer) if scop[pointer].source == Source::Errno => "errno".into(),
        Origin::Pointer(_) => "the sizes and pointers that the nest loads".into(),
    };
    let is_written =
        |id: SpansId| matches!(guard.spans[id.0].origin, Origin::Array { array, .. } if scop.is_written(array));
    let (mut notes, mut conditions, mut shaped) = (Vec::new(), Vec::new(), Vec::new());
    let mut neighbours: Vec<(String, Vec<String>)> = Vec::new();
    let comparisons = |step: &Step| -> Vec<Step> {
        let Step::Rehearse(walks) = step else { return Vec::new() };
        let of_stop = |stop: &Stop| match stop {
            Stop::Write { spans, spared, .. } => spared.iter().map(|&other| Step::Apart(*spans, other)).collect(),
            Stop::Length { .. } => Vec::new(),
        };
        walks.iter().flat_map(Walk::stops).flat_map(of_stop).collect()
    };
    let rehearsed: Vec<_> = steps.iter().flat_map(comparisons).collect();
    for step in steps.iter().chain(&rehearsed) {
        match *step {
            Step::Rehearse(ref walks) => {
                for stop in walks.iter().flat_map(Walk::stops) {
                    let Stop::Length { entry, is_exact, .. } = stop else { continue };
                    let same = || format!("the rows of {} have one length", scop[entry.array].name);
                    add(&mut notes, if *is_exact { same() } else { purpose(Reason::Hazard(Hazard::EarlyExit), scop) });
                }
            }
            Step::Check(_, Reason::Layout(array)) => add(&mut shaped, scop[array].name.clone()),
            Step::Check(ref condition, Reason::Hazard(Hazard::OtherPath)) => {
                add(&mut conditions, condition.text(&name))
            }
            Step::Check(_, reason) => add(&mut notes, purpose(reason, scop)),
            Step::Apart(first, second) if place(first) != place(second) => {
                let [written, other] = if is_written(first) { [first, second] } else { [second, first] }.map(place);
                match neighbours.iter_mut().find(|(own, _)| *own == written) {
                    Some((_, others)) => add(others, other),
                    None => neighbours.push((written, vec![other])),
                }
            }
            Step::Apart(id, _) | Step::Distinct(id) => {
                let parts = if matches!(guard.spans[id.0].origin, Origin::Array { buffer: Some(_), .. }) {
                    "buffers"
                } else {
                    "rows"
                };
                add(&mut notes, format!("the {parts} of {} do not overlap", place(id)));
            }
            Step::Inside(id, _) => add(&mut notes, format!("data pick only rows that {} has", place(id))),
            Step::FindGreatest(..) => add(&mut notes, "the lengths from a table are positive and alike".into()),
            Step::Name(..) | Step::Scan { .. } => {}
            Step::Compute(_) | Step::Limit(_) | Step::Locate(_) | Step::Settle { .. } => {}
        }
    }
    let count = conditions.len();
    // Two loads of one variable have one name.
    let is_telling = |condition: &str| condition.split_once(" = ").is_none_or(|(left, right)| left != right);
    conditions.retain(|condition| condition.len() <= LONGEST_SHOWN_CONDITION && is_telling(condition));
    conditions.truncate(MOST_SHOWN_CONDITIONS);
    conditions.extend(
        (conditions.len() < count).then(|| "sizes and strides have the values that the new code expects".into()),
    );
    notes.extend((count > 0).then(|| conditions.join(", ")));
    notes.extend(
        (!shaped.is_empty()).then(|| format!("distinct subscripts of {} name distinct elements", shaped.join(" and "))),
    );
    notes.extend(
        neighbours.iter().map(|(written, others)| format!("{written} does not overlap {}", others.join(" or "))),
    );
    notes
}
