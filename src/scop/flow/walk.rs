//! Visits the region's blocks in order, works out the domain of each, and assumes that no side exit is taken.

use rustc_hash::FxHashSet;

use super::{Edge, Reach, Route, classify};
use crate::llvm::{Block, Loop, Value};
use crate::math::{Affine, Constraint, Polyhedron};
use crate::scop::algebra::{Algebraic, Condition, Piecewise, Polynomial, Symbolic};
use crate::scop::symbolic::Reader;
use crate::scop::{Branch, Hazard, Reason, Rejection, Start};

/// A branch that would cut a domain into more pieces than this is left to run, as a branch on data is.
const MOST_BRANCH_PIECES: usize = 4;

impl Reader<'_> {
    pub fn walk(&mut self) -> Result<(), Rejection> {
        self.learn_entry_facts();
        let layout = self.layout;
        for &block in &layout.order {
            let Some(reach) = self.arrive(block)? else { continue };
            self.flow.reaches.insert(block, reach);
            self.flow.blocks.push(block);
            self.forget_failures();
            layout.instructions(block).into_iter().try_for_each(|at| classify(self.analyses, at).map(drop))?;
            self.check_releases(block)?;
            self.assume_modest_sizes(block)?;
            self.hoist_sizes(block);
            let edges = self.depart(block).map_err(|rejection| rejection.or_at(block.terminator().location()))?;
            self.flow.edges.insert(block, edges);
        }
        self.forget_failures();
        match self.flow.reach(layout.region.exit) {
            Some(reach) if !reach.is_conditional => Ok(()),
            _ => Err(Reason::Scattered.into()),
        }
    }

    /// Reads the block's addresses now, so that the guard loads sizes and pointers in the order of the original.
    fn hoist_sizes(&mut self, block: Block) {
        let layout = self.layout;
        let loads = layout.loads.iter().map(|&load| (load, load.operand(0)));
        for (_, pointer) in loads.chain(layout.writes.iter().copied()).filter(|(at, _)| at.block() == Some(block)) {
            self.address(pointer);
        }
    }

    fn arrive(&mut self, block: Block) -> Result<Option<Reach>, Rejection> {
        if block == self.layout.region.entry {
            let domain = vec![Polyhedron::default()];
            let loops = Vec::new();
            return Ok(Some(Reach { loops, domain, is_conditional: false, dominator: None, follows_dominator: true }));
        }
        if let Some(of) = self.layout.loop_headed_by(block) {
            let outside = of.preheader().and_then(|preheader| self.flow.reach(preheader)).cloned();
            return outside
                .map(|outside| self.enter(of, outside).map_err(|error| error.or_at(of.location())))
                .transpose();
        }
        let flow = &self.flow;
        let edges = flow.blocks.iter().flat_map(|&from| flow.edges(from).iter().map(move |edge| (from, edge)));
        let incoming: Vec<_> = edges.filter(|(_, edge)| edge.to == block).collect();
        let Some(dominator) = incoming.iter().map(|&(from, _)| from).reduce(|a, b| self.common_dominator(a, b)) else {
            return Ok(None);
        };
        let follows_dominator = self.always_leads(dominator, block);
        let mut reach = Reach { dominator: Some(dominator), follows_dominator, ..flow[dominator].clone() };
        if let [(_, only)] = incoming[..] {
            reach.domain = only.domain.clone();
        } else if !follows_dominator {
            let mut pieces: Vec<Polyhedron> = Vec::new();
            for piece in incoming.iter().flat_map(|(_, edge)| &edge.domain) {
                let mut new = vec![piece.clone()];
                for known in &pieces {
                    let rests = new.iter().map(|part| self.premises.solver.subtract(part, known));
                    new = rests.collect::<Result<Vec<_>, _>>()?.concat();
                }
                pieces.extend(new);
            }
            reach.domain = self.premises.coalesce(pieces)?;
        }
        let is_chosen = |from: &Block| flow[*from].is_conditional || flow.data_branches.contains(from);
        reach.is_conditional |= !follows_dominator && incoming.iter().any(|(from, _)| is_chosen(from));
        Ok(Some(reach))
    }

    fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if self.layout.position(a) > self.layout.position(b) { &mut a } else { &mut b };
            *later = self.flow[*later].dominator.unwrap_or(self.layout.region.entry);
        }
        a
    }

    /// Whether every path from a block that the walk has passed comes to `target`.
    fn always_leads(&self, from: Block, target: Block) -> bool {
        let (mut pending, mut seen) = (vec![from], FxHashSet::default());
        while let Some(block) = pending.pop() {
            let edges = self.flow.edges(block);
            if block != target && edges.is_empty() {
                return false;
            }
            pending.extend(edges.iter().map(|edge| edge.to).filter(|&to| seen.insert(to)));
        }
        true
    }

    fn enter(&mut self, of: Loop, outside: Reach) -> Result<Reach, Rejection> {
        if outside.is_conditional {
            return Err(Reason::DataDependentLoop.into());
        }
        if self.collapsed(of).is_some() {
            return self.enter_collapsed(of, outside);
        }
        let var = self.layout.counter(of);
        let first = self.counter(of).first;
        let Some((last, stay)) = self.last(of).zip(self.stay_condition(of)) else {
            return self.enter_ragged(of, outside);
        };
        let bounds =
            first.combine(&last, |first, last| Some(Piecewise::Just([first, last].map(|at| at.offset.clone()))));
        let bounds = bounds.ok_or(Reason::UnknownTripCount)?;
        let (mut pieces, mut starts) = (Vec::new(), Vec::new());
        for domain in &outside.domain {
            for (part, [first, last]) in self.premises.resolve(&bounds, domain)? {
                let (first, last) =
                    self.premises.affine(&first).zip(self.premises.affine(&last)).ok_or(Reason::NotAffine)?;
                pieces.push(part.with([Constraint::at_most(&first, var), Constraint::at_most(var, last)]));
                starts.push((part, first));
            }
        }
        self.flow.starts.push(Start {
            of: self.analyses.handles.loop_ref(of),
            id: self.layout.id(of),
            pieces: starts,
            outer: Vec::new(),
        });
        self.premises.bound_counter(var, &bounds.pieces().into_iter().flatten().collect::<Vec<_>>());
        let pieces = self.premises.coalesce(pieces)?;
        let domain = pieces.iter().map(|piece| self.premises.simplified(piece)).collect::<Result<Vec<_>, _>>()?;
        domain.iter().try_for_each(|piece| self.premises.commit_provisos(&stay, piece))?;
        let loops = [outside.loops, vec![self.layout.id(of)]].concat();
        Ok(Reach { loops, domain, is_conditional: false, dominator: of.preheader(), follows_dominator: true })
    }

    fn depart(&mut self, block: Block) -> Result<Vec<Edge>, Rejection> {
        let layout = self.layout;
        let domain = self.flow[block].domain.clone();
        let mut edges = match self.route(block) {
            Route::End => Vec::new(),
            Route::Straight(to) => match layout.loop_around(block).filter(|&of| layout.exit_of(of).0 == block) {
                Some(of) => vec![Edge { to, domain: self.before_last_iteration(of, &domain)? }],
                None => vec![Edge { to: layout.past_loop(to), domain }],
            },
            Route::Assumed { flag, value, to, what } => {
                self.assume_flag(block, flag, value, what)?;
                vec![Edge { to, domain }]
            }
            Route::Fork { flag, sides } => self.fork(block, flag, sides)?,
            Route::Switch => self.switch(block, &domain)?,
        };
        self.record_branch(block, &edges);
        edges.retain(|edge| !edge.domain.is_empty() && layout.position(edge.to) > layout.position(block));
        Ok(edges)
    }

    fn record_branch(&mut self, block: Block, edges: &[Edge]) {
        let successors = block.successors();
        let is_choice = block.condition().is_some() && successors[0] != successors[1];
        if !is_choice || block == self.layout.region.exit || self.flow.data_branches.contains(&block) {
            return;
        }
        let (value, domain) = match self.layout.loop_around(block).filter(|&of| self.layout.exit_of(of).0 == block) {
            // The accesses of a collapsed loop show whether it runs as long as the model says.
            Some(of) if self.collapsed(of).is_some() || self.ragged_body(block).is_some() => return,
            Some(of) => {
                let var = self.layout.counter(of);
                let has_next = |piece: &Polyhedron| piece.substitute(var, &(Affine::from(var) + 1));
                (of.contains(successors[0]), self.flow[of.header()].domain.iter().map(has_next).collect())
            }
            None => (true, edges.iter().filter(|it| it.to == successors[0]).flat_map(|it| it.domain.clone()).collect()),
        };
        self.flow.branches.push(Branch {
            block: self.analyses.handles.block_ref(block),
            loops: self.flow[block].loops.clone(),
            value,
            domain,
        });
    }

    fn before_last_iteration(&mut self, of: Loop, domain: &[Polyhedron]) -> Result<Vec<Polyhedron>, Rejection> {
        let last: Symbolic = self.last(of).ok_or(Reason::UnknownTripCount)?.bare();
        let next = Polynomial::of(self.layout.counter(of)).plus(1);
        let stays = last.and_then(&mut |last| Some(Piecewise::at_most(&next, &last.offset)));
        self.premises.parts_where(&stays.ok_or(Reason::UnknownTripCount)?, domain)
    }

    fn assume_flag(&mut self, block: Block, flag: Value, value: bool, what: Hazard) -> Result<(), Rejection> {
        if let Some((of, _)) = self.ragged_gate(block, flag).filter(|&(_, runs)| runs == value) {
            return self.greatest_length(of).map(drop).ok_or(Reason::DataDependentLoop.at(block.terminator()));
        }
        let condition = match self.condition(flag) {
            Some(condition) if value => Some(condition),
            Some(condition) => Some(condition.negated()),
            None => self.check_against_row_lengths(block, flag, value),
        };
        let condition = condition.ok_or(Reason::DataDependentExit.at(block.terminator()))?;
        self.flow[block].domain.clone().iter().try_for_each(|piece| self.premises.assume(&condition, piece, what))
    }

    fn fork(&mut self, block: Block, flag: Value, sides: [Block; 2]) -> Result<Vec<Edge>, Rejection> {
        self.flow.assumed_sides.insert(block, None);
        let domain = self.flow[block].domain.clone();
        let domains = self.sides_by_domain(flag, &domain)?.unwrap_or_else(|| {
            self.flow.data_branches.push(block);
            [domain.clone(), domain]
        });
        Ok(sides.into_iter().zip(domains).map(|(to, domain)| Edge { to, domain }).collect())
    }

    pub(super) fn split_if_affine(
        &mut self,
        condition: &Condition,
        piece: &Polyhedron,
    ) -> Result<Option<Vec<(Polyhedron, bool)>>, Rejection> {
        match self.premises.split(condition, piece) {
            Err(error @ Rejection { reason: Reason::Solver(_), .. }) => Err(error),
            parts => Ok(parts.ok()),
        }
    }

    /// The parts of a domain where an affine flag is true and where it is false.
    fn sides_by_domain(
        &mut self,
        flag: Value,
        domain: &[Polyhedron],
    ) -> Result<Option<[Vec<Polyhedron>; 2]>, Rejection> {
        let Some(mut condition) = self.condition(flag) else { return Ok(None) };
        self.pin_steps(&condition, domain)?;
        let is_half_space = matches!(condition, Piecewise::Just(crate::scop::algebra::Test::NonNegative(_)));
        if condition.is_invariant() && !is_half_space {
            condition = self.flag(flag).unwrap_or(condition);
        }
        let mut sides = [Vec::new(), Vec::new()];
        for piece in domain {
            let Some(parts) = self.split_if_affine(&condition, piece)? else { return Ok(None) };
            parts.into_iter().for_each(|(part, truth)| sides[usize::from(!truth)].push(part));
        }
        if sides.iter().any(|side| side.len() > 2 * MOST_BRANCH_PIECES) {
            return Ok(None);
        }
        let [then, otherwise] = sides;
        let sides = [self.premises.coalesce(then)?, self.premises.coalesce(otherwise)?];
        Ok(sides.iter().all(|side| side.len() <= MOST_BRANCH_PIECES).then_some(sides))
    }
}
