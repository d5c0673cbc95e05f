//! Builds the vector phase of an innermost loop, with the values that its registers carry.

use super::carried::Carry;
use super::flat::{Cell, Flat};
use super::order::Order;
use super::winner::NEVER;
use crate::math::{Affine, Bound, Var};
use crate::plain::{Lanes, Scalar};
use crate::scop::{Binary, Cast, NodeId, Op, Scop};
use crate::target::Target;
use crate::vectorize::combiner::Combiner;
use crate::vectorize::draft::Draft;
use crate::vectorize::role::Role;
use crate::vectorize::warrant::Certain;
use crate::vectorize::widen::{Span, Widener};
use crate::vectorize::{Kind, Phase, Recipe, Slot, Step, ValueId, lane_count, transform};

/// How one phase runs: `parts` vectors in each iteration, or one under a mask.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Width {
    pub lanes: Lanes,
    pub parts: u32,
    pub is_masked: bool,
}

/// An innermost loop, within one range of its guards.
pub struct Kernel<'a> {
    pub flat: Flat,
    pub carries: Vec<Carry>,
    pub counter: Var,
    /// The last iteration of the range.
    pub end: Bound,
    pub is_deepest: bool,
    pub scop: &'a Scop,
    pub target: &'a Target,
}

/// One vector of iterations as it is being built.
pub struct Part<'a, 'w> {
    pub kernel: &'a Kernel<'a>,
    pub widener: &'w mut Widener<'a>,
    pub span: Span,
    pub number: usize,
    pub values: Vec<Option<ValueId>>,
}

