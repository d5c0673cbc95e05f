//! Which nests the source forces or excludes, by a marker right before them.
//!
//! A marker is code, so every cache sees it and it needs no debug information. It becomes a hint on the nest's loops
//! as early as the pass sees the function.

use std::ffi::CStr;

use crate::llvm::{Analyses, Function, Loop};
use crate::plain::Location;

const FORCE: &CStr = c"polynest_force";
const SKIP: &CStr = c"polynest_skip";

/// Returns the names of the markers that no loop follows.
pub fn apply(function: Function) -> Vec<&'static CStr> {
    [FORCE, SKIP].into_iter().filter(|marker| function.apply_markers(marker) > 0).collect()
}

/// A loop that was inlined into a marked nest is a part of it.
fn has(nest: Loop, marker: &CStr) -> bool {
    std::iter::successors(Some(nest), |inner| inner.parent()).any(|of| of.hint(marker).is_some())
}

pub fn is_forced(nest: Loop) -> bool {
    has(nest, FORCE)
}

pub fn is_skipped(nest: Loop) -> bool {
    has(nest, SKIP)
}

fn marked_inside(analyses: &Analyses, nest: Loop, marker: &CStr) -> Option<Loop> {
    let search = |inner: Loop| inner.hint(marker).map(|_| inner).or_else(|| marked_inside(analyses, inner, marker));
    analyses.inner_loops(Some(nest)).into_iter().find_map(search)
}

/// Why markers keep neighbouring nests, or one, from being a region.
pub fn obstacle(analyses: &Analyses, nests: &[Loop]) -> Option<String> {
    if nests.iter().any(|&nest| is_skipped(nest)) {
        return Some("the source marks it with polynest_skip".into());
    }
    if nests.iter().any(|&nest| is_forced(nest) != is_forced(nests[0])) {
        return Some("the source marks only some of its nests with polynest_force".into());
    }
    [SKIP, FORCE].into_iter().filter(|marker| !has(nests[0], marker)).find_map(|marker| {
        let inner = nests.iter().find_map(|&nest| marked_inside(analyses, nest, marker))?;
        let at = Location::phrase(inner.location().map(|at| at.plain()));
        Some(format!("the source marks a loop inside it{at} with {}", marker.to_string_lossy()))
    })
}
