//! The memory of one sample: what the source leaves in each cell, and what the plan has there so far.
//!
//! The source runs first, and its accesses make the cells. The plan then gets no others, apart from its scratch.

use rustc_hash::{FxHashMap, FxHashSet};

use super::point::Point;
use super::value::{Value, Void, datum, mix, signed, unsigned};
use super::{Fault, Stop};
use crate::scop::{Access, ArrayId, Scop, Storage};

/// A vector may cover this many bytes that the source skips, between two that it reads. They share a page with one.
const WIDEST_GAP: i64 = 64;

pub struct Memory<'a> {
    scop: &'a Scop,
    seed: i64,
    /// The source has not run. Every read is then allowed and nothing is kept, so only the bounds of scratch count.
    pub is_blank: bool,
    arrays: Vec<Cells>,
    /// The addresses at which the source loads pointers to rows.
    row_pointers: FxHashSet<(ArrayId, i64)>,
    /// It moves on with each iteration of a parallel loop.
    clock: u32,
    /// For each open parallel loop, when it began and when its current iteration did.
    forks: Vec<(u32, u32)>,
}

struct Cells {
    by_address: FxHashMap<i64, Cell>,
    /// The bytes of a cell. Every access of the source covers whole cells.
    grain: i64,
    strides: Vec<i64>,
    /// The size of scratch.
    size: Option<i64>,
    is_written: bool,
    /// What was written to private scratch before this time is lost.
    valid_from: u32,
}

struct Cell {
    expected: Value,
    actual: Value,
    /// A hash of the subscripts by which the source reaches it.
    element: Option<u32>,
    is_source_written: bool,
    /// When the plan last wrote it; zero if never.
    written_at: u32,
}

/// Where an access lands.
#[derive(Clone, Copy)]
pub struct Place {
    pub array: ArrayId,
    pub address: i64,
    pub bytes: i64,
    pub element: Option<u32>,
}

impl Place {
    /// The address of each cell, and the bit of a value at which that begins.
    fn cells(self, grain: i64) -> impl Iterator<Item = (i64, u32)> {
        let offsets = std::iter::successors(Some(0), move |at| Some(at + grain).filter(|&next| next < self.bytes));
        offsets.map(move |at| (self.address.wrapping_add(at), 8 * at as u32))
    }
}

fn joined(low: Value, part: Value, shift: u32) -> Value {
    Ok(low? | part?.checked_shl(shift).unwrap_or(0))
}

fn part_of(value: Value, shift: u32, grain: i64) -> Value {
    Ok(unsigned(value?.checked_shr(shift).unwrap_or(0), 8 * grain as u32) as i64)
}

impl<'a> Memory<'a> {
    /// `scop` has the arrays of `source`, and then its own.
    pub fn new(source: &Scop, scop: &'a Scop, point: &Point, seed: i64) -> Self {
        let cells = |array: &crate::scop::Array| Cells {
            by_address: FxHashMap::default(),
            grain: 8,
            strides: array.dims.iter().map(|dim| point.affine(&dim.stride)).collect(),
            size: if let Storage::Scratch(size) = array.storage { Some(point.params[size.0]) } else { None },
            is_written: false,
            valid_from: 1,
        };
        let mut arrays: Vec<_> = scop.arrays.iter().map(cells).collect();
        for node in source.statements.iter().flat_map(|statement| &statement.body.nodes) {
            let Some(access) = node.access() else { continue };
            let own = &mut arrays[access.array.0];
            own.grain = 1 << (own.grain | node.bytes() | access.field).trailing_zeros();
            own.is_written |= node.is_store();
        }
        for (own, array) in arrays.iter_mut().zip(&scop.arrays).filter(|(own, _)| own.size.is_some()) {
            own.grain = 1 << (own.grain | array.element_bytes).trailing_zeros();
        }
        Self { scop, seed, is_blank: false, arrays, row_pointers: FxHashSet::default(), clock: 1, forks: Vec::new() }
    }

    /// Where an access starts, without its data offset unless that is the `pick` of a row.
    pub fn locate(
        &mut self,
        access: &Access,
        (bytes, pick): (i64, i64),
        point: &Point,
        is_source: bool,
    ) -> Result<Place, Stop> {
        let (id, array) = (access.array, &self.scop[access.array]);
        let (mut address, mut element) = (0_i64, 0);
        for (at, subscript) in access.subscripts.iter().enumerate() {
            let index = point.affine(subscript);
            element = if is_source { mix(element, index + 1) } else { 0 };
            address = match array.dims.get(at) {
                // The copies of a variable, and the buffers of a rotation, lie anywhere.
                None => mix(address, index + 1),
                Some(_) if at == 0 && matches!(array.storage, Storage::Rotation(_)) => mix(1, index) << 6,
                Some(dim) => {
                    let reached = address.wrapping_add(index.wrapping_mul(self.arrays[id.0].strides[at]));
                    if dim.row_pointer_at.is_some() {
                        self.row(id, reached.wrapping_add(pick), is_source)?
                    } else {
                        reached
                    }
                }
            };
        }
        let element = access.data_offset.is_none().then_some(element as u32);
        Ok(Place { array: id, address: address.wrapping_add(access.field), bytes, element })
    }

    /// The pointer at an address in a table of rows. A mask does not keep a plan from loading it.
    fn row(&mut self, array: ArrayId, address: i64, is_source: bool) -> Result<i64, Fault> {
        if is_source {
            self.row_pointers.insert((array, address));
        } else if !self.is_blank && !self.row_pointers.contains(&(array, address)) {
            return Err(Fault::StrayRead(array));
        }
        Ok(mix(address, 1) << 6)
    }

