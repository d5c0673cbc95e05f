//! Runs the nodes of an innermost loop for one vector of iterations.

use super::carried::Carry;
use super::lanes::{Part, Width};
use super::order::Order;
use crate::plain::{Intrinsic, Lanes, Scalar};
use crate::scop::{Binary, Cast, NodeId};
use crate::vectorize::role::Role;
use crate::vectorize::widen::Span;
use crate::vectorize::{Kind, Recipe, Slot, ValueId, lane_count};

impl Part<'_, '_> {
    /// The value of each node; nothing if a chain would have to run lane by lane under a mask.
    pub fn build(mut self, order: &Order) -> Option<Vec<Option<ValueId>>> {
        let flat = &self.kernel.flat;
        // The cells whose next value is in place already.
        let mut is_done = vec![false; flat.cells.len()];
        for group in order {
            match (&group[..], flat.cell_of(group[0])) {
                (&[id], Some(at)) => self.values[id.0] = Some(self.incoming(at)),
                (&[id], None) => self.values[id.0] = Some(self.node(id)),
                _ => {
                    self.chain(group)?;
                    group.iter().filter_map(|&id| flat.cell_of(id)).for_each(|at| is_done[at] = true);
                }
            }
        }
        (0..flat.cells.len()).filter(|&at| !is_done[at]).for_each(|at| self.outgoing(at));
        Some(self.values)
    }

    pub(super) fn value(&self, id: NodeId) -> ValueId {
        self.values[id.0].expect("a node comes after its inputs")
    }

    fn dot_factor(&self, at: usize) -> u32 {
        self.kernel.dot_factor(at, Width { lanes: self.span.lanes, parts: 1, is_masked: self.span.mask.is_some() })
    }

    fn node(&mut self, id: NodeId) -> ValueId {
        let flat = &self.kernel.flat;
        let node = &flat.body[id];
        if let Some(at) =
            (0..flat.cells.len()).find(|&at| flat.cells[at].outgoing == Some(id) && self.dot_factor(at) > 1)
        {
            let is_sum = |operand: NodeId| Some(operand) == flat.cells[at].incoming;
            let [sum, terms] =
                [true, false].map(|wanted| self.value(node.operands[usize::from(is_sum(node.operands[0]) != wanted)]));
            return self.dot_product(sum, terms);
        }
        let values = &self.values;
        self.widener.node(node, &|input| values[input.0].expect("a node comes after its inputs"), &self.span)
    }

    fn dot_product(&mut self, sum: ValueId, terms: ValueId) -> ValueId {
        let (is_x86, all) = (self.kernel.target.is_x86, self.span.lanes);
        self.widener.draft.as_part_of(Role::DotProduct, |draft| {
            let (terms, ty, lanes) = (draft.spread(terms, all), draft[sum].ty, draft[sum].lanes);
            if !is_x86 {
                return draft.make(Kind::Reduce(Intrinsic::PartialReduceAdd), &[sum, terms], ty, lanes);
            }
            let [even, odd] = [0, 1].map(|member| draft.deinterleave(terms, 2, member, lanes));
            let pairs = draft.binary(Binary::Add, even, odd);
            draft.binary(Binary::Add, sum, pairs)
        })
    }

    /// A cell's value at the start of each lane's iteration.
    fn incoming(&mut self, at: usize) -> ValueId {
        let (cell, lanes) = (&self.kernel.flat.cells[at], self.span.lanes);
        let ty = self.kernel.cell_type(cell);
        match self.kernel.carries[at] {
            Carry::Nothing => self.widener.read(self.kernel.flat.slot(at), ty, Lanes::ONE),
            Carry::Reduction { .. } => {
                let lanes = Lanes { count: lanes.count / self.dot_factor(at), ..lanes };
                self.widener.read(Slot::Partial(at, self.number), ty, lanes)
            }
            Carry::Selection { .. } => self.widener.read(Slot::Partial(at, self.number), ty, lanes),
            Carry::Induction { step } => {
                let step_type = self.kernel.flat.body[step].ty;
                let int = if step_type.int_bits().is_some() { step_type } else { Scalar::Int(32) };
                let counts = self.widener.draft.make(Kind::Steps, &[], int, lanes);
                self.advance(at, step, counts)
            }
            Carry::Recurrence => {
                let new = self.value(cell.outgoing.expect("a recurrence has a next value"));
                let (slot, new) = (Slot::Partial(at, 0), self.widener.draft.spread(new, lanes));
                let old = self.widener.read(slot.clone(), ty, lanes);
                self.widener.write(slot, new);
                self.widener
                    .draft
                    .as_part_of(Role::Recurrence, |draft| draft.make(Kind::Splice, &[old, new], ty, lanes))
            }
        }
    }

