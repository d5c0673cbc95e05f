//! Judges a copy of a function into which the helpers of some nests have been inlined, or which has loops over lulls.

use std::ffi::CStr;

use super::nest::{Build, Stages};
use crate::isl::Solver;
use crate::llvm::{Analyses, Loop};
use crate::options::Options;
use crate::target::{self, Target};

/// The bridge gives this hint to the loops that had the calls, each with a number of its own from 1 to 64.
const HELPED_LOOP: &CStr = c"polynest.helped";

/// A bit for each nest in which iterations that made calls would run side by side. Any other gain could be had inside
/// the helpers. The options play no part, so that a script finds the nest that it was exported from.
pub fn gains_from_helpers(analyses: &Analyses) -> u64 {
    if target::obstacle(analyses.function()).is_some() {
        return 0;
    }
    let options = &Options::default();
    let (target, solver) = (Target::of(analyses, options), Solver::new(options.budget));
    let stages = Stages::new(analyses, options, &target);
    let is_helped = |of: Loop| of.hint(HELPED_LOOP).is_some();
    let has_lines = |Build { schedule, .. }: &Build| {
        let strips = schedule.tree.bands().into_iter().filter(|band| band.is_strip());
        let mut loops = strips.flat_map(|band| band.axis.counters()).filter_map(|own| schedule.model[own].original);
        loops.any(|own| is_helped(analyses.handles.source_loop(own)))
    };
    let (mut pending, mut gaining) = (analyses.inner_loops(None), 0);
    while let Some(nest) = pending.pop() {
        let bit = nest.hint(HELPED_LOOP).and_then(|number| 1u64.checked_shl(number.checked_sub(1)?));
        match bit.and_then(|bit| Some((bit, stages.model(&[nest], &solver).ok()?))) {
            Some((bit, scop)) if stages.choose(&scop, &[], &solver).is_ok_and(|it| it.builds.iter().any(has_lines)) => {
                gaining |= bit
            }
            Some(_) => {}
            None => pending.extend(analyses.inner_loops(Some(nest))),
        }
    }
    gaining
}

/// Whether several steps of a loop would run at once. Any other gain could be had inside it.
///
/// The options have no say, so that a script finds the loops that it was exported for.
pub fn gains_from_time_tiles(analyses: &Analyses, time: Loop) -> bool {
    let options = &Options::default();
    let (target, solver) = (Target::of(analyses, options), Solver::new(options.budget));
    let stages = Stages::new(analyses, options, &target);
    let has_tiles = |Build { schedule, .. }: &Build| {
        let pieces = schedule.tree.bands().into_iter().filter(|band| band.step > 1);
        let mut loops = pieces.flat_map(|band| band.axis.counters()).filter_map(|own| schedule.model[own].original);
        loops.any(|own| analyses.handles.source_loop(own) == time)
    };
    let proposal = stages.model(&[time], &solver).and_then(|scop| stages.choose(&scop, &[], &solver));
    proposal.is_ok_and(|proposal| proposal.builds.iter().any(has_tiles))
}
