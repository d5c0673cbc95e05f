//! Gives variables to the values that no statement can recompute or reload.

use rustc_hash::FxHashSet;

use super::Scalars;
use crate::llvm::{Block, Value};
use crate::math::{LoopId, Polyhedron, Var};
use crate::plain::Scalar;
use crate::scop::algebra::{Condition, Polynomial};
use crate::scop::memory::{Cell, Site, Time};
use crate::scop::{Access, Array, ArrayId, LiveOut, Reason, Rejection, Storage};

impl Scalars<'_, '_> {
    /// A variable with a copy for each iteration of `loops`.
    pub(super) fn new_variable(&mut self, value: Value, loops: &[LoopId]) -> Cell {
        let name = self.reader.premises.names.of_variable(value);
        self.add_variable(name, value.ty().scalar(), loops)
    }

    pub(super) fn add_variable(&mut self, name: String, ty: Scalar, loops: &[LoopId]) -> Cell {
        let (array, bytes) = (ArrayId(self.memory.arrays.len()), i64::from(ty.bits().div_ceil(8).next_power_of_two()));
        self.memory.arrays.push(Array { name, storage: Storage::Variable(ty), dims: Vec::new(), element_bytes: bytes });
        let subscripts = loops.iter().map(|&id| Var::Iter(id).into()).collect();
        Cell {
            access: Access { array, subscripts, field: 0, data_offset: None, align: bytes as u32 },
            bytes,
            point: None,
        }
    }

    pub(super) fn add_write(
        &mut self,
        cell: &Cell,
        value: Value,
        about: Value,
        block: Block,
        domain: Vec<Polyhedron>,
        at: usize,
    ) {
        let time: Time = (at, 1 + self.memory.sites.len());
        self.sites_of.entry(value).or_default().push(self.memory.sites.len());
        self.memory.sites.push(Site {
            instruction: about,
            value: Some(value),
            ty: value.ty(),
            is_write: true,
            block,
            loops: self.reader.flow[block].loops.clone(),
            time,
            pieces: domain.into_iter().map(|piece| (piece, cell.clone())).collect(),
            data: Vec::new(),
            data_range: None,
            picks_row: false,
            choices: Vec::new(),
        });
    }

    pub(super) fn add_live_outs(&mut self) -> Result<Vec<LiveOut>, Rejection> {
        let layout = self.reader.layout;
        let mut live_outs = Vec::new();
        for &original in &layout.live_outs {
            original.block().and_then(|block| self.reader.flow.reach(block)).ok_or(Reason::Scattered)?;
            original.ty().bits().ok_or_else(|| Reason::Type(original.ty().to_string()).at(original))?;
            let cell = self.new_variable(original, &[]);
            self.add_write(&cell, original, original, layout.region.exit, vec![Polyhedron::default()], usize::MAX);
            live_outs.push(LiveOut {
                original: self.reader.analyses.handles.value_ref(original),
                variable: cell.access.array,
            });
        }
        Ok(live_outs)
    }

    /// A phi first gets a variable that its predecessors write. Any value can be copied to one where it is defined.
    pub(super) fn give_variable(&mut self, value: Value) -> Result<(), Rejection> {
        let block = value.block().ok_or(Reason::TooLarge)?;
        if self.is_own_phi(value) && !self.phi_variables.contains_key(&value) && self.has_sure_edges(value) {
            return self.give_web(value);
        }
        if !self.copied.insert(value) {
            return Err(Reason::TooLarge.at(value));
        }
        let reach = self.reader.flow[block].clone();
        let cell = self.new_variable(value, &reach.loops);
        self.add_write(&cell, value, value, block, reach.domain, self.reader.layout.sequence(value));
        Ok(())
    }

    /// Whether the domain alone tells which edge leads to a phi.
    pub(super) fn has_sure_edges(&self, phi: Value) -> bool {
        let flow = &self.reader.flow;
        // What a ragged loop leaves in a variable is kept by the iterations past its end.
        let is_sure = |from: Block| !flow[from].is_conditional || self.reader.ragged_body(from).is_some();
        self.live_incoming(phi).iter().all(|(_, from)| is_sure(*from) && !flow.data_branches.contains(from))
    }

    pub(super) fn is_header_phi(&self, phi: Value) -> bool {
        phi.block().is_some_and(|block| self.reader.layout.loop_headed_by(block).is_some())
    }

