//! Adds the terms of a sum that may not be reordered, whatever conditions they are under.
//!
//! A lane whose condition fails adds a zero that changes nothing. So the conditions are settled in vectors, and only the
//! additions wait for each other.

use super::flat::Flat;
use super::lanes::Part;
use crate::plain::{Intrinsic, Lanes, Scalar};
use crate::scop::{Binary, NodeId, Op};
use crate::vectorize::combiner::Combiner;
use crate::vectorize::draft::Draft;
use crate::vectorize::role::Role;
use crate::vectorize::{Kind, Recipe, ValueId};

/// Bounds the work on selects, each of which may double the paths through a sum.
const LARGEST_SUM: usize = 12;

const ADD: Op = Op::Binary(Binary::FAdd);
const SUBTRACT: Op = Op::Binary(Binary::FSub);
const MULTIPLY_ADD: Op = Op::Intrinsic(Intrinsic::FMulAdd);

/// A node that adds to the running value.
#[derive(Clone, PartialEq)]
struct Term {
    node: NodeId,
    /// The conditions, outermost first, and the value that each must have.
    conditions: Vec<(NodeId, bool)>,
}

/// Terms whose conditions exclude each other, so that one addition serves them all.
type Addition = Vec<Term>;

/// The additions that lead from a cell's old value to a node of its cycle.
fn additions(flat: &Flat, cycle: &[NodeId], id: NodeId) -> Option<Vec<Addition>> {
    if id == cycle[0] {
        return Some(Vec::new());
    }
    let node = &flat.body[id];
    let places = node.inputs().enumerate().filter(|(_, input)| cycle.contains(input)).map(|(at, _)| at);
    match (&node.op, &places.collect::<Vec<_>>()[..]) {
        (Op::Select, [1, 2]) => {
            let [then, otherwise] = [1, 2].map(|at| additions(flat, cycle, node.operands[at]));
            let (mut all, mut others) = (then?, otherwise?);
            let shared = all.iter().zip(&others).take_while(|(one, other)| one == other).count();
            for (arm, holds) in [(&mut all, true), (&mut others, false)] {
                arm[shared..].iter_mut().flatten().for_each(|it| it.conditions.insert(0, (node.operands[0], holds)));
            }
            all.resize(all.len().max(others.len()), Vec::new());
            all.iter_mut().zip(others).skip(shared).for_each(|(one, other)| one.extend(other));
            Some(all)
        }
        (Op::Binary(Binary::FAdd), &[running @ (0 | 1)])
        | (Op::Binary(Binary::FSub), &[running @ 0])
        | (Op::Intrinsic(Intrinsic::FMulAdd), &[running @ 2]) => {
            let mut all = additions(flat, cycle, node.operands[running])?;
            all.push(vec![Term { node: id, conditions: Vec::new() }]);
            Some(all)
        }
        _ => None,
    }
}

fn may_add_nothing(flat: &Flat, old: NodeId, id: NodeId) -> bool {
    let node = &flat.body[id];
    id == old || node.op == Op::Select && node.operands[1..].iter().any(|&arm| may_add_nothing(flat, old, arm))
}

/// The zero that can be subtracted from any real: -0 when rounding downwards, and +0 otherwise.
fn zero_to_subtract(draft: &mut Draft, ty: Scalar) -> ValueId {
    let zero = draft.constant(ty.real(0.0));
    let hidden = draft.fence(zero);
    draft.binary(Binary::FSub, hidden, hidden)
}

