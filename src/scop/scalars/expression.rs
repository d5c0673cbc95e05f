//! The expression graph of one statement over one convex domain, and the steps that add to it without recursion.

use rustc_hash::{FxHashMap, FxHashSet};

use super::timeline::Iteration;
use super::{Obstacle, Scalars};
use crate::llvm::{Block, Opcode, Value};
use crate::math::{Affine, LoopId, Polyhedron};
use crate::plain::{Intrinsic, Location, Scalar};
use crate::scop::algebra::{Algebraic, Piecewise, Polynomial, Symbolic};
use crate::scop::memory::{Cell, Site, Time};
use crate::scop::{Binary, Body, Form, Node, NodeId, Op, Reason};

/// A division or a call, in plain operations.
const SLOW_OPERATION: usize = 10;
/// How often an index may join two values that both vary, as that of an element of a few dimensions does.
const MOST_INDEX_TERMS: usize = 6;
/// The solver's operations that building one node stands for.
const NODE_COST: usize = 20;

pub struct Expression<'s, 'r, 'a> {
    pub(super) scalars: &'s mut Scalars<'r, 'a>,
    pub domain: &'s Polyhedron,
    pub loops: &'s [LoopId],
    /// When the statement's loads happen: at its first store.
    pub time: Time,
    /// What earlier statements compute.
    pub computed_before: &'s FxHashSet<Value>,
    pub computed: Vec<Value>,
    pub body: Body,
    pub location: Option<Location>,
    pub(super) nodes: FxHashMap<(Value, Iteration), NodeId>,
    pub(super) paths: FxHashMap<(Block, Goal, Iteration), Option<NodeId>>,
    /// The value of the `errno` token after the calls so far.
    pub token: Option<NodeId>,
    pub depth: usize,
}

/// What is asked about the paths to a block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Goal {
    Reach(Block),
    Phi(Block, Value),
}

