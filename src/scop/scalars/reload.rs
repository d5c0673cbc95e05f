//! Finds a cell that still holds a value when a statement runs, so that the statement can load it.

use super::Obstacle;
use super::expression::Expression;
use super::timeline::{Instant, Iteration};
use crate::llvm::{Block, Value};
use crate::math::LoopId;
use crate::scop::memory::{Cell, Site};

/// A cell that held a value at some moment.
pub struct Home {
    pub cell: Cell,
    /// The load, if it is the value's own.
    pub load: Option<Site>,
}

impl Expression<'_, '_, '_> {
    /// Whether this cell already holds the value, so that storing it there would change nothing.
    pub(super) fn is_already_in(&mut self, value: Value, cell: &Cell) -> Result<bool, Obstacle> {
        let block = value.block().filter(|_| self.scalars.reader.layout.defines(value));
        let block = block.unwrap_or(self.scalars.reader.layout.region.entry);
        Ok(self.find_home(value, block, &Iteration::default(), Some(cell))?.is_some())
    }

    pub(super) fn find_home(
        &mut self,
        value: Value,
        block: Block,
        at: &Iteration,
        only: Option<&Cell>,
    ) -> Result<Option<Home>, Obstacle> {
        let mut homes = Vec::new();
        if self.scalars.is_own_phi(value) {
            let since = at.instant(&self.scalars.reader.flow[block].loops, self.scalars.start_of(block));
            let variable = self.scalars.phi_variables.get(&value).cloned();
            // A phi that comes after the statement's first store is not in its cell yet.
            if !at.is_current() || since.time < self.time {
                let cells = variable.into_iter().chain(self.scalars.homes_of_phi(value)?);
                homes.extend(cells.map(|cell| (cell, since.clone(), None)));
            }
        }
        for site in
            self.scalars.sites_of.get(&value).into_iter().flatten().map(|&site| &self.scalars.memory.sites[site])
        {
            let is_variable = site.pieces.iter().any(|(_, cell)| cell.point.is_none());
            let is_known = |id: &LoopId| self.loops.contains(id) || at.changes().iter().any(|(other, _)| other == id);
            let is_earlier = site.time < self.time || !at.within(&site.loops).is_current();
            let is_sure = site.data.is_empty() && (is_variable || !self.scalars.reader.flow[site.block].is_conditional);
            let cell = if !site.is_write {
                self.cell_of(site, at)?
            } else if is_earlier && is_sure && site.loops.iter().all(is_known) {
                let premises = &self.scalars.reader.premises;
                let mut covering = None;
                for (runs, cell) in &site.pieces {
                    covering =
                        covering.or(premises.first_unmet(self.domain, &at.domain(runs))?.is_none().then_some(cell));
                }
                // All pieces of a variable are one cell, and where it is copied they cover each use.
                let is_copy = is_variable
                    && site.instruction == value
                    && site.time.0 == self.scalars.reader.layout.sequence(value);
                covering.or(site.pieces.first().filter(|_| is_copy).map(|(_, cell)| cell)).cloned()
            } else {
                None
            };
            let load = (!site.is_write).then(|| site.clone());
            homes.extend(cell.map(|cell| (cell, at.instant(&site.loops, site.time), load)));
        }
        for (cell, since, load) in homes {
            let shifted = if load.is_some() { cell.clone() } else { at.cell(&cell) };
            // A variable's subscripts are always the current counters.
            if (cell.point.is_none() && !shifted.is(&cell)) || only.is_some_and(|only| !only.is(&shifted)) {
                continue;
            }
            let is_anywhere = load.as_ref().is_some_and(|load| !load.data.is_empty());
            let home = Home { cell: shifted, load };
            if (!is_anywhere || only.is_none()) && self.is_intact(&home, &since, at)? {
                return Ok(Some(home));
            }
        }
        Ok(None)
    }

    /// Whether nothing writes a cell between some moment and the statement's loads.
    pub(super) fn is_intact(&self, home: &Home, since: &Instant, at: &Iteration) -> Result<bool, Obstacle> {
        let is_anywhere = home.load.as_ref().is_some_and(|load| !load.data.is_empty());
        // A load after the first store of a statement moves up, past stores that must then not reach it.
        let is_later = home.load.is_some() && at.is_current() && since.time > self.time;
        let now = Instant::current(self.loops, self.time);
        let just_before =
            Instant::current(self.loops, (self.time.0 - usize::from(self.time.1 == 0), self.time.1.wrapping_sub(1)));
        let span = if is_later { (&just_before, since) } else { (since, &now) };
        Ok(!self.scalars.is_overwritten((&home.cell, is_anywhere), span, self.domain)?)
    }
}
