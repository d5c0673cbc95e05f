//! Compares two versions of a region by where each read gets its value.

use std::ffi::CString;

use super::raw::*;
use super::read::Owned;
use super::{Failure, Solver};
use crate::math::{Affine, LoopId, Polyhedron, Var};

/// One access of a statement.
pub struct Event {
    pub counters: Vec<LoopId>,
    pub instances: Polyhedron,
    /// All events have times of one length, and no two instances have the same.
    pub time: Vec<Affine>,
    pub array: usize,
    pub cell: Vec<Affine>,
    pub is_write: bool,
}

/// An array that exists outside the region.
pub struct Store {
    pub array: usize,
    pub rank: usize,
    /// Nothing reads afterwards the cells that the old version writes.
    pub is_temporary: bool,
}

pub enum Difference {
    /// The event with this index may read another value.
    Read(usize),
    /// The array may end up with other contents.
    Contents(usize),
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Store {
    fn cell(&self, prefix: &str) -> String {
        format!("{prefix}{}[{}]", self.array, list((0..self.rank).map(Var::Local)))
    }
}

fn instance(at: usize, event: &Event) -> String {
    format!("E{at}[{}]", list(event.counters.iter().map(|&counter| Var::Iter(counter))))
}

struct Writer<'a> {
    solver: &'a Solver,
    params: String,
}

// SAFETY, for each block: each call consumes the objects that it is given, which are null, new or copies.
impl Writer<'_> {
    fn text(&self, pieces: impl IntoIterator<Item = String>) -> CString {
        let pieces = pieces.into_iter().collect::<Vec<_>>().join("; ");
        CString::new(format!("[{}] -> {{ {pieces} }}", self.params)).expect("names hold no NUL")
    }

    fn map(&self, pieces: impl IntoIterator<Item = String>) -> Object {
        unsafe { isl_union_map_read_from_str(self.solver.context, self.text(pieces).as_ptr()) }
    }

    fn set(&self, pieces: impl IntoIterator<Item = String>) -> Object {
        unsafe { isl_union_set_read_from_str(self.solver.context, self.text(pieces).as_ptr()) }
    }

    fn accesses(&self, events: &[Event], is_write: bool) -> Object {
        let own = events.iter().enumerate().filter(|(_, event)| event.is_write == is_write);
        self.map(own.map(|(at, event)| {
            format!("{} -> A{}[{}] : {}", instance(at, event), event.array, list(&event.cell), event.instances)
        }))
    }

    /// Maps each read, and each of `last`, to the write that it sees or else to the cell that nothing has written.
    fn sources(&self, events: &[Event], stores: &[Store], last: &Owned) -> Owned {
        let length = events.first().map_or(0, |event| event.time.len());
        let during = events
            .iter()
            .enumerate()
            .map(|(at, event)| format!("{} -> [0, {}]", instance(at, event), list(&event.time)));
        let after = stores.iter().map(|store| format!("{} -> [1, {}]", store.cell("Last"), list(vec![0; length])));
        unsafe {
            let reads = isl_union_map_union(self.accesses(events, false), isl_union_map_copy(last.0));
            let problem = isl_union_access_info_from_sink(reads);
            let problem = isl_union_access_info_set_must_source(problem, self.accesses(events, true));
            let problem = isl_union_access_info_set_schedule_map(problem, self.map(during.chain(after)));
            let flow = Owned(isl_union_access_info_compute_flow(problem), isl_union_flow_free);
            let written = isl_union_map_reverse(isl_union_flow_get_must_dependence(flow.0));
            Owned(isl_union_map_union(written, isl_union_flow_get_must_no_source(flow.0)), isl_union_map_free)
        }
    }
}

impl Solver {
    /// How two versions of the same events may compute different things; nothing if they cannot.
    pub fn flow_difference(
        &self,
        old: &[Event],
        new: &[Event],
        stores: &[Store],
    ) -> Result<Option<Difference>, Failure> {
        let affines = |event: &Event| event.time.iter().chain(&event.cell).flat_map(Affine::vars).collect::<Vec<_>>();
        let mut params: Vec<_> =
            old.iter().chain(new).flat_map(|event| [event.instances.vars(), affines(event)].concat()).collect();
        params.retain(|var| var.is_param());
        params.sort();
        params.dedup();
        let writer = Writer { solver: self, params: list(params) };

        // SAFETY: each call consumes the objects that it is given, which are null, new or copies.
        unsafe {
            let temporaries = writer.set(stores.iter().filter(|store| store.is_temporary).map(|store| store.cell("A")));
            let dead = isl_union_map_range(isl_union_map_intersect_range(writer.accesses(old, true), temporaries));
            let last = writer.map(stores.iter().map(|store| format!("{} -> {}", store.cell("Last"), store.cell("A"))));
            let last = Owned(isl_union_map_subtract_range(last, dead), isl_union_map_free);
            let (before, after) = (writer.sources(old, stores, &last), writer.sources(new, stores, &last));
            // Every read has one source in each version, so one direction shows all differences.
            let lost = isl_union_map_subtract(isl_union_map_copy(before.0), isl_union_map_copy(after.0));
            let lost = Owned(lost, isl_union_map_free);
            let reads = old.iter().enumerate().map(|(at, event)| (instance(at, event), Difference::Read(at)));
            let ends = stores.iter().map(|store| (store.cell("Last"), Difference::Contents(store.array)));
            for (reader, difference) in reads.chain(ends) {
                let own = isl_union_map_intersect_domain(isl_union_map_copy(lost.0), writer.set([reader]));
                if !self.truth(isl_union_map_is_empty(Owned(own, isl_union_map_free).0))? {
                    return Ok(Some(difference));
                }
            }
        }
        Ok(None)
    }
}
