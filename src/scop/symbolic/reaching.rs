//! When the guard may perform a load of the region: only if the original loops would come to it.

use super::{Algebraic, Hoisted, Reader, View, underlying_pointer};
use crate::llvm::{Block, Opcode, Value};
use crate::math::{Polyhedron, Var};
use crate::scop::{Assumption, Hazard, Stage};

impl Reader<'_> {
    /// Stages what it takes for the original loops to perform this load, given the stages so far.
    pub(super) fn assume_executed(&mut self, load: Value) -> Option<()> {
        let block = self.reached_ancestor(load.block()?)?;
        let reach = self.flow.reach(block).filter(|reach| !reach.is_conditional)?.clone();
        let at_start = |domain: &Polyhedron, is_chosen: &dyn Fn(&Polyhedron, Var) -> bool| {
            reach.loops.iter().rev().try_fold(domain.clone(), |domain, &id| {
                if !is_chosen(&domain, Var::Iter(id)) {
                    return Some(domain);
                }
                let first = self.known.counters.get(&self.layout.loops[id.0])?.first.single()?.offset.as_affine()?;
                Some(domain.substitute(Var::Iter(id), &first))
            })
        };
        let is_scaled =
            |domain: &Polyhedron, var| domain.constraints().iter().any(|it| it.expression().coefficient(var).abs() > 1);
        // Later iterations are reached only if nothing leaves early, and that is not all staged yet.
        let eventually = reach.domain.iter().filter(|_| !self.layout.has_side_exit(None)).find_map(|domain| {
            let shadow = |domain: &Polyhedron| domain.project_exactly(&|var| var.is_param());
            shadow(domain).or_else(|| shadow(&at_start(domain, &is_scaled)?))
        });
        let in_first_iteration = || {
            reach.domain.iter().filter_map(|domain| at_start(domain, &|_, _| true)).find(|it| !it.is_plainly_empty())
        };
        let when = match eventually.filter(|_| self.disturbances(load, usize::MAX).is_empty()) {
            Some(when) => when,
            None => {
                let when = in_first_iteration()?;
                let disturbances = self.disturbances(load, self.layout.sequence(load)).into_iter();
                let missed = disturbances.map(|(write, earlier)| self.misses_at_first(write, earlier, load));
                missed.collect::<Option<Vec<_>>>()?.into_iter().for_each(|it| self.premises.stage(Stage::Assume(it)));
                when
            }
        };
        let failures = when.constraints().iter().map(|constraint| Polyhedron::from_iter([constraint.negated()]));
        failures.into_iter().try_for_each(|set| self.premises.never(&set, Hazard::OtherPath)).ok()
    }

    /// The writes before `horizon` that could change a size or pointer on which reaching a load depends.
    fn disturbances(&self, load: Value, horizon: usize) -> Vec<(Value, Hoisted)> {
        let located = |access: Value, pointer: Value| (underlying_pointer(pointer), access);
        let may_run = |write: Value| !write.block().is_some_and(|block| self.is_bypassed(block));
        let mut found = Vec::new();
        for &(write, pointer) in self.layout.writes.iter().filter(|_| !self.is_unconditional(load)) {
            // Bytes that were stored as a number point to no object.
            let is_real = write.is(Opcode::LLVMStore) && write.operand(0).ty().float_bits().is_some();
            let is_hit = |earlier: &&Hoisted| {
                !(is_real && earlier.load.ty().is_pointer())
                    && self.analyses.may_alias(located(earlier.load, earlier.load.operand(0)), located(write, pointer))
            };
            if self.layout.sequence(write) < horizon && may_run(write) {
                found.extend(self.hoisted.iter().filter(is_hit).map(|&earlier| (write, earlier)));
            }
        }
        found
    }

    /// That a store which runs at most once before the first instance of `load` leaves an earlier load's place alone.
    fn misses_at_first(&mut self, store: Value, earlier: Hoisted, load: Value) -> Option<Assumption> {
        let (layout, block) = (self.layout, store.block()?);
        if !store.is(Opcode::LLVMStore) || layout.loop_around(block).is_some_and(|of| !of.defines(load)) {
            return None;
        }
        let mut address = self.symbolic(store.operand(1), View::Wrapping)?;
        for id in self.flow.reach(block)?.loops.clone().into_iter().rev() {
            address = address.at(Var::Iter(id), &self.counter(layout.loops[id.0]).first)?;
        }
        let pointer = self.fixed_pointer(address.single().filter(|_| address.is_invariant())?)?;
        self.premises.commit(&address, &Polyhedron::default()).ok()?;
        Some(Assumption::Missed {
            pointer,
            bytes: store.operand(0).ty().bits()?.div_ceil(8).into(),
            loaded: earlier.param,
        })
    }

    /// Whether a block lies behind a branch that the walk has assumed to go the other way.
    fn is_bypassed(&self, block: Block) -> bool {
        let dominators = std::iter::successors(Some(block), |&at| self.analyses.immediate_dominator(at));
        dominators.take_while(|&at| self.flow.reach(at).is_none() && self.layout.position(at) != usize::MAX).any(|at| {
            let [from] = at.sources()[..] else { return false };
            let edges = self.flow.edges(from);
            from.condition().is_some()
                && !edges.is_empty()
                && edges.iter().all(|edge| edge.to != at)
                && self.layout.loop_around(from).is_none_or(|of| self.layout.exit_of(of).0 != from)
        })
    }

    /// Whether a load from a fixed address runs whenever the region does, whatever its loops' bounds.
    fn is_unconditional(&self, load: Value) -> bool {
        let runs = load.block().is_some_and(|block| self.analyses.dominates(block, self.layout.region.exit));
        runs && !self.layout.defines(underlying_pointer(load.operand(0))) && !self.layout.has_side_exit(None)
    }

    /// The nearest block that the walk has reached, and after which this one is sure to run.
    pub fn reached_ancestor(&self, mut block: Block) -> Option<Block> {
        while self.flow.reach(block).is_none() {
            let around = self.layout.loop_around(block)?;
            let is_sure = self.analyses.dominates(block, self.layout.exit_of(around).0);
            block = around.preheader().filter(|_| is_sure && !self.layout.has_side_exit(Some(around)))?;
        }
        Some(block)
    }
}
