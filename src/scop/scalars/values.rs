//! Builds the node for a value from those for its operands, through phis and branches.
//!
//! Branches on counters split the statement's domain; those on data become selects.

use super::expression::{Expression, Goal};
use super::reload::Home;
use super::timeline::Iteration;
use super::{Obstacle, calls};
use crate::llvm::{Block, Loop, Opcode, Value};
use crate::plain::{Intrinsic, Scalar};
use crate::scop::flow::{Kind, classify};
use crate::scop::memory::{Cell, Site};
use crate::scop::{Access, Binary, Cast, Comparison, DataOffset, Form, Node, NodeId, Op, Reason};

/// The most operations that an inner loop repeats, and that a statement repeats of an earlier one.
const MOST_REPEATED_IN_LOOP: usize = 2;
const MOST_REPEATED_IN_STATEMENT: usize = 5;
/// Bounds the recursion, and so the stack.
const DEEPEST_EXPRESSION: usize = 400;
/// The most operations that are repeated to get a value of the previous or the last iteration.
const MOST_REPEATED_FROM_ITERATION: usize = 4;
/// How many iterations back a carried value is traced.
const LONGEST_DELAY: i64 = 3;

impl Expression<'_, '_, '_> {
    pub(super) fn value(&mut self, value: Value, at: &Iteration) -> Result<NodeId, Obstacle> {
        let reader = &mut *self.scalars.reader;
        if let Some(constant) = value.as_constant() {
            return Ok(self.operation(Op::Constant(constant), &[], constant.ty));
        }
        // New code may run on another thread, where a thread-local variable has another address.
        if !reader.layout.defines(value)
            || reader.hoisted_value(value).is_some()
            || value.calls(Intrinsic::ThreadLocalAddress)
        {
            let param = reader.invariant(value).ok_or(Reason::UnknownBase.at(value))?;
            return Ok(self.operation(Op::Param(param), &[], value.ty().scalar()));
        }
        let block =
            value.block().filter(|&block| reader.flow.reach(block).is_some()).ok_or(Reason::Scattered.at(value))?;
        let key = (value, at.within(&reader.flow[block].loops));
        if let Some(&known) = self.nodes.get(&key) {
            return Ok(known);
        }
        self.charge_node()?;
        if self.depth >= DEEPEST_EXPRESSION {
            return Err(Reason::TooLarge.at(value).into());
        }
        self.depth += 1;
        let node = self.instruction(value, block, &key.1);
        self.depth -= 1;
        let node = node?;
        self.nodes.insert(key, node);
        Ok(node)
    }

    fn instruction(&mut self, value: Value, block: Block, at: &Iteration) -> Result<NodeId, Obstacle> {
        let kind = classify(self.scalars.reader.analyses, value)?;
        if let Some(form) = self.scalars.reader.induction_form(value) {
            return self.induction(value, &form, at);
        }
        if let Some(cursor) = self.scalars.reader.ring_cursor(value) {
            return self.remainder(cursor, value.ty().scalar(), at);
        }
        let is_index = self.is_index(value);
        if !is_index && let Some(home) = self.find_home(value, block, at, None)? {
            return self.read(&home, value, at);
        }
        // One part of a complex product stands for the call that yields both.
        let source = if let Kind::Call { original, .. } = kind { original } else { value };
        let sets_errno = source.is(Opcode::LLVMCall) && self.scalars.reader.sets_errno(source);
        let op = match kind {
            Kind::Phi if !self.scalars.phi_variables.contains_key(&value) => return self.phi(value, block, at),
            Kind::Phi => return Err(Obstacle::Entangled(value)),
            Kind::Load => return self.chosen(value, at),
            Kind::Ignored if value.ty().is_pointer() => return Err(Reason::LocalArray.at(value).into()),
            Kind::Compute(op) => Some(op),
            Kind::Call { part, .. } => {
                let call = calls::describe(source, &self.scalars.reader.analyses.handles).into();
                Some(Op::Call { call, sets_errno, part })
            }
            _ => None,
        };
        // The statement that copies a value to its variable is the one that computes it.
        let is_being_copied = self.scalars.copied.contains(&value);
        if !is_index && !is_being_copied && at.is_current() {
            let is_hoisted = self.scalars.reader.flow[block].loops.len() < self.loops.len();
            if is_hoisted && self.cost(value) > MOST_REPEATED_IN_LOOP {
                let param = self.scalars.reader.invariant(value).ok_or(Obstacle::Unavailable(value))?;
                return Ok(self.operation(Op::Param(param), &[], value.ty().scalar()));
            }
            if self.computed_before.contains(&value) && self.cost(value) > MOST_REPEATED_IN_STATEMENT {
                return Err(Obstacle::Entangled(value));
            }
        }
        let Some(op) = op else { return self.address_arithmetic(value, at) };
        let is_in_place = at.is_current() && self.time.0 <= self.scalars.reader.layout.sequence(value);
        if sets_errno && self.scalars.errno_token.is_some() && !is_in_place {
            return Err(Obstacle::Unavailable(value));
        }
        let operands =
            source.operands().into_iter().map(|operand| self.value(operand, at)).collect::<Result<Vec<_>, _>>()?;
        if let Some(index) = self.fold_index(&op, &operands) {
            return Ok(self.operation(Op::Index(index), &[], value.ty().scalar()));
        }
        let when =
            if source.can_speculate() && !op.may_raise(value.ty().scalar()) { None } else { self.runs(block, at)? };
        self.computed.extend(at.is_current().then_some(value));
        let node = Node {
            fast_math: value.fast_math(),
            when,
            ..Node::new(op, operands, value.ty().scalar(), self.location_of(value))
        };
        Ok(if sets_errno { self.errno_call(node) } else { self.push(node) })
    }

    fn read(&mut self, home: &Home, value: Value, at: &Iteration) -> Result<NodeId, Obstacle> {
        let (access, when) = match &home.load {
            Some(load) => (self.access(load, &home.cell, at)?, self.runs(load.block, at)?),
            None => (home.cell.access.clone(), None),
        };
        Ok(self.push(Node {
            when,
            sequence: self.scalars.reader.layout.sequence(value),
            ..Node::new(Op::Load(access), Vec::new(), value.ty().scalar(), self.location_of(value).or(self.location))
        }))
    }

    pub(super) fn access(&mut self, site: &Site, cell: &Cell, at: &Iteration) -> Result<Access, Obstacle> {
        let offset = self.scaled_sum(&site.data, at)?;
        Ok(Access {
            data_offset: offset.map(|node| DataOffset { node, range: site.data_range, picks_row: site.picks_row }),
            ..cell.access.clone()
        })
    }

    /// The sum of indices times their scales, in 64 bits.
    fn scaled_sum(&mut self, terms: &[(Value, i64)], at: &Iteration) -> Result<Option<NodeId>, Obstacle> {
        let (wide, mut sum) = (Scalar::INDEX, None);
        for &(index, scale) in terms {
            let mut term = self.value(index, at)?;
            if index.ty().scalar() != wide {
                let cast = if index.ty().int_bits() < Some(64) { Cast::SExt } else { Cast::Trunc };
                term = self.operation(Op::Cast(cast), &[term], wide);
            }
            let scale = self.integer(64, scale);
            term = self.operation(Op::Binary(Binary::Mul), &[term, scale], wide);
            sum = Some(sum.map_or(term, |sum| self.operation(Op::Binary(Binary::Add), &[sum, term], wide)));
        }
        Ok(sum)
    }

    fn address_arithmetic(&mut self, value: Value, at: &Iteration) -> Result<NodeId, Obstacle> {
        let terms = value.address_terms(self.scalars.reader.analyses.function());
        let (constant, terms) = terms.ok_or(Reason::UnknownBase.at(value))?;
        let base = self.value(value.operand(0), at)?;
        let constant = (constant != 0).then(|| self.integer(64, constant));
        let steps = self.scaled_sum(&terms, at)?.into_iter().chain(constant);
        Ok(steps.fold(base, |pointer, bytes| self.operation(Op::Offset, &[pointer, bytes], value.ty().scalar())))
    }

    fn phi(&mut self, phi: Value, block: Block, at: &Iteration) -> Result<NodeId, Obstacle> {
        let layout = self.scalars.reader.layout;
        let from_other_iteration = if let Some(of) = layout.loop_headed_by(block) {
            self.carried(phi, of, at)
        } else if let Some((of, exiting)) = layout.loop_left_into(block) {
            self.left(phi.incoming_from(exiting), of, at)
        } else {
            let from = self.scalars.reader.flow[block].dominator.unwrap_or(block);
            return self.follow(from, Goal::Phi(block, phi), at)?.ok_or(Obstacle::Unavailable(phi));
        };
        match from_other_iteration {
            Ok(Some(node)) => Ok(node),
            Ok(None) | Err(Obstacle::Unavailable(_) | Obstacle::Entangled(_)) => {
                Err(if self.is_running_best(phi)? { Obstacle::Entangled(phi) } else { Obstacle::Unavailable(phi) })
            }
            Err(other) => Err(other),
        }
    }

    /// Whether a phi mirrors a cell that its loop stores to under a condition. A statement that comes too late for the
    /// old value had better join that store, or the search would be half in memory and half in a variable.
    fn is_running_best(&mut self, phi: Value) -> Result<bool, Obstacle> {
        let (scalars, layout) = (&*self.scalars, self.scalars.reader.layout);
        let of = phi
            .block()
            .filter(|_| scalars.reader.form != Form::Verbatim)
            .and_then(|block| layout.loop_headed_by(block));
        let next = of.and_then(|of| phi.incoming_from(of.latch()?)).filter(|&next| scalars.is_own_phi(next));
        Ok(next.is_some_and(|next| !scalars.has_sure_edges(next)) && !self.scalars.homes_of_phi(phi)?.is_empty())
    }

    /// What the previous iteration computed, if that does not depend on the one before it in turn.
    fn carried(&mut self, phi: Value, of: Loop, at: &Iteration) -> Result<Option<NodeId>, Obstacle> {
        let id = self.scalars.reader.layout.id(of);
        let from = |block: Option<Block>| block.and_then(|block| phi.incoming_from(block));
        let (Some(start), Some(next)) = (from(of.preheader()), from(of.latch())) else { return Ok(None) };
        let now = at.counter(id);
        if !self.is_worth_repeating(next) || depends_on(next, phi, of) || now.constant < -LONGEST_DELAY {
            return Ok(None);
        }
        let first = self.scalars.reader.counter(of).first;
        let first = self.bound(Some(first), at)?;
        let is_first = [crate::math::Constraint::at_most(&now, first)].into_iter().collect();
        Ok(Some(match self.choose([&is_first].into_iter(), &Iteration::default())? {
            Some(_) => self.value(start, at)?,
            None => self.value(next, &at.with(id, now - 1))?,
        }))
    }

    fn left(&mut self, value: Option<Value>, of: Loop, at: &Iteration) -> Result<Option<NodeId>, Obstacle> {
        let Some(value) = value.filter(|&value| self.is_worth_repeating(value)) else { return Ok(None) };
        if !of.defines(value) {
            return self.value(value, at).map(Some);
        }
        let is_data = |phi: &Value| !self.scalars.reader.is_counted(*phi);
        let carried: Vec<_> = of.header().phis().into_iter().filter(is_data).collect();
        for phi in carried {
            let is_recurrence = phi.operands().into_iter().any(|next| depends_on(next, phi, of));
            if is_recurrence && depends_on(value, phi, of) && self.scalars.homes_of_phi(phi)?.is_empty() {
                return Ok(None);
            }
        }
        let last = self.scalars.reader.last(of);
        let last = self.bound(last, at)?;
        self.value(value, &at.with(self.scalars.reader.layout.id(of), last)).map(Some)
    }

    fn is_worth_repeating(&self, value: Value) -> bool {
        self.scalars.sites_of.contains_key(&value) || self.cost(value) <= MOST_REPEATED_FROM_ITERATION
    }

    /// The condition on data under which a block runs, unless it always does.
    pub(super) fn runs(&mut self, block: Block, at: &Iteration) -> Result<Option<NodeId>, Obstacle> {
        if let Some(ragged) = self.scalars.reader.ragged_body(block) {
            let mut length = self.value(ragged.length, at)?;
            if self.body[length].ty != Scalar::INDEX {
                length = self.operation(Op::Cast(Cast::SExt), &[length], Scalar::INDEX);
            }
            let counter = at.counter(self.scalars.reader.layout.id(ragged.of));
            let counter = self.operation(Op::Index(counter), &[], Scalar::INDEX);
            return Ok(Some(self.operation(Op::Compare(Comparison::Slt), &[counter, length], Scalar::BOOL)));
        }
        let reach = self.scalars.reader.flow[block].clone();
        let Some(dominator) = reach.dominator.filter(|_| reach.is_conditional) else { return Ok(None) };
        self.charge_node()?;
        let outer = self.runs(dominator, at)?;
        if reach.follows_dominator {
            return Ok(outer);
        }
        let (never, always) = (self.integer(1, 0), self.integer(1, 1));
        let inner = self.follow(dominator, Goal::Reach(block), at)?.unwrap_or(never);
        Ok(Some(outer.map_or(inner, |outer| self.select(outer, inner, never))).filter(|&node| node != always))
    }

    /// The goal's answer on the path that is taken from a block; nothing, where no path leads to a phi.
    fn follow(&mut self, from: Block, goal: Goal, at: &Iteration) -> Result<Option<NodeId>, Obstacle> {
        let key = (from, goal, at.clone());
        if let Some(&known) = self.paths.get(&key) {
            return Ok(known);
        }
        self.charge_node()?;
        let edges = self.scalars.reader.flow.edges(from).to_vec();
        let node = if self.scalars.reader.flow.data_branches.contains(&from) {
            self.branch_on_data(from, goal, at)?
        } else {
            let pieces = || edges.iter().flat_map(|edge| edge.domain.iter().map(move |piece| (edge.to, piece)));
            let taken = if edges.len() == 1 { Some(0) } else { self.choose(pieces().map(|(_, piece)| piece), at)? };
            self.along(from, taken.and_then(|taken| pieces().nth(taken)).map(|(to, _)| to), goal, at)?
        };
        self.paths.insert(key, node);
        Ok(node)
    }

    fn along(
        &mut self,
        from: Block,
        to: Option<Block>,
        goal: Goal,
        at: &Iteration,
    ) -> Result<Option<NodeId>, Obstacle> {
        let (Goal::Reach(target) | Goal::Phi(target, _)) = goal;
        let layout = self.scalars.reader.layout;
        match (to.filter(|&to| layout.position(to) <= layout.position(target)), goal) {
            (Some(to), _) if to != target => self.follow(to, goal, at),
            (to, Goal::Reach(_)) => Ok(Some(self.integer(1, to.is_some().into()))),
            (to, Goal::Phi(_, phi)) => to.and(phi.incoming_from(from)).map(|value| self.value(value, at)).transpose(),
        }
    }

    fn branch_on_data(&mut self, from: Block, goal: Goal, at: &Iteration) -> Result<Option<NodeId>, Obstacle> {
        let successors = from.successors();
        // The default comes first, and each case then takes over where its test holds.
        let (default, cases): (_, Vec<_>) = match from.condition() {
            Some(_) => (successors[1], vec![(None, successors[0])]),
            None => {
                (successors[0], from.case_values().into_iter().map(Some).zip(successors[1..].iter().copied()).collect())
            }
        };
        let mut result = self.along(from, Some(default), goal, at)?;
        for (case, to) in cases {
            let (Some(taken), Some(rest)) = (self.along(from, Some(to), goal, at)?, result) else {
                result = result.or(self.along(from, Some(to), goal, at)?);
                continue;
            };
            if taken != rest {
                let mut test = self.value(from.condition().unwrap_or_else(|| from.terminator().operand(0)), at)?;
                if let Some(case) = case {
                    let case = self.value(case, at)?;
                    test = self.operation(Op::Compare(Comparison::Eq), &[test, case], Scalar::BOOL);
                }
                result = Some(self.select(test, taken, rest));
            }
        }
        Ok(result)
    }
}

/// Whether a value is computed from a phi, within a loop. The conditions that pick among a phi's values count too,
/// but they are found out only when the value is built, which then gives up after a few iterations.
pub fn depends_on(value: Value, phi: Value, within: Loop) -> bool {
    let (mut pending, mut seen) = (vec![value], rustc_hash::FxHashSet::default());
    while let Some(next) = pending.pop() {
        if next == phi {
            return true;
        }
        if within.defines(next) && seen.insert(next) {
            pending.extend(next.operands());
        }
    }
    false
}
