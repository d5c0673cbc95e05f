//! Finds the cells of memory that hold a phi's value.
//!
//! LLVM carries in phis what an earlier iteration loaded or stored. Reading it from memory again gives back the
//! statement that the source had.

use super::Scalars;
use super::timeline::Instant;
use crate::llvm::{Block, Opcode, Value};
use crate::math::{Affine, Polyhedron, Var};
use crate::scop::Form;
use crate::scop::Rejection;
use crate::scop::memory::Cell;

/// How many phis in a row a value is followed through.
const LONGEST_CHAIN: usize = 10;
const MOST_CANDIDATES: usize = 4;
/// The solver's operations that following one edge into a phi stands for.
const PHI_COST: usize = 20;

impl Scalars<'_, '_> {
    /// A phi's values with their predecessors, on the edges that the model has.
    pub(super) fn live_incoming(&self, phi: Value) -> Vec<(Value, Block)> {
        let (layout, flow) = (self.reader.layout, &self.reader.flow);
        let Some(block) = phi.block() else { return Vec::new() };
        let is_live = |from: Block| match layout.loop_left_into(block) {
            Some((_, exiting)) => from == exiting,
            None => layout.loop_headed_by(block).is_some() || flow.edges(from).iter().any(|edge| edge.to == block),
        };
        phi.incoming().into_iter().filter(|&(_, from)| flow.reach(from).is_some() && is_live(from)).collect()
    }

    pub(super) fn is_own_phi(&self, value: Value) -> bool {
        value.is(Opcode::LLVMPHI) && self.reader.layout.defines(value)
    }

    /// The cells that hold a phi at the start of its block.
    pub(super) fn homes_of_phi(&mut self, phi: Value) -> Result<Vec<Cell>, Rejection> {
        if let Some(known) = self.phi_homes.get(&phi) {
            return Ok(known.clone());
        }
        let mut homes = Vec::new();
        for cell in self.candidates(phi, &mut Vec::new()).into_iter().take(MOST_CANDIDATES) {
            if self.phi_is_in(phi, &cell, &mut Vec::new())? {
                homes.push(cell);
            }
        }
        self.phi_homes.insert(phi, homes.clone());
        Ok(homes)
    }

    fn candidates(&self, phi: Value, seen: &mut Vec<Value>) -> Vec<Cell> {
        let Some(block) = phi.block().filter(|_| seen.len() < LONGEST_CHAIN && !seen.contains(&phi)) else {
            return Vec::new();
        };
        seen.push(phi);
        let (layout, loops) = (self.reader.layout, &self.reader.flow[block].loops);
        let headed = layout.loop_headed_by(block);
        let mut cells: Vec<Cell> = Vec::new();
        for (value, _) in
            self.live_incoming(phi).into_iter().filter(|(_, from)| headed.is_none_or(|of| of.contains(*from)))
        {
            let sites = self.sites_of.get(&value).into_iter().flatten().map(|&at| &self.memory.sites[at]);
            let direct =
                sites.filter(|site| site.data.is_empty()).flat_map(|site| &site.pieces).map(|(_, cell)| cell.clone());
            let onward = if self.is_own_phi(value) { self.candidates(value, seen) } else { Vec::new() };
            for cell in direct.chain(onward).filter(|cell| cell.point.is_some()) {
                let cell = match headed.map(|of| layout.counter(of)) {
                    Some(var) => cell.substitute(var, &(Affine::from(var) - 1)),
                    None => cell,
                };
                if is_in_scope(&cell, loops) && !cells.iter().any(|known| known.is(&cell)) {
                    cells.push(cell);
                }
            }
        }
        cells
    }

