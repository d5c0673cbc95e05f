//! Whether anything writes a cell between two moments of the original program.

use super::Scalars;
use crate::llvm::Block;
use crate::math::{Affine, Constraint, LoopId, Polyhedron, Var};
use crate::scop::Rejection;
use crate::scop::memory::{Cell, Site, Time};

/// The solver's operations that comparing with one write stands for.
const WRITE_COST: usize = 50;

/// Which iteration a value is wanted from, for the loops in which that is not the current one. Outermost first.
#[derive(Clone, Default, PartialEq, Eq, Hash, Debug)]
pub struct Iteration(Vec<(LoopId, Affine)>);

impl Iteration {
    pub fn is_current(&self) -> bool {
        self.0.is_empty()
    }

    pub fn changes(&self) -> &[(LoopId, Affine)] {
        &self.0
    }

    pub fn get(&self, var: Var) -> Option<Affine> {
        self.0.iter().find(|(id, _)| Var::Iter(*id) == var).map(|(_, value)| value.clone())
    }

    pub fn counter(&self, id: LoopId) -> Affine {
        self.get(Var::Iter(id)).unwrap_or_else(|| Var::Iter(id).into())
    }

    /// Only as far as these loops go.
    pub fn within(&self, loops: &[LoopId]) -> Self {
        Self(self.0.iter().filter(|(id, _)| loops.contains(id)).cloned().collect())
    }

    /// `id` is inside, or is the last of, the loops that are already changed.
    pub fn with(&self, id: LoopId, value: Affine) -> Self {
        Self(self.0.iter().filter(|(other, _)| *other != id).cloned().chain([(id, value)]).collect())
    }

    pub fn domain(&self, domain: &Polyhedron) -> Polyhedron {
        if self.is_current() { domain.clone() } else { domain.map(&|var| self.get(var)) }
    }

    pub fn cell(&self, cell: &Cell) -> Cell {
        self.0.iter().fold(cell.clone(), |cell, (id, value)| cell.substitute(Var::Iter(*id), value))
    }

    pub fn instant(&self, loops: &[LoopId], time: Time) -> Instant {
        Instant { counters: loops.iter().map(|&id| (id, self.counter(id))).collect(), time }
    }
}

#[derive(Clone, Debug)]
pub struct Instant {
    counters: Vec<(LoopId, Affine)>,
    pub time: Time,
}

impl Instant {
    pub fn current(loops: &[LoopId], time: Time) -> Self {
        Iteration::default().instant(loops, time)
    }

    /// The ways in which this can come before `later`.
    fn precedes(&self, later: &Self) -> Vec<Polyhedron> {
        let (mut ways, mut same) = (Vec::new(), Polyhedron::default());
        for ((_, mine), (_, theirs)) in self.counters.iter().zip(&later.counters).take_while(|(a, b)| a.0 == b.0) {
            ways.push(same.with([Constraint::less(mine, theirs)]));
            same.extend(Constraint::equal(mine, theirs));
        }
        ways.extend((self.time < later.time).then_some(same));
        ways.retain(|way| !way.is_plainly_empty());
        ways
    }
}

impl Scalars<'_, '_> {
    pub(super) fn start_of(&self, block: Block) -> Time {
        (block.phis().first().map_or(usize::MAX, |&phi| self.reader.layout.sequence(phi)), 0)
    }

    pub(super) fn end_of(&self, block: Block) -> Instant {
        Instant::current(&self.reader.flow[block].loops, (self.reader.layout.sequence(block.terminator()), usize::MAX))
    }

    /// Whether, anywhere in `domain`, a write may fall strictly between two instants. With `is_anywhere`, the cell's
    /// subscripts come from data.
    pub(super) fn is_overwritten(
        &self,
        (cell, is_anywhere): (&Cell, bool),
        (from, to): (&Instant, &Instant),
        domain: &Polyhedron,
    ) -> Result<bool, Rejection> {
        let shared: Vec<_> =
            from.counters.iter().zip(&to.counters).take_while(|(a, b)| a == b).map(|(a, _)| a).collect();
        let is_inside =
            |site: &&Site| site.loops.len() >= shared.len() && shared.iter().zip(&site.loops).all(|(a, b)| a.0 == *b);
        let touches = |site: &&Site| site.pieces.iter().any(|(_, other)| other.access.array == cell.access.array);
        self.reader.premises.solver.charge(self.memory.sites.len() / 8)?;
        // Within one iteration, textual order settles most writes at once.
        let is_in_span = |site: &&Site| {
            (from.counters.len() > shared.len() || from.time < site.time)
                && (to.counters.len() > shared.len() || site.time < to.time)
        };
        for site in
            self.memory.sites.iter().filter(|site| site.is_write).filter(is_in_span).filter(touches).filter(is_inside)
        {
            self.reader.premises.solver.charge(WRITE_COST)?;
            let own = site.loops[shared.len()..].iter().map(|&id| (id, Var::Sink(id).into()));
            let writer = Iteration(shared.iter().map(|&counter| counter.clone()).chain(own).collect());
            let moment = writer.instant(&site.loops, site.time);
            let (after, before) = (from.precedes(&moment), moment.precedes(to));
            for (runs, written) in site.pieces.iter().filter(|_| !after.is_empty() && !before.is_empty()) {
                let mut written = written.clone();
                written
                    .access
                    .subscripts
                    .iter_mut()
                    .for_each(|subscript| *subscript = subscript.map(&|var| writer.get(var)));
                let is_blind = (is_anywhere || !site.data.is_empty()) && written.access.array == cell.access.array;
                let Some(meet) = is_blind.then(Polyhedron::default).or_else(|| cell.overlap(&written)) else {
                    continue;
                };
                let meet = meet.intersect(domain).intersect(&writer.domain(runs));
                for (after, before) in after.iter().flat_map(|after| before.iter().map(move |before| (after, before))) {
                    if !self.reader.premises.is_empty(&meet.intersect(after).intersect(before))? {
                        return Ok(true);
                    }
                }
            }
        }
        Ok(false)
    }
}
