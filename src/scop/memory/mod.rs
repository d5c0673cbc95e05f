//! Turns addresses into arrays and subscripts, and says what must be assumed for those to be independent.

mod aliasing;
mod arrays;
mod descriptors;
mod folding;
mod lengths;
mod line;
mod locals;
mod picks;
mod pitches;
mod rows;
mod shape;
mod sites;
mod sums;
mod temporaries;
mod transfers;

use rustc_hash::FxHashSet;

pub use aliasing::assume_independence;

use super::algebra::{Algebraic, Point, Polynomial};
use super::flow::Flow;
use super::symbolic::{Choices, Reader};
use super::{Access, Array, ArrayId, Rejection, SourceAccess, Visit};
use crate::llvm::{Block, Handles, Type, Value};
use crate::math::{Affine, Constraint, LoopId, Polyhedron, Var};

/// A place in textual order: an instruction's number, and a step at that instruction.
pub type Time = (usize, usize);

/// An element of an array, or a field of one.
#[derive(Clone, Debug)]
pub struct Cell {
    pub access: Access,
    pub bytes: i64,
    /// Its address, if it is in memory.
    pub point: Option<Point>,
}

/// One read or write, of memory or of a variable.
#[derive(Clone, Debug)]
pub struct Site {
    pub instruction: Value,
    /// What is loaded or stored; nothing for `memset` and its kin.
    pub value: Option<Value>,
    pub ty: Type,
    pub is_write: bool,
    pub block: Block,
    pub loops: Vec<LoopId>,
    pub time: Time,
    /// Disjoint domains, each with the cell that is accessed there.
    pub pieces: Vec<(Polyhedron, Cell)>,
    /// Indices from data, each with its scale in bytes, and the range of their sum.
    pub data: Vec<(Value, i64)>,
    pub data_range: Option<(i64, i64)>,
    pub picks_row: bool,
    /// Where data choose among the sites of one load, what leads to this one.
    pub choices: Choices,
}

pub struct Memory {
    pub arrays: Vec<Array>,
    /// What each subscript of an array has lost to its base.
    pub origins: Vec<(ArrayId, Vec<Affine>)>,
    pub sites: Vec<Site>,
    /// The instructions that the region's effects depend on, other than through addresses and loop bounds.
    pub needed: FxHashSet<Value>,
    /// The loops for block operations and for the rows of flat loops, numbered after the region's own.
    pub extra_loops: Vec<folding::ExtraLoop>,
    /// The arrays for which it takes a check to know that distinct subscripts give distinct elements.
    pub unproven_shapes: Vec<ArrayId>,
    /// The arrays of which the statements leave out a store, since it puts back what is there.
    pub restored: Vec<ArrayId>,
}

impl Cell {
    pub fn substitute(&self, var: Var, value: &Affine) -> Self {
        let mut access = self.access.clone();
        access.subscripts.iter_mut().for_each(|subscript| *subscript = subscript.substitute(var, value));
        let point = self.point.as_ref().and_then(|point| point.substitute(var, &Polynomial::of(value)));
        Self { access, bytes: self.bytes, point }
    }

    pub fn mentions(&self, var: Var) -> bool {
        self.access.subscripts.iter().any(|subscript| subscript.mentions(var))
    }

    /// The constraints under which two cells share a byte, unless they cannot.
    pub fn overlap(&self, other: &Self) -> Option<Polyhedron> {
        let (x, y) = (&self.access, &other.access);
        let meet = x.array == y.array && x.field < y.field + other.bytes && y.field < x.field + self.bytes;
        meet.then(|| x.subscripts.iter().zip(&y.subscripts).flat_map(|(x, y)| Constraint::equal(x, y)).collect())
    }

    pub fn is(&self, other: &Self) -> bool {
        self.access.is_same_place(&other.access) && self.bytes == other.bytes
    }
}

impl Memory {
    pub fn new(reader: &mut Reader) -> Result<Self, Rejection> {
        let (mut found, needed) = sites::find(reader)?;
        let mut extra_loops = Vec::new();
        found.iter_mut().for_each(|found| found.respell(&reader.premises));
        pitches::pin_usual_values(reader, &found)?;
        found.iter_mut().for_each(|found| found.respell(&reader.premises));
        folding::fold_flat_loops(reader, &mut found, &needed, &mut extra_loops)?;
        transfers::add(reader, &mut found, &mut extra_loops)?;
        found.iter_mut().for_each(|found| found.respell(&reader.premises));
        let arrays = std::mem::take(&mut reader.length_arrays);
        let (origins, sites, unproven_shapes, restored) = Default::default();
        let mut memory = Self { arrays, origins, sites, needed, extra_loops, unproven_shapes, restored };
        memory.sort_into_arrays(reader, found)?;
        memory.size_picked_entries()?;
        Ok(memory)
    }

    pub fn source_accesses(&self, flow: &Flow, handles: &Handles) -> Vec<SourceAccess> {
        let in_memory = self.sites.iter().filter(|site| site.pieces.iter().all(|(_, cell)| cell.point.is_some()));
        let source = |site: &Site| {
            let visit = |(domain, cell): &(Polyhedron, Cell)| Visit {
                loops: site.loops.clone(),
                sequence: site.time.0,
                domain: domain.clone(),
                access: cell.access.clone(),
                bytes: cell.bytes,
            };
            let Site { instruction, is_write, data_range, .. } = *site;
            let lane = match site.value {
                Some(_) if is_write => site.time.1 as i64,
                Some(value) if value != instruction => value.extracted_part().map_or(0, |(_, lane)| lane.into()),
                _ => 0,
            };
            let is_conditional = flow[site.block].is_conditional || !site.choices.is_empty();
            let offset = lane * sites::bytes_of(site.ty);
            let visits = site.pieces.iter().map(visit).collect();
            SourceAccess {
                instruction: handles.value_ref(instruction),
                is_write,
                is_conditional,
                offset,
                data_range,
                visits,
            }
        };
        let mut all: Vec<_> = in_memory.map(source).collect();
        // A load that data choose for goes to one of the cells that its sites name.
        all.dedup_by(|later, first| {
            let is_same = !first.is_write
                && (later.instruction, later.offset, later.is_write) == (first.instruction, first.offset, false);
            first.visits.extend(later.visits.iter().filter(|_| is_same).cloned());
            is_same
        });
        all
    }
}