    /// The source's load, or its store of a value.
    pub fn touch(&mut self, place: Place, stored: Option<Value>, bits: u32) -> Result<Value, Stop> {
        let own = &mut self.arrays[place.array.0];
        let is_variable = matches!(self.scop[place.array].storage, Storage::Variable(_) | Storage::Register(_));
        let mut loaded = Ok(0);
        for (address, shift) in place.cells(own.grain) {
            let cell = own.by_address.entry(address).or_insert_with(|| {
                let first = Ok(datum(self.seed, mix(address, place.array.0 as i64 + 1)));
                let first = if is_variable { Err(Void::Unwritten) } else { part_of(first, 0, own.grain) };
                Cell { expected: first, actual: first, element: None, is_source_written: false, written_at: 0 }
            });
            // The guard turns away the strides at which two elements of a written array meet.
            if place.element.is_some_and(|element| *cell.element.get_or_insert(element) != element) && own.is_written {
                return Err(Stop::Unsuited);
            }
            match stored {
                Some(value) => (cell.expected, cell.is_source_written) = (part_of(value, shift, own.grain), true),
                None => loaded = joined(loaded, cell.expected, shift),
            }
        }
        Ok(loaded.map(|loaded| signed(loaded, bits)))
    }

    fn check_bounds(&self, place: Place) -> Result<(), Fault> {
        let is_outside = |size: i64| place.address < 0 || place.address > size.saturating_sub(place.bytes);
        if self.arrays[place.array.0].size.is_some_and(is_outside) {
            Err(Fault::OutsideScratch(place.array))
        } else {
            Ok(())
        }
    }

    /// The plan's load of one lane. That of an interleave group `may_span_gaps`.
    pub fn load(&self, place: Place, bits: u32, may_span_gaps: bool) -> Result<Value, Fault> {
        self.check_bounds(place)?;
        if self.is_blank {
            return Ok(Ok(signed(datum(self.seed, place.address), bits)));
        }
        let (own, mut loaded) = (&self.arrays[place.array.0], Ok(0));
        for (address, shift) in place.cells(own.grain) {
            let has_neighbour = |side: i64| {
                (1..=WIDEST_GAP).any(|bytes| own.by_address.contains_key(&address.wrapping_add(side * bytes)))
            };
            let part = match own.by_address.get(&address) {
                cell if own.size.is_some() && cell.is_none_or(|cell| cell.written_at < own.valid_from) => {
                    Err(Void::Unwritten)
                }
                Some(cell) if is_foreign(&self.forks, cell.written_at) => Err(Void::Raced),
                Some(cell) => cell.actual,
                None if may_span_gaps && has_neighbour(-1) && has_neighbour(1) => Err(Void::Idle),
                None => return Err(Fault::StrayRead(place.array)),
            };
            loaded = joined(loaded, part, shift);
        }
        Ok(loaded.map(|loaded| signed(loaded, bits)))
    }

    pub fn store(&mut self, place: Place, value: Value) -> Result<(), Fault> {
        self.check_bounds(place)?;
        if self.is_blank {
            return Ok(());
        }
        let own = &mut self.arrays[place.array.0];
        for (address, shift) in place.cells(own.grain) {
            let cell = if own.size.is_some() {
                let fresh =
                    Cell { expected: value, actual: value, element: None, is_source_written: false, written_at: 0 };
                own.by_address.entry(address).or_insert(fresh)
            } else {
                let cell = own.by_address.get_mut(&address).filter(|cell| cell.is_source_written);
                cell.ok_or(Fault::StrayWrite(place.array))?
            };
            if cell.written_at >= own.valid_from && is_foreign(&self.forks, cell.written_at) {
                return Err(Fault::SharedWrite(place.array));
            }
            (cell.actual, cell.written_at) = (part_of(value, shift, own.grain), self.clock);
        }
        Ok(())
    }

    pub fn fork(&mut self) {
        self.forks.push((self.clock + 1, self.clock + 1));
    }

    /// Starts an iteration of the innermost parallel loop, or what follows that loop if it is `over`.
    pub fn switch(&mut self, private: &[ArrayId], is_over: bool) {
        self.clock += 1;
        let fork = self.forks.pop().filter(|_| !is_over);
        self.forks.extend(fork.map(|(began, _)| (began, self.clock)));
        for array in private {
            let own = &mut self.arrays[array.0];
            own.valid_from = if own.size.is_some() { self.clock } else { own.valid_from };
        }
    }

    /// Whether the plan has left in the program's memory what the source has.
    pub fn compare(&self) -> Result<(), Fault> {
        for (at, (own, array)) in self.arrays.iter().zip(&self.scop.arrays).enumerate() {
            let is_kept = own.is_written && !self.scop.trace.temporaries.contains(&ArrayId(at));
            if is_kept && array.is_program_memory() {
                own.by_address.values().try_for_each(|cell| agree(ArrayId(at), cell.expected, cell.actual))?;
            }
        }
        Ok(())
    }
}

/// Whether another iteration of an open parallel loop ran at that time.
fn is_foreign(forks: &[(u32, u32)], time: u32) -> bool {
    forks.iter().any(|&(began, current)| (began..current).contains(&time))
}

/// Where the source's value is arbitrary, any will do.
pub fn agree(array: ArrayId, expected: Value, actual: Value) -> Result<(), Fault> {
    if expected.is_err() || expected == actual { Ok(()) } else { Err(Fault::WrongValue(array, actual.err())) }
}
