//! Judges a copy of a function into which the helpers of some nests have been inlined.

use std::ffi::CStr;

use super::nest::{Build, Stages};
use crate::isl::Solver;
use crate::llvm::{Analyses, Loop};
use crate::options::Options;
use crate::target::{self, Target};

/// The bridge gives this hint to the loops that had the calls.
const HELPED_LOOP: &CStr = c"polynest.helped";

/// Whether iterations that each made calls would run side by side. Any other gain could be had inside the helpers.
pub fn gains_from_helpers(analyses: &Analyses, options: &Options) -> bool {
    if target::obstacle(analyses.function()).is_some() {
        return false;
    }
    let (target, solver) = (Target::of(analyses, options), Solver::new(options.budget));
    let stages = Stages::new(analyses, options, &target);
    let is_helped = |of: Loop| of.hint(HELPED_LOOP).is_some();
    let has_lines = |Build { schedule, .. }: &Build| {
        let strips = schedule.tree.bands().into_iter().filter(|band| band.is_strip());
        let mut loops = strips.flat_map(|band| band.axis.counters()).filter_map(|own| schedule.model[own].original);
        loops.any(|own| is_helped(analyses.handles.source_loop(own)))
    };
    let mut pending = analyses.inner_loops(None);
    while let Some(nest) = pending.pop() {
        let scop = is_helped(nest).then(|| stages.model(&[nest], &solver).ok()).flatten();
        match scop.map(|scop| stages.choose(&scop, &solver)) {
            Some(Ok(proposal)) if proposal.builds.iter().any(has_lines) => return true,
            Some(_) => {}
            None => pending.extend(analyses.inner_loops(Some(nest))),
        }
    }
    false
}