    /// By induction over time: `assumed` holds the phis whose earlier instances are taken to be in their cells.
    fn phi_is_in(&mut self, phi: Value, cell: &Cell, assumed: &mut Vec<(Value, Cell)>) -> Result<bool, Rejection> {
        if let Some((_, earlier)) = assumed.iter().find(|(other, _)| *other == phi) {
            return Ok(earlier.is(cell));
        }
        let Some(block) = phi.block().filter(|_| assumed.len() < LONGEST_CHAIN) else { return Ok(false) };
        self.reader.premises.solver.charge(PHI_COST * phi.operand_count())?;
        let headed = self.reader.layout.loop_headed_by(block);
        if headed.is_some_and(|of| self.reader.collapsed(of).is_some()) {
            return Ok(false);
        }
        assumed.push((phi, cell.clone()));
        let mut holds = is_in_scope(cell, &self.reader.flow[block].loops);
        for (value, from) in self.live_incoming(phi) {
            let wanted =
                match headed.map(|of| (of, self.reader.layout.counter(of))).filter(|(_, var)| cell.mentions(*var)) {
                    Some((of, var)) if of.contains(from) => Some(cell.substitute(var, &(Affine::from(var) + 1))),
                    Some((of, var)) => {
                        let first = self.reader.counter(of).first.single().and_then(|first| first.offset.as_affine());
                        first.map(|first| cell.substitute(var, &first))
                    }
                    None => Some(cell.clone()),
                };
            for domain in self.reader.flow[from].domain.clone() {
                holds = holds
                    && wanted.as_ref().map_or(Ok(false), |cell| self.is_in(value, cell, from, &domain, assumed))?;
            }
        }
        assumed.pop();
        Ok(holds)
    }

    /// Whether a cell holds a value at the end of a block.
    fn is_in(
        &mut self,
        value: Value,
        cell: &Cell,
        block: Block,
        domain: &Polyhedron,
        assumed: &mut Vec<(Value, Cell)>,
    ) -> Result<bool, Rejection> {
        let end = self.end_of(block);
        let survives =
            |scalars: &Self, since: Instant| Ok(!scalars.is_overwritten((cell, false), (&since, &end), domain)?);
        // A home is read whatever the data are, so every path must have touched it. All paths lead to such a phi.
        let is_always_met = self.reader.form != Form::Verbatim
            && assumed[0].0.block().is_some_and(|own| !self.reader.flow[own].is_conditional);
        for site in self.sites_of.get(&value).into_iter().flatten().map(|&at| &self.memory.sites[at]) {
            let is_on_path =
                is_always_met && site.choices.is_empty() && self.reader.analyses.dominates(site.block, block);
            let is_sure = site.data.is_empty() && (is_on_path || !self.reader.flow[site.block].is_conditional);
            if is_sure && site.time < end.time && self.reader.flow[block].loops.starts_with(&site.loops) {
                for (runs, _) in site.pieces.iter().filter(|(_, other)| other.is(cell)) {
                    let is_covered = self.reader.premises.first_unmet(domain, runs)?.is_none();
                    if is_covered && survives(self, Instant::current(&site.loops, site.time))? {
                        return Ok(true);
                    }
                }
            }
        }
        match value.block().filter(|_| self.is_own_phi(value)) {
            Some(own) if self.phi_is_in(value, cell, assumed)? => {
                survives(self, Instant::current(&self.reader.flow[own].loops, self.start_of(own)))
            }
            None if self.is_in_before_region(value, cell) => survives(self, Instant::current(&[], (0, 0))),
            _ => Ok(false),
        }
    }

    /// Whether the code just before the region loads or stores this value there, and writes nothing afterwards.
    fn is_in_before_region(&mut self, value: Value, cell: &Cell) -> bool {
        self.reader.place_before_region(value).is_some_and(|place| cell.point == Some(place)) && self.admit(cell)
    }

    /// Adds a cell that the region's own accesses may not touch. One outside its row is another cell by a second name,
    /// so whatever was proved of the array's shape is left to the guard again.
    pub(super) fn admit(&mut self, cell: &Cell) -> bool {
        let (id, unproven) = (cell.access.array, &mut self.memory.unproven_shapes);
        let strides: Vec<_> = self.memory.arrays[id.0].dims.iter().map(|dim| dim.stride.as_constant()).collect();
        let leaves_row = |(strides, column): (&[Option<i64>], &Affine)| match (strides, column.as_constant()) {
            (&[Some(row), Some(step)], Some(column)) => !(0..row).contains(&column.saturating_mul(step)),
            _ => false,
        };
        if !unproven.contains(&id) && strides.len() > 1 {
            if strides.windows(2).zip(&cell.access.subscripts[1..]).any(leaves_row) {
                return false;
            }
            unproven.push(id);
        }
        true
    }
}

fn is_in_scope(cell: &Cell, loops: &[crate::math::LoopId]) -> bool {
    let is_foreign = |var| matches!(var, Var::Iter(id) if !loops.contains(&id));
    !cell.access.subscripts.iter().any(|subscript| subscript.any_var(&is_foreign))
}
