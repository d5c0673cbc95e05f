//! Asks LLVM what its later passes will make of a loop, by running them on a copy.

use std::cell::RefCell;
use std::ffi::c_void;

use rustc_hash::FxHashMap;

use super::loops::RawLoop;
use super::{Analyses, Loop};
use crate::plain::Compiled;

unsafe extern "C" {
    fn polynest_forecast(manager: *mut c_void, host: *const c_void, of: RawLoop, out: &mut Compiled) -> bool;
    fn polynest_pipeline_number(host: *const c_void) -> u64;
}

/// The settings of the host's pipeline, and the answers so far.
pub(super) struct Forecasts {
    pub(super) host: *const c_void,
    known: RefCell<FxHashMap<Loop, Option<Compiled>>>,
}

impl Forecasts {
    pub(super) fn new(host: *const c_void) -> Self {
        Self { host, known: RefCell::default() }
    }
}

impl Analyses {
    /// Tells the pipeline that the pass runs in from every other of the process.
    pub fn pipeline(&self) -> u64 {
        // SAFETY: `from_raw`'s caller keeps the host's settings live.
        unsafe { polynest_pipeline_number(self.forecasts.host) }
    }

    /// Nothing for a loop that has loops inside, or control flow that the copy cannot have. LLVM is asked once.
    pub fn forecast(&self, of: Loop) -> Option<Compiled> {
        *self.forecasts.known.borrow_mut().entry(of).or_insert_with(|| {
            let mut compiled = Compiled::default();
            // SAFETY: `from_raw`'s caller keeps the manager and the host's settings live, and the loop is the function's.
            let is_known = self.inner_loops(Some(of)).is_empty()
                && unsafe { polynest_forecast(self.manager, self.forecasts.host, of.0, &mut compiled) };
            is_known.then_some(compiled)
        })
    }
}