    /// An induction's value after `counts` more iterations.
    fn advance(&mut self, at: usize, step: NodeId, counts: ValueId) -> ValueId {
        let cell = &self.kernel.flat.cells[at];
        let update = &self.kernel.flat.body[cell.outgoing.expect("an induction has a next value")];
        let (first, step) = (self.widener.read(self.kernel.flat.slot(at), update.ty, Lanes::ONE), self.value(step));
        self.widener.draft.as_part_of(Role::Induction, |draft| {
            let ty = draft[step].ty;
            let (counts, times) = match ty.int_bits() {
                Some(_) => (draft.resize(counts, ty, Cast::SExt), Binary::Mul),
                None => (draft.cast(Cast::SIToFP, counts, ty), Binary::FMul),
            };
            let distance = draft.binary(times, counts, step);
            let recipe = draft.operation(update.op.clone(), &[first, distance], update.ty);
            draft.push(Recipe { fast_math: update.fast_math, ..recipe })
        })
    }

    /// Leaves a cell's value for the next vector, and for whatever follows the loop.
    fn outgoing(&mut self, at: usize) {
        let cell = &self.kernel.flat.cells[at];
        let Some(new) = cell.outgoing.map(|new| self.value(new)) else { return };
        let (mask, lanes) = (self.span.mask, self.span.lanes);
        let keep = |part: &mut Self, slot: Slot, new| {
            let old = part.widener.read(slot.clone(), part.widener.draft[new].ty, part.widener.draft[new].lanes);
            let new = mask.map_or(new, |mask| part.widener.draft.select(mask, new, old));
            part.widener.write(slot, new);
        };
        match self.kernel.carries[at] {
            Carry::Reduction { .. } => keep(self, Slot::Partial(at, self.number), new),
            Carry::Selection { leader, condition, replaces_if, .. } => {
                keep(self, Slot::Partial(at, self.number), new);
                if leader == at {
                    let (slot, index) = (Slot::Selected(at, self.number), Scalar::INDEX);
                    let now = self.widener.draft.affine(self.kernel.counter.into());
                    let (then, condition) = (self.widener.read(slot.clone(), index, lanes), self.value(condition));
                    let [chosen, other] = if replaces_if { [now, then] } else { [then, now] };
                    let time = self.widener.draft.select(condition, chosen, other);
                    keep(self, slot, time);
                }
            }
            Carry::Induction { step } if mask.is_none() => {
                let count = self.widener.draft.affine(lane_count(lanes));
                let next = self.advance(at, step, count);
                self.widener.write(self.kernel.flat.slot(at), next);
            }
            _ => {
                let last = self.widener.draft.last_lane(new, mask);
                self.widener.write(self.kernel.flat.slot(at), last);
            }
        }
    }

    /// Runs a cycle of nodes in the scalar loop's order, so that nothing is reassociated and fused operations stay fused.
    fn chain(&mut self, group: &[NodeId]) -> Option<()> {
        if self.strict_sum(group).is_some() {
            return Some(());
        }
        self.span.mask.is_none().then_some(())?;
        let flat = &self.kernel.flat;
        let outer = self.widener.draft.role.replace(Role::Ordered);
        let mut lanes_of = vec![Vec::new(); group.len()];
        for lane in self.widener.draft.each_lane(self.span.lanes) {
            let mut scalars = vec![None; flat.body.nodes.len()];
            let span = Span::new(self.span.variable, &self.span.first + i64::from(lane), Lanes::ONE);
            for (&id, lanes) in group.iter().zip(&mut lanes_of) {
                let node = &flat.body[id];
                for input in node.inputs().filter(|input| !group.contains(input)) {
                    scalars[input.0] = Some(self.widener.draft.lane(self.values[input.0]?, lane));
                }
                let value = match flat.cell_of(id) {
                    Some(at) => self.widener.read(flat.slot(at), node.ty, Lanes::ONE),
                    None => self.widener.node(node, &|input| scalars[input.0].expect("inputs come first"), &span),
                };
                scalars[id.0] = Some(value);
                lanes.push(value);
            }
            for at in group.iter().filter_map(|&id| flat.cell_of(id)) {
                self.widener.write(self.kernel.flat.slot(at), scalars[flat.cells[at].outgoing?.0]?);
            }
        }
        for (id, lanes) in group.iter().zip(lanes_of) {
            self.values[id.0] = Some(self.widener.draft.pack(&lanes, self.span.lanes));
        }
        self.widener.draft.role = outer;
        Some(())
    }
}
