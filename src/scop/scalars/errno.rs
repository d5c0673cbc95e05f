//! Keeps what math calls leave in `errno`.
//!
//! Calls that can all leave only the same value may run in any order, as long as each instance runs. Others keep
//! their order: each depends on a token that the one before it has computed. Nothing else uses the token, so LLVM
//! removes it from the new code.

use super::expression::Expression;
use super::{Obstacle, Scalars};
use crate::llvm::Value;
use crate::math::Polyhedron;
use crate::plain::Scalar;
use crate::scop::flow::{Errno, errno_of};
use crate::scop::{Binary, Cast, Comparison, Node, NodeId, Op, Reason, Rejection, Statement};

const TOKEN_BITS: u32 = 32;
/// The predicate of `fcmp ord`.
const ORDERED: u8 = 7;

impl Scalars<'_, '_> {
    fn errno_calls(&self) -> Vec<Value> {
        let is_reached = |call: &Value| call.block().is_some_and(|block| self.reader.flow.reach(block).is_some());
        self.reader.layout.errno_calls.iter().copied().filter(is_reached).collect()
    }

    pub(super) fn order_errno_calls(&mut self) -> Result<(), Rejection> {
        let (calls, layout, analyses) = (self.errno_calls(), self.reader.layout, self.reader.analyses);
        let Some(&first) = calls.first() else { return Ok(()) };
        // The guard checks that the region does not touch `errno`. Where it plainly does, that would never pass.
        let pointers = layout.loads.iter().map(|load| load.operand(0)).chain(layout.writes.iter().map(|write| write.1));
        let is_watched = pointers.filter_map(Value::callee).any(|source| source.name().contains("errno"));
        let value = errno_of(analyses, first);
        if !is_watched && value != Errno::Any && calls.iter().all(|&call| errno_of(analyses, call) == value) {
            return Ok(());
        }
        if let Some(&call) = calls.iter().find(|call| is_watched || call.ty().float_bits().is_none()) {
            return Err(Reason::ErrnoOrder.at(call));
        }
        let start = analyses.function().context().int(TOKEN_BITS).int(1);
        let token = self.new_variable(start, &[]);
        self.memory.arrays[token.access.array.0].name = "errno".into();
        self.add_write(&token, start, first, layout.region.entry, vec![Polyhedron::default()], 0);
        // Later statements change the token, so the cell does not go on holding its first value.
        self.sites_of.get_mut(&start).and_then(Vec::pop);
        self.errno_token = Some(token);
        calls.into_iter().try_for_each(|call| self.give_variable(call))
    }

    /// Each instance of a call must be in some statement, whether or not its result is.
    pub(super) fn check_errno_calls(&self, statements: &[(Statement, Vec<Value>)]) -> Result<(), Obstacle> {
        for call in self.errno_calls() {
            let Some(reach) = call.block().map(|block| &self.reader.flow[block]) else { continue };
            let running =
                statements.iter().filter(|(it, computed)| it.loops == reach.loops && computed.contains(&call));
            let domains: Vec<_> = running.map(|(statement, _)| statement.domain.clone()).collect();
            for piece in &reach.domain {
                if !self.reader.premises.covers(&domains, piece)? {
                    return Err(Obstacle::Unavailable(call));
                }
            }
        }
        Ok(())
    }
}

impl Expression<'_, '_, '_> {
    /// Adds a call that may set `errno`.
    pub(super) fn errno_call(&mut self, mut call: Node) -> NodeId {
        let Some(cell) = self.scalars.errno_token.clone() else { return self.push(call) };
        let (ty, flag) = (Scalar::Int(TOKEN_BITS), Scalar::BOOL);
        let token = self.token.unwrap_or_else(|| self.operation(Op::Load(cell.access), &[], ty));
        let (zero, one) = (self.integer(TOKEN_BITS, 0), self.integer(TOKEN_BITS, 1));
        let odd = self.operation(Op::Binary(Binary::Or), &[token, one], ty);
        let always = self.operation(Op::Compare(Comparison::Ne), &[odd, zero], flag);
        call.when =
            Some(call.when.map_or(always, |when| self.operation(Op::Binary(Binary::And), &[when, always], flag)));
        let result = self.push(call);
        let settled = self.operation(Op::Freeze, &[result], self.body[result].ty);
        let is_number = self.operation(Op::CompareReal(ORDERED), &[settled, settled], flag);
        let bit = self.operation(Op::Cast(Cast::ZExt), &[is_number], ty);
        let mixed = self.operation(Op::Binary(Binary::Mul), &[odd, token], ty);
        self.token = Some(self.operation(Op::Binary(Binary::Xor), &[mixed, bit], ty));
        result
    }

    pub(super) fn token_store(&self) -> Option<Node> {
        let (cell, token) = self.scalars.errno_token.as_ref().zip(self.token)?;
        Some(Node::new(Op::Store(cell.access.clone()), vec![token], self.body[token].ty, self.location))
    }
}
