//! Replays every dependence against a finished tree. It trusts nothing that the search has recorded.

use super::dependence::{Dependence, as_sink};
use super::tree::{Band, BandKind, Tree};
use super::workers;
use crate::isl::{Failure, Solver};
use crate::math::{Constraint, Coord, Polyhedron};
use crate::scop::{NodeId, Scop, StmtId};

#[derive(Clone, Debug)]
pub enum Fault {
    /// The dependence with this index runs backwards, or at once.
    Broken(usize),
    /// Some instances of the statement do not run exactly once.
    Uncovered(StmtId),
    /// A statement whose values may depend on the thread is in a parallel loop.
    OnWorkers(StmtId),
    Undecided(Failure),
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self::Undecided(failure)
    }
}

pub fn check(scop: &Scop, dependences: &[Dependence], tree: &Tree, solver: &Solver) -> Result<(), Fault> {
    for statement in scop.statement_ids() {
        covers(tree, statement, &scop[statement].domain.intersect(&scop.context), solver)?;
    }
    let threaded = tree.nodes().into_iter().filter(|node| matches!(node, Tree::Band(band, _) if band.is_parallel));
    if let Some(pinned) = threaded.flat_map(Tree::statements).find(|&own| !workers::may_run(&scop[own].body)) {
        return Err(Fault::OnWorkers(pinned));
    }
    for (index, dependence) in dependences.iter().enumerate() {
        Replay { scop, solver, index, dependence, strips: Vec::new() }.node(tree, dependence.pairs.clone())?;
    }
    Ok(())
}

fn condition(conditions: &[(StmtId, Constraint)], statement: StmtId) -> Result<&Constraint, Fault> {
    conditions
        .iter()
        .find(|(own, _)| *own == statement)
        .map(|(_, condition)| condition)
        .ok_or(Fault::Uncovered(statement))
}

fn covers(tree: &Tree, statement: StmtId, instances: &Polyhedron, solver: &Solver) -> Result<(), Fault> {
    if !tree.contains(statement) {
        return if solver.is_empty(instances)? { Ok(()) } else { Err(Fault::Uncovered(statement)) };
    }
    match tree {
        Tree::Band(band, body) => covers(
            body,
            statement,
            &instances.with(band.holds(band.axis.position(statement))).with([band.piece()]),
            solver,
        ),
        Tree::Split(conditions, sides) => {
            let first = condition(conditions, statement)?;
            covers(&sides[0], statement, &instances.with([first.clone()]), solver)?;
            covers(&sides[1], statement, &instances.with([first.negated()]), solver)
        }
        _ => match tree.children().iter().filter(|child| child.contains(statement)).collect::<Vec<_>>()[..] {
            [] => Ok(()),
            [only] => covers(only, statement, instances, solver),
            _ => Err(Fault::Uncovered(statement)),
        },
    }
}

struct Replay<'a> {
    scop: &'a Scop,
    solver: &'a Solver,
    index: usize,
    dependence: &'a Dependence,
    strips: Vec<&'a Band>,
}

impl<'a> Replay<'a> {
    fn forbid(&self, pairs: Polyhedron) -> Result<(), Fault> {
        if self.solver.is_empty(&pairs)? { Ok(()) } else { Err(Fault::Broken(self.index)) }
    }

    /// Forbids pairs that run in the other order, unless they may.
    fn forbid_reversed(&self, pairs: Polyhedron) -> Result<(), Fault> {
        if self.dependence.commutes { Ok(()) } else { self.forbid(pairs) }
    }

    /// `pairs` are those that the nodes above have left unordered.
    fn node(&mut self, tree: &'a Tree, pairs: Polyhedron) -> Result<(), Fault> {
        let Dependence { source, sink, .. } = *self.dependence;
        // Coverage has shown that a statement without a leaf here has no instance here.
        if pairs.is_plainly_empty() || !tree.contains(source) || !tree.contains(sink) {
            return Ok(());
        }
        match tree {
            Tree::Leaf(..) => self.forbid(pairs),
            Tree::Sequence(children) => {
                let place = |statement| children.iter().position(|child| child.contains(statement));
                match (place(source), place(sink)) {
                    (Some(early), Some(late)) if early == late => self.node(&children[early], pairs),
                    (early, late) if early < late => Ok(()),
                    _ => self.forbid_reversed(pairs),
                }
            }
            Tree::Band(band, body) => self.band(band, body, pairs),
            Tree::Lanes(strip, body) => self.lanes(*strip, body, pairs),
            Tree::Split(conditions, sides) => {
                let (early, late) =
                    (condition(conditions, source)?.clone(), condition(conditions, sink)?.map(&as_sink));
                self.forbid_reversed(pairs.with([early.negated(), late.clone()]))?;
                self.node(&sides[1], pairs.with([early.negated(), late.negated()]))?;
                self.node(&sides[0], pairs.with([early, late]))
            }
            Tree::Pack(operands, body) => {
                if operands.iter().any(|&(statement, operand)| self.feeds(statement, operand)) {
                    self.forbid(pairs.clone())?;
                }
                self.node(body, pairs)
            }
        }
    }

    fn band(&mut self, band: &'a Band, body: &'a Tree, pairs: Polyhedron) -> Result<(), Fault> {
        let early = band.axis.position(self.dependence.source);
        let late = band.axis.position(self.dependence.sink).map(&as_sink);
        self.forbid_reversed(pairs.with([Constraint::less(&late, early)]))?;
        if band.is_parallel {
            self.forbid(pairs.with([Constraint::less(&late, early)]))?;
            self.forbid(pairs.with([Constraint::less(early, &late)]))?;
        }
        if band.step == 1 && !band.is_strip() && band.fixes_position() {
            return self.node(body, pairs.with(Constraint::equal(early, late)).with(band.holds(early)));
        }
        self.strips.push(band);
        let inside = self.node(body, pairs.with(band.holds(early)).with(band.holds(&late)).with([band.piece()]));
        self.strips.pop();
        inside
    }

    fn lanes(&mut self, strip: Coord, body: &'a Tree, pairs: Polyhedron) -> Result<(), Fault> {
        let Dependence { source, sink, .. } = *self.dependence;
        let band = *self.strips.iter().find(|band| band.coord == strip).ok_or(Fault::Uncovered(source))?;
        if band.kind == BandKind::Jam {
            let (early, late) = (band.axis.position(source), band.axis.position(sink).map(&as_sink));
            return self.node(body, pairs.with(Constraint::equal(early, late)));
        }
        // Vector lanes go node by node, so the earlier access must come first in the text.
        let order = body.statements();
        let place = |statement| order.iter().position(|&other| other == statement);
        let is_ordered =
            self.dependence.accesses.iter().all(|&(early, late)| (place(source), early) < (place(sink), late));
        if is_ordered || (self.dependence.commutes && source != sink) { Ok(()) } else { self.forbid(pairs) }
    }

    /// Whether the write may come before a load from which the statement computes `operand`.
    fn feeds(&self, statement: StmtId, operand: NodeId) -> bool {
        let (Dependence { source, sink, commutes, accesses, .. }, needed) =
            (self.dependence, self.scop[statement].body.needed_by([operand]));
        accesses.iter().any(|&(early, late)| {
            (statement == *sink && needed[late.0]) || (*commutes && statement == *source && needed[early.0])
        })
    }
}

#[cfg(test)]
mod tests;