impl Part<'_, '_> {
    /// Nothing, and no recipe, unless the cycle only adds to one cell, and nothing else sees its partial results.
    pub(super) fn strict_sum(&mut self, cycle: &[NodeId]) -> Option<()> {
        let flat = &self.kernel.flat;
        let at = flat.cell_of(cycle[0]).filter(|_| cycle.len() <= LARGEST_SUM)?;
        let (new, ty) = (flat.cells[at].outgoing?, flat.body[cycle[0]].ty);
        let is_private = |&id: &NodeId| {
            flat.users(id).all(|user| cycle.contains(&user)) && flat.keepers(id) == usize::from(id == new)
        };
        (cycle.contains(&new) && cycle.iter().all(is_private)).then_some(())?;
        let additions = additions(flat, cycle, new).filter(|all| !all.is_empty())?;

        let outer = self.widener.draft.role.replace(Role::OrderedReduction);
        let steps: Vec<_> = additions.iter().map(|addition| self.step(addition, cycle)).collect();
        // Without any term the sum is left alone, which saves the additions, and keeps a subnormal from being flushed.
        let any = may_add_nothing(flat, cycle[0], new).then(|| self.has_term(&additions.concat())).flatten();
        let (old, lanes) = (self.widener.read(flat.slot(at), ty, Lanes::ONE), self.span.lanes);
        let (draft, mut sum) = (&mut self.widener.draft, old);
        if let [(ADD, terms)] = &steps[..] {
            // This has an instruction on some targets, scalable ones among them.
            let terms = draft.spread(terms[0], lanes);
            let recipe = draft.recipe(Kind::Reduce(Intrinsic::ReduceFAdd), &[sum, terms], ty, Lanes::ONE);
            sum = draft.push(Recipe { when: any, ..recipe });
        } else {
            for lane in draft.each_lane(lanes) {
                for (op, terms) in &steps {
                    let mut scalars: Vec<_> = terms.iter().map(|&term| draft.lane(term, lane)).collect();
                    scalars.insert(if *op == MULTIPLY_ADD { 2 } else { 0 }, sum);
                    let recipe = draft.operation(op.clone(), &scalars, ty);
                    sum = draft.push(Recipe { when: any, ..recipe });
                }
            }
        }
        let sum = any.map_or(sum, |any| draft.select(any, sum, old));
        draft.role = outer;
        self.widener.write(flat.slot(at), sum);
        Some(())
    }

    /// Whether any lane has one of these terms.
    fn has_term(&mut self, terms: &[Term]) -> Option<ValueId> {
        let is_within = |inner: &Term, outer: &Term| {
            inner.conditions.len() > outer.conditions.len() && inner.conditions.starts_with(&outer.conditions)
        };
        let outermost = terms.iter().filter(|term| !terms.iter().any(|other| is_within(term, other)));
        let mut masks: Vec<_> = outermost.map(|term| self.lanes_where(&term.conditions)).collect::<Option<_>>()?;
        masks.dedup();
        let draft = &mut self.widener.draft;
        let mask = masks.into_iter().reduce(|one, other| draft.binary(Binary::Or, one, other))?;
        Some(draft.reduce(Combiner::Or, mask))
    }

    /// Nothing for all lanes.
    fn lanes_where(&mut self, conditions: &[(NodeId, bool)]) -> Option<ValueId> {
        conditions.iter().fold(self.span.mask, |mask, &(condition, holds)| {
            let value = self.value(condition);
            let value = if holds { value } else { self.widener.draft.not(value) };
            self.widener.draft.both(mask, Some(value))
        })
    }

    /// The operation for an addition, and its operands other than the running value. Those add nothing in the lanes that
    /// have no term.
    fn step(&mut self, addition: &Addition, cycle: &[NodeId]) -> (Op, Vec<ValueId>) {
        let body = &self.kernel.flat.body;
        let has = |op: &Op| addition.iter().any(|term| body[term.node].op == *op);
        let op = [MULTIPLY_ADD, ADD].into_iter().find(has).unwrap_or(SUBTRACT);
        let ty = body[cycle[0]].ty;
        let signed = |draft: &mut Draft, value, is_subtracted: bool| {
            if is_subtracted == (op == SUBTRACT) {
                return value;
            }
            // LLVM would move the sign into a product or a quotient, which a directed rounding then tells.
            let hidden = draft.fence(value);
            draft.compute(Op::Negate, &[hidden], ty)
        };
        let draft = &mut self.widener.draft;
        let (zero, one) = (zero_to_subtract(draft, ty), draft.constant(ty.real(1.0)));
        let mut operands = vec![signed(draft, zero, true), one];
        operands.truncate(1 + usize::from(op == MULTIPLY_ADD));
        for Term { node, conditions } in addition {
            let own = body[*node].operands.iter().filter(|operand| !cycle.contains(operand));
            let mut own: Vec<_> = own.map(|&operand| self.value(operand)).chain([one]).collect();
            let mask = self.lanes_where(conditions);
            let draft = &mut self.widener.draft;
            own[0] = signed(draft, own[0], body[*node].op == SUBTRACT);
            for (operand, own) in operands.iter_mut().zip(own) {
                *operand = mask.map_or(own, |mask| draft.select(mask, own, *operand));
            }
        }
        (op, operands)
    }
}
