//! Lays a ring buffer out in a line: the statements use a variable with a cell for each value that passes through the ring.
//! Loops before them copy what they read of the ring's old cells, and loops after them copy back the last turn.

use super::Memory;
use super::folding::ExtraLoop;
use crate::math::{Affine, Bound, Constraint, LoopId, Polyhedron, Var};
use crate::scop::algebra::Polynomial;
use crate::scop::symbolic::{Reader, Ring};
use crate::scop::{Access, Array, ArrayId, Body, Node, Reason, Rejection, Source, Statement, Storage};

/// A cell of the line, while a set of them is worked out.
const CELL: Var = Var::Local(0);

impl Memory {
    pub fn unroll_ring(&mut self, reader: &mut Reader, statements: &mut Vec<Statement>) -> Result<(), Rejection> {
        let Some(ring) = reader.ring.clone() else { return Ok(()) };
        self.replace_by_line(reader, &ring, statements).ok_or(Reason::NotAffine)?;
        // Scratch may not hold a long line.
        reader.flow.assumes_capacity = true;
        Ok(())
    }

    fn replace_by_line(&mut self, reader: &mut Reader, ring: &Ring, statements: &mut Vec<Statement>) -> Option<()> {
        // Another array may start at the same place, so only the store tells which is the ring.
        let (_, written) = self.sites.iter().find(|site| site.instruction == ring.store)?.pieces.first()?;
        let array = written.access.array;
        let is_own = |node: &&Node| node.access().is_some_and(|access| access.array == array);
        let store = statements.iter().flat_map(|it| &it.body.nodes).filter(is_own).find(|it| it.is_store())?.clone();
        let ([first], [last]) =
            (&ring.domain.lower_bounds(ring.counter)[..], &ring.domain.upper_bounds(ring.counter)[..])
        else {
            return None;
        };
        let mut old_cells: Vec<Polyhedron> = Vec::new();
        for Statement { domain, body, .. } in statements.iter() {
            for node in body.nodes.iter().filter(is_own) {
                let [subscript] = node.affines() else { return None };
                let is_plain = node.when.is_none() && node.access()?.data_offset.is_none() && node.ty == store.ty;
                (is_plain && self.arrays[array.0].dims[0].stride == store.bytes().into()).then_some(())?;
                let cells = domain.with(Constraint::equal(CELL, subscript)).with([Constraint::less(CELL, first)]);
                let cells = cells.project_exactly(&|var| var == CELL || var.is_param())?;
                old_cells
                    .extend((!old_cells.contains(&cells) && !reader.premises.is_empty(&cells).ok()?).then_some(cells));
            }
        }

        let line = ArrayId(self.arrays.len());
        let (name, element_bytes) = (format!("{}_line", self.arrays[array.0].name), store.bytes());
        self.arrays.push(Array { name, storage: Storage::Variable(store.ty), dims: Vec::new(), element_bytes });
        let nodes = statements.iter_mut().flat_map(|it| &mut it.body.nodes);
        for access in nodes.filter_map(Node::access_mut).filter(|access| access.array == array) {
            (access.array, access.align) = (line, element_bytes as u32);
        }
        // The sites still say what the ring may overlap, but no longer which addresses the source touches.
        let cells = self.sites.iter_mut().flat_map(|site| &mut site.pieces).map(|(_, cell)| cell);
        cells.filter(|cell| cell.access.array == array).for_each(|cell| cell.point = None);

        let last_turn = [Constraint::less(last - ring.length.as_affine()?, CELL)];
        let new_cells = ring.domain.substitute(ring.counter, &CELL.into()).with(last_turn);
        let copies = old_cells.iter().map(|cells| (cells, first, false)).chain([(&new_cells, last, true)]);
        for (cells, newest, is_back) in copies {
            for (domain, place) in places(reader, ring, cells, newest)? {
                let id = LoopId(reader.layout.loops.len() + self.extra_loops.len());
                self.extra_loops.push(ExtraLoop { location: None, counts_down: false, original: None, transfer: None });
                let (counter, location) = (Affine::from(Var::Iter(id)), store.location);
                let in_ring = Access { subscripts: vec![place.substitute(CELL, &counter)], ..store.access()?.clone() };
                let subscripts = vec![counter.clone()];
                let in_line = Access { array: line, subscripts, align: element_bytes as u32, ..in_ring.clone() };
                let (from, to) = if is_back { (in_line, in_ring) } else { (in_ring, in_line) };
                let (domain, body) = (domain.substitute(CELL, &counter), Body::copy(from, to, store.ty, location));
                statements.insert(
                    if is_back { statements.len() } else { 0 },
                    Statement { loops: vec![id], domain, body, location },
                );
            }
        }
        Some(())
    }
}

/// Cells of the line that are at most one turn before `newest`, in two parts, each with where they lie in the ring.
fn places(reader: &mut Reader, ring: &Ring, cells: &Polyhedron, newest: &Affine) -> Option<[(Polyhedron, Affine); 2]> {
    let premises = &mut reader.premises;
    let (length, position) =
        (ring.length.as_affine()?, ring.written.substitute(ring.counter, &Polynomial::of(newest))?);
    let turns = premises.floor_quotient(&position, &ring.length)?;
    let rest = premises.affine(&(&position - &(&turns * &ring.length)))?;
    // These limits change nothing, but tell the solver and the estimates what a remainder is.
    let below = premises.derive(Source::Extremum(Bound::min([rest, &length - 1])));
    let anchor = Var::Param(premises.derive(Source::Extremum(Bound::max([Affine::from(Var::Param(below)), 0.into()]))));
    let direction = ring.written.as_affine()?.slope(ring.counter)?;
    let place = (Affine::from(CELL) - newest) * direction + anchor;
    let is_inside = if direction > 0 { Constraint::at_most(0, &place) } else { Constraint::less(&place, &length) };
    Some([(cells.with([is_inside.negated()]), &place + length * direction), (cells.with([is_inside]), place)])
}