    /// Whether a phi takes the result of a loop, directly or where the paths around that loop meet.
    fn follows_loop(&self, phi: Value) -> bool {
        let (mut pending, mut seen) = (vec![phi], FxHashSet::default());
        while let Some(phi) = pending.pop() {
            if phi.block().is_some_and(|block| self.reader.layout.loop_left_into(block).is_some()) {
                return true;
            }
            let sources =
                self.live_incoming(phi).into_iter().map(|(value, _)| value).filter(|_| !self.is_header_phi(phi));
            pending.extend(sources.filter(|&it| self.is_own_phi(it) && !self.is_header_phi(it) && seen.insert(it)));
        }
        false
    }

    /// The phis that stand for the same variable of the source as this one.
    fn relatives(&self, phi: Value) -> Vec<Value> {
        let is_live_phi = |value: &Value| {
            self.is_own_phi(*value) && value.block().is_some_and(|block| self.reader.flow.reach(block).is_some())
        };
        let incoming = self.live_incoming(phi);
        let is_entry = |phi: Value, from: Block| {
            self.is_header_phi(phi) && self.reader.layout.is_forward(from, phi.block().unwrap_or(from))
        };
        // An inner loop may start from an outer loop's variable without writing back to it.
        let feeds = |source: Value, target: Value| {
            let mut edges = self.live_incoming(target).into_iter();
            edges.any(|(value, from)| value == source && !(is_entry(target, from) && self.is_header_phi(source)))
                && !(self.is_header_phi(source) && source.block() == target.block())
        };
        let sources = incoming.iter().map(|&(value, _)| value).filter(is_live_phi).filter(|&source| feeds(source, phi));
        let targets = phi.users().into_iter().filter(is_live_phi).filter(|&target| feeds(phi, target));
        let computed = incoming.iter().filter(|(value, _)| self.reader.layout.defines(*value));
        let twins = computed.flat_map(|edge| {
            edge.0.users().into_iter().filter(is_live_phi).filter(|&twin| self.live_incoming(twin).contains(edge))
        });
        let all = sources.chain(targets).chain(twins);
        all.filter(|&other| (self.is_header_phi(other) || self.follows_loop(other)) && self.has_sure_edges(other))
            .collect()
    }

    /// One variable for a phi and its relatives, written at the end of each of their predecessors.
    fn give_web(&mut self, root: Value) -> Result<(), Rejection> {
        let (mut web, mut writes) = (Vec::new(), Vec::<(Value, Block)>::new());
        let mut pending = vec![root];
        while let Some(phi) = pending.pop() {
            let incoming = self.live_incoming(phi);
            let clashes = incoming.iter().any(|edge| writes.iter().any(|write| write.1 == edge.1 && write.0 != edge.0));
            let is_taken = web.contains(&phi) || self.phi_variables.contains_key(&phi);
            if clashes || is_taken || (phi != root && self.reader.is_counted(phi)) {
                continue;
            }
            web.push(phi);
            incoming.into_iter().for_each(|edge| writes.extend((!writes.contains(&edge)).then_some(edge)));
            pending.extend(self.relatives(phi));
        }
        let flow = &self.reader.flow;
        let blocks = writes.iter().map(|write| write.1).chain(web.iter().filter_map(|phi| phi.block()));
        let shared =
            |a: Vec<LoopId>, b: Vec<LoopId>| a.into_iter().zip(b).take_while(|(a, b)| a == b).map(|(a, _)| a).collect();
        let loops = blocks.map(|block| flow[block].loops.clone()).reduce(shared).unwrap_or_default();
        let cell = self.new_variable(root, &loops);
        for (value, from) in writes {
            let domain = self.write_domain(from, &web)?;
            let about = if self.reader.layout.defines(value) { value } else { from.terminator() };
            self.add_write(&cell, value, about, from, domain, self.reader.layout.sequence(from.terminator()));
        }
        self.phi_variables.extend(web.into_iter().map(|phi| (phi, cell.clone())));
        Ok(())
    }

    /// A value that only leaves a loop need not be written before the last iteration.
    fn write_domain(&mut self, from: Block, web: &[Value]) -> Result<Vec<Polyhedron>, Rejection> {
        let (layout, domain) = (self.reader.layout, self.reader.flow[from].domain.clone());
        let left = layout.loop_around(from).filter(|&of| layout.exit_of(of).0 == from);
        let is_needed_inside = |of: &crate::llvm::Loop| web.iter().any(|&phi| of.defines(phi));
        let Some(of) = left.filter(|of| !is_needed_inside(of)) else { return Ok(domain) };
        let now = Polynomial::of(layout.counter(of));
        let last = self.reader.last(of).ok_or(Reason::UnknownTripCount)?.bare();
        let is_last =
            last.and_then(&mut |last| Some(Condition::at_most(&last.offset, &now))).ok_or(Reason::TooLarge)?;
        self.reader.premises.parts_where(&is_last, &domain)
    }
}