impl Kernel<'_> {
    /// Nothing if the loop cannot run at this width.
    pub fn phase_to(&self, end: &Bound, width: Width, order: &Order) -> Option<Phase> {
        let mut widener = Widener::new(self.scop, self.target);
        let (count, mut parts) = (lane_count(width.lanes), Vec::new());
        for number in 0..width.parts as usize {
            let mut span = Span::new(self.counter, Affine::from(self.counter) + &count * number as i64, width.lanes);
            if width.is_masked {
                widener.end_at(&mut span, end);
            }
            let values = vec![None; self.flat.body.nodes.len()];
            parts
                .push((span.clone(), Part { kernel: self, widener: &mut widener, span, number, values }.build(order)?));
        }
        for carry in &self.carries {
            if let Carry::Selection { key: Some(key), .. } = *carry
                && key.restarts_at_nan
            {
                let new = parts.iter().map(|(span, values)| Some((span, values[key.new.0]?)));
                self.restart_at_nan(&mut widener, key, &new.collect::<Option<Vec<_>>>()?, width);
            }
        }
        let (mut before, mut after) = (self.first_loads(), Draft::default());
        for at in 0..self.flat.cells.len() {
            self.around(at, width, order, &mut before, &mut after);
        }
        let is_valid = ![&widener.draft, &before, &after].iter().any(|draft| draft.needs_fixed_width);
        let body = is_valid.then(|| widener.draft.finish())?.without_dead_recipes();
        let body = transform::share_loads(&body, self.target);
        let body = transform::refine(&body, self.scop, self.target)?;
        let step = count * width.parts.into();
        let limit = if width.is_masked { end.clone() } else { end.map(&|end| end - &step + 1) };
        let phase = Phase::new(limit, step, vec![Step::Block(body)]);
        Some(Phase { is_masked: width.is_masked, before: before.finish(), after: after.finish(), ..phase })
    }

    /// Fills the cells that stand for elements in memory.
    fn first_loads(&self) -> Draft {
        let mut widener = Widener::new(self.scop, self.target);
        let mut before = Draft::default();
        for (at, cell) in self.flat.cells.iter().enumerate() {
            if let (None, Some(load)) = (cell.array, cell.incoming) {
                let own =
                    widener.node(&self.flat.body[load], &|_| unreachable!("the load has no input"), &Span::scalar());
                let value = before.load_ahead(Certain::of(&widener.draft[own]).expect("only such loads get a cell"));
                before.write(self.flat.slot(at), value);
            }
        }
        before
    }

    pub fn cell_type(&self, cell: &Cell) -> Scalar {
        self.flat.body[cell.incoming.or(cell.outgoing).expect("a cell that carries has a value")].ty
    }

    /// For a sum of widened products, how many lanes of terms go into each lane of the sum.
    pub fn dot_factor(&self, at: usize, width: Width) -> u32 {
        let (body, cell) = (&self.flat.body, &self.flat.cells[at]);
        let source_bits = |id: NodeId| match body[id].op {
            Op::Cast(Cast::ZExt | Cast::SExt) => {
                Some(body[body[id].operands[0]].ty.bits()).filter(|bits| [8, 16].contains(bits))
            }
            _ => None,
        };
        let factor = || {
            let sum = &body[cell.outgoing?];
            let is_sum = sum.op == Op::Binary(Binary::Add) && sum.operands.contains(&cell.incoming?);
            let term = &body[*sum.operands.iter().find(|&&operand| Some(operand) != cell.incoming)?];
            let is_dot =
                is_sum && term.op == Op::Binary(Binary::Mul) && matches!(self.carries[at], Carry::Reduction { .. });
            is_dot.then_some(())?;
            let ratio = sum.ty.bits() / source_bits(term.operands[0])?.max(source_bits(term.operands[1])?);
            // x86 multiplies and adds pairs; AArch64 does so with fours.
            let factor = if self.target.is_x86 { 2 } else { 4 };
            (ratio >= factor && width.lanes.count >= 4 * factor && !width.is_masked).then_some(factor)
        };
        factor().unwrap_or(1)
    }

    /// Spreads a cell's value over the lanes before the loop, and gathers it afterwards.
    fn around(&self, at: usize, width: Width, order: &Order, before: &mut Draft, after: &mut Draft) {
        let (cell, lanes) = (&self.flat.cells[at], width.lanes);
        let start = |before: &mut Draft, part, value, lanes| {
            let value = before.spread(value, lanes);
            before.write(Slot::Partial(at, part), value);
        };
        match self.carries[at] {
            Carry::Reduction { combiner, fast_math } => {
                let (ty, lanes) =
                    (self.cell_type(cell), Lanes { count: lanes.count / self.dot_factor(at, width), ..lanes });
                (before.role, after.role) = (Some(Role::Reduction), Some(Role::Reduction));
                let neutral = match combiner.neutral(ty) {
                    Some(neutral) => before.constant(neutral),
                    None => before.read(self.flat.slot(at), ty, Lanes::ONE),
                };
                (0..width.parts as usize).for_each(|part| start(before, part, neutral, lanes));
                let parts: Vec<_> =
                    (0..width.parts as usize).map(|part| after.read(Slot::Partial(at, part), ty, lanes)).collect();
                let total = finish_reduction(after, self.flat.slot(at), combiner, fast_math, &parts);
                // Scalable vectors have no instruction for a product.
                after.needs_fixed_width |= lanes.scalable && matches!(combiner, Combiner::Mul | Combiner::FMul);
                after.write(self.flat.slot(at), total);
            }
            Carry::Selection { leader, key, .. } => {
                (before.role, after.role) = (Some(Role::Selection), Some(Role::Selection));
                let first = before.read(self.flat.slot(at), self.cell_type(cell), Lanes::ONE);
                (0..width.parts as usize).for_each(|part| start(before, part, first, lanes));
                if leader == at {
                    let never = before.number(NEVER);
                    let never = before.spread(never, lanes);
                    (0..width.parts as usize).for_each(|part| _ = before.write(Slot::Selected(at, part), never));
                    self.finish_selection(after, leader, key, width);
                }
            }
            Carry::Recurrence
                if order.iter().any(|group| Some(&group[..]) == cell.incoming.as_ref().map(std::slice::from_ref)) =>
            {
                before.role = Some(Role::Recurrence);
                let last = before.read(self.flat.slot(at), self.cell_type(cell), Lanes::ONE);
                start(before, 0, last, lanes);
            }
            _ => {}
        }
    }
}

/// Combines the partial vectors, their lanes, and the value from before the loop.
fn finish_reduction(after: &mut Draft, slot: Slot, combiner: Combiner, fast_math: u32, parts: &[ValueId]) -> ValueId {
    let ty = after[parts[0]].ty;
    let (op, reduce) = combiner.operations();
    let combine = |after: &mut Draft, left, right| {
        let recipe = after.operation(op.clone(), &[left, right], ty);
        after.push(Recipe { fast_math, ..recipe })
    };
    let vector = parts[1..].iter().fold(parts[0], |sum, &part| combine(after, sum, part));
    let first = after.read(slot, ty, Lanes::ONE);
    if matches!(combiner, Combiner::FAdd | Combiner::FMul) {
        return after
            .push(Recipe { fast_math, ..after.recipe(Kind::Reduce(reduce), &[first, vector], ty, Lanes::ONE) });
    }
    let lanes = after.reduce(combiner, vector);
    combine(after, first, lanes)
}
