//! Plans an innermost loop: its vector phases for each range of its guards, and the scalar phase for what is left.

mod carried;
mod flat;
mod lanes;
mod order;
mod part;
mod selection;
mod strict;
mod width;
mod winner;

pub use flat::lasting_registers;

use self::flat::Flat;
use self::lanes::Kernel;
use self::width::{Choice, Length};
use super::cost::Cost;
use super::lower::{Range, join};
use super::scope::{Scope, Shape, live_runs};
use super::split::entry_and_limit;
use super::{Note, Phase, Planner, Step, blocks, plan};
use crate::isl::Failure;
use crate::math::{Bound, Polyhedron, Var};
use crate::program::{Carried, Item, Loop, Run};
use crate::scop::Hints;

impl Planner<'_> {
    pub(super) fn innermost(
        &mut self,
        of: &Loop,
        carried: &[Carried],
        hints: Hints,
        range: Range,
        scope: &Scope,
    ) -> Result<Step, Failure> {
        let (counter, single) = (range.counter, Shape::scalars(1));
        let ranges = if self.target.optimizes_size {
            vec![Polyhedron::default()]
        } else {
            self.fast_ranges(of, scope, counter, 1)?
        };
        let is_split = ranges.iter().any(|within| !within.constraints().is_empty());
        // One such loop has LLVM go over the whole function again, which only the deepest can repay.
        let may_leave = self.is_deepest(of) && hints.vectorize != Some(false) && self.asked.lanes != Some(1);
        let mut phases = Vec::new();
        for within in ranges {
            let scope = scope.assuming(within.constraints().iter().cloned());
            let (condition, end) = entry_and_limit(&within, counter, range.upper.clone());
            let scalar = self.phase(of, counter, end.clone(), single, &scope)?;
            let kernel = self.kernel(of, carried, end, &scope)?;
            let length = Length { exact: range.length().filter(|_| !is_split), greatest: range.greatest_length() };
            let scalar_cost = self.scalar_cost(&scalar, counter);
            let mut choice = self.choose(&kernel, hints, length, scalar_cost);
            let aligns = |choice: &Choice| choice.phases.first().and_then(|main| kernel.aligning_phase(main, length));
            // An aligning iteration leaves any remainder, whatever the length of the whole loop.
            if length.exact.is_some() && aligns(&choice).is_some() {
                choice = self.choose(&kernel, hints, Length { exact: None, ..length }, scalar_cost);
            }
            self.record(of, &choice, &scope);

            let is_scalar = choice.phases.is_empty();
            let aligning = aligns(&choice);
            let mut own: Vec<_> =
                aligning.into_iter().chain(choice.phases.into_iter().map(|candidate| candidate.phase)).collect();
            // The guarded phase below can take a short remainder too.
            if is_scalar || choice.needs_scalar_remainder && !is_split {
                own.push(Phase { is_left_to_llvm: is_scalar && may_leave && !kernel.llvm_would_split_sum(), ..scalar });
            }
            phases
                .extend(own.into_iter().map(|phase| (within.clone(), Phase { condition: condition.clone(), ..phase })));
        }
        if is_split {
            phases.push((Polyhedron::default(), self.guarded_phase(of, &range, single, scope)?));
        }
        Ok(join(phases, range, of))
    }

    /// Whether it runs a statement that has as many loops in the source as any.
    fn is_deepest(&self, of: &Loop) -> bool {
        let depth = self.scop.depth();
        live_runs(&of.body).into_iter().any(|(run, _)| self.scop[run.origin].loops.len() == depth)
    }

    fn kernel<'k>(&self, of: &Loop, carried: &[Carried], end: Bound, scope: &Scope) -> Result<Kernel<'k>, Failure>
    where
        Self: 'k,
    {
        let in_scope = |item: Item| {
            let Item::Run(run) = item else { panic!("an innermost loop holds only runs") };
            let value = |variable| scope.value(variable);
            Run { guard: run.guard.map(&value), body: run.body.map(&value), ..run }
        };
        let runs: Vec<_> = self.decide_guards(&of.body, scope)?.into_iter().map(in_scope).collect();
        let mut flat = Flat::new(&runs, carried, &self.lasting, self.scop);
        // Ordering the nodes compares each with each.
        self.solver.charge(flat.body.nodes.len().pow(2))?;
        let counter = Var::Coord(of.coord);
        flat.forward_stores(counter);
        let carries = carried::classify(&flat, &flat.varying(counter));
        Ok(Kernel {
            flat,
            carries,
            counter,
            end,
            is_deepest: self.is_deepest(of),
            scop: self.scop,
            target: self.target,
        })
    }

    fn scalar_cost(&self, phase: &Phase, counter: Var) -> [Cost; 3] {
        let mut sums = [Cost::default(); 3];
        for block in blocks(&phase.body) {
            for (sum, each) in sums.iter_mut().zip(Cost::of(block, counter, self.target)) {
                (sum.work, sum.chain) = (sum.work + each.work, sum.chain.max(each.chain));
            }
        }
        sums
    }

    fn record(&mut self, of: &Loop, choice: &Choice, scope: &Scope) {
        for note in &mut self.notes {
            if let Note::StaysScalar(counter @ None, _) = note {
                *counter = of.counter;
            }
        }
        let lanes = choice.phases.first().map(|main| main.width.lanes);
        let sides = Vec::from_iter(lanes.map(|lanes| plan::Side { coord: of.coord, width: lanes.count.into(), lanes }));
        self.kernels.push(plan::Kernel { sides, depth: scope.depth });
    }
}