impl Expression<'_, '_, '_> {
    /// Adds a node, or finds the same one.
    pub fn push(&mut self, node: Node) -> NodeId {
        let is_same = |other: &Node| {
            (&other.op, &other.operands, other.ty, other.when, other.fast_math)
                == (&node.op, &node.operands, node.ty, node.when, node.fast_math)
        };
        self.body.nodes.iter().position(is_same).map_or_else(|| self.body.push(node), NodeId)
    }

    /// Adding a node takes a look at all the others.
    pub(super) fn charge_node(&self) -> Result<(), Obstacle> {
        Ok(self.scalars.reader.premises.solver.charge(NODE_COST + self.body.nodes.len() / 8)?)
    }

    pub fn operation(&mut self, op: Op, operands: &[NodeId], ty: Scalar) -> NodeId {
        self.push(Node::new(op, operands.to_vec(), ty, self.location))
    }

    pub(super) fn location_of(&self, instruction: Value) -> Option<Location> {
        self.scalars.reader.analyses.handles.location(instruction.location())
    }

    pub fn integer(&mut self, bits: u32, value: i64) -> NodeId {
        let ty = Scalar::Int(bits);
        self.operation(Op::Constant(ty.int(value)), &[], ty)
    }

    /// Which of several disjoint sets holds the statement's whole domain; none, if none meets it.
    pub(super) fn choose<'p>(
        &self,
        sets: impl Iterator<Item = &'p Polyhedron>,
        at: &Iteration,
    ) -> Result<Option<usize>, Obstacle> {
        let premises = &self.scalars.reader.premises;
        for (index, set) in sets.map(|set| at.domain(set)).enumerate() {
            match premises.first_unmet(self.domain, &set)? {
                None => return Ok(Some(index)),
                Some(_) if premises.is_empty(&self.domain.intersect(&set))? => {}
                Some(unmet) => return Err(Obstacle::Split(unmet.clone())),
            }
        }
        Ok(None)
    }

    pub(super) fn cell_of(&self, site: &Site, at: &Iteration) -> Result<Option<Cell>, Obstacle> {
        Ok(self.choose(site.pieces.iter().map(|(runs, _)| runs), at)?.map(|piece| at.cell(&site.pieces[piece].1)))
    }

    /// The one piece of a value that the statement's domain meets.
    pub(super) fn piece<T: Algebraic + Clone + PartialEq>(
        &mut self,
        value: &Piecewise<T>,
        at: &Iteration,
    ) -> Result<T, Obstacle> {
        let shifted = at.changes().iter().try_fold(value.clone(), |value, (id, counter)| {
            value.substitute(crate::math::Var::Iter(*id), &Polynomial::of(counter))
        });
        let shifted = shifted.ok_or_else(|| Obstacle::Rejected(Reason::NotAffine.into()))?;
        let mut pieces = self.scalars.reader.premises.resolve(&shifted, self.domain)?;
        let chosen = if pieces.len() == 1 {
            Some(0)
        } else {
            self.choose(pieces.iter().map(|(part, _)| part), &Iteration::default())?
        };
        Ok(pieces.swap_remove(chosen.ok_or_else(|| Obstacle::Rejected(Reason::NotAffine.into()))?).1)
    }

    pub(super) fn bound(&mut self, bound: Option<Symbolic>, at: &Iteration) -> Result<Affine, Obstacle> {
        let unknown = || Obstacle::Rejected(Reason::UnknownTripCount.into());
        let point = self.piece(&bound.ok_or_else(unknown)?.bare(), at)?;
        self.scalars.reader.premises.affine(&point.offset).ok_or_else(unknown)
    }

    pub(super) fn select(&mut self, test: NodeId, then: NodeId, otherwise: NodeId) -> NodeId {
        let (ty, never, always) = (self.body[then].ty, self.integer(1, 0), self.integer(1, 1));
        match (then, otherwise) {
            _ if then == otherwise => then,
            pair if pair == (always, never) => test,
            pair if pair == (never, always) => self.operation(Op::Binary(Binary::Xor), &[test, always], ty),
            _ => self.operation(Op::Select, &[test, then, otherwise], ty),
        }
    }

    /// Whether a value is a few steps of integer arithmetic on counters, and so always worth computing again.
    pub(super) fn is_index(&mut self, value: Value) -> bool {
        let mut terms = if self.scalars.reader.form == Form::Verbatim { 0 } else { MOST_INDEX_TERMS };
        self.is_index_within(value, &mut terms)
    }

    fn is_index_within(&mut self, value: Value, terms_left: &mut usize) -> bool {
        use Opcode::*;
        let reader = &mut *self.scalars.reader;
        match value.opcode().filter(|_| reader.layout.defines(value)) {
            Some(LLVMPHI) => reader.induction_form(value).is_some(),
            Some(LLVMTrunc | LLVMZExt | LLVMSExt) => self.is_index_within(value.operand(0), terms_left),
            Some(LLVMAdd | LLVMSub | LLVMMul | LLVMShl) => {
                let mut varying = value.operands();
                varying.retain(|&operand| {
                    reader.layout.defines(operand)
                        && (reader.form == Form::Verbatim || reader.hoisted_value(operand).is_none())
                });
                let Some(left) = terms_left.checked_sub(usize::from(varying.len() > 1)) else { return false };
                *terms_left = left;
                !varying.is_empty() && varying.into_iter().all(|operand| self.is_index_within(operand, terms_left))
            }
            _ => false,
        }
    }

    /// The operations that it takes to compute a value from loads, phis and stored values, up to a little past what
    /// any limit allows.
    pub(super) fn cost(&self, value: Value) -> usize {
        use Opcode::*;
        let (mut total, mut found, mut at) = (0, vec![value], 0);
        while let Some(&next) = found.get(at).filter(|_| total <= SLOW_OPERATION) {
            at += 1;
            let is_stored = next != value && self.scalars.sites_of.contains_key(&next);
            total += match next.opcode().filter(|_| !is_stored && self.scalars.reader.layout.defines(next)) {
                None | Some(LLVMLoad | LLVMPHI) => continue,
                Some(LLVMTrunc | LLVMZExt | LLVMSExt | LLVMFNeg | LLVMBitCast | LLVMFreeze) => 0,
                Some(LLVMFDiv | LLVMFRem | LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem) => SLOW_OPERATION,
                Some(LLVMCall) if !is_quick_call(next) => SLOW_OPERATION,
                Some(_) => 1,
            };
            next.operands()
                .into_iter()
                .for_each(|operand| found.extend((!found.contains(&operand)).then_some(operand)));
        }
        total
    }
}

fn is_quick_call(call: Value) -> bool {
    use Intrinsic::*;
    matches!(
        call.intrinsic(),
        Some(FMulAdd | Fma | FAbs | Abs | SMin | SMax | UMin | UMax | MinNum | MaxNum | CopySign)
    )
}
