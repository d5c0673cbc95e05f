//! Lays a trial's arrays out in memory, at times overlapping or with odd strides.
//!
//! Rows, tables and containers come into being as the walk uses them, and are no longer than it needs.

use super::memory::{Buffer, Value};
use crate::case::Trial;
use crate::language::Language;
use crate::nest::*;
use crate::random::Random;
use crate::ranges::{Range, ranges, usual_count, widen};
use crate::scalar::Scalar;

/// The most that one array may span.
const MOST_BYTES: i64 = 1 << 20;
/// A count that is too high, unless the nest overwrites it in time.
const STALE_COUNT: i64 = 50_000;

pub struct Layout {
    pub placements: Vec<Placement>,
    pub buffers: Vec<Buffer>,
    pub nodes: Vec<Node>,
    /// Whether a status pointer points to `errno`.
    pub watches_errno: bool,
    pub random: Random,
    data: Data,
}

#[derive(Clone)]
pub struct Placement {
    pub buffer: usize,
    pub root: usize,
    /// In elements.
    pub strides: Vec<i64>,
    /// The length of each dimension, with any padding.
    pub lengths: Vec<i64>,
    /// The bytes that it may touch, from its origin.
    span: Range,
    rows: Rows,
}

/// Where the rows of a table lie: at `(number * factor % count) * pitch`.
#[derive(Clone, Copy, Default)]
struct Rows {
    count: i64,
    factor: i64,
    pitch: i64,
    /// A row that lies on top of the one before it, and how many bytes further.
    stray: Option<(i64, i64)>,
}

/// A run of elements, or a table of rows.
#[derive(Default)]
pub struct Node {
    pub origin: i64,
    /// The first subscript in use, and the one after the last.
    pub start: Option<i64>,
    pub length: i64,
    /// Whether the kernel has seen its length.
    pub is_fixed: bool,
    /// What each entry of a table holds at first, and now.
    pub rows: Vec<(Option<usize>, Option<usize>)>,
    number: i64,
}

#[derive(Clone, Copy)]
struct Data {
    seed: u64,
    sizes: [i64; SIZES],
    reals: Reals,
    integers: Integers,
    is_ragged: bool,
    has_stale_counts: bool,
}

#[derive(Clone, Copy)]
enum Reals {
    Signed,
    /// No quotient or root of these raises an exception.
    Positive,
    Whole,
}

#[derive(Clone, Copy)]
enum Integers {
    Wide,
    Small,
    Distinct,
}

impl Layout {
    pub fn new(kernel: &Kernel, trial: &Trial) -> Option<Self> {
        let mut random = Random::new(trial.seed);
        let data = Data {
            seed: random.next(),
            sizes: trial.sizes,
            reals: if trial.is_whole { Reals::Whole } else { random.pick(&[Reals::Signed, Reals::Positive]) },
            integers: random.pick(&[Integers::Wide, Integers::Wide, Integers::Small, Integers::Distinct]),
            is_ragged: random.chance(30),
            has_stale_counts: false,
        };
        let (placements, buffers, nodes) = Default::default();
        let mut layout = Self { placements, buffers, nodes, watches_errno: random.chance(70), random, data };
        let mut all = ranges(kernel, &trial.sizes).subscripts;
        // Arrays of one rank often have the same strides.
        let is_uniform = layout.random.chance(if trial.is_hostile { 80 } else { 50 });
        for (at, other) in (0..all.len()).flat_map(|at| (0..kernel.arrays.len()).map(move |other| (at, other))) {
            let [this, that] = [at, other].map(|at| &kernel.arrays[at]);
            if let Some(ranges) = all[other].clone().filter(|_| is_uniform && this.rank == that.rank && this.rank > 1) {
                widen(&mut all[at], &ranges);
            }
        }
        for (array, ranges) in kernel.arrays.iter().zip(all) {
            let ranges = ranges.unwrap_or_else(|| vec![(0, 0); array.rank]);
            let padding = if is_uniform { 0 } else { layout.random.pick(&[0, 0, 1, 5]) };
            layout.place(kernel, trial, array, &ranges, padding);
        }
        let fits = |buffer: &Buffer| (0..4 * MOST_BYTES).contains(&(buffer.window.1 - buffer.window.0));
        layout.buffers.iter().all(fits).then_some(())?;
        layout.buffers.iter_mut().for_each(Buffer::allocate);
        Some(layout)
    }

    fn strides(&mut self, kernel: &Kernel, trial: &Trial, array: &Array, lengths: &[i64]) -> Vec<i64> {
        let mut order: Vec<_> = (0..array.rank).rev().collect();
        let (mut strides, mut next) = (vec![1; array.rank], 1);
        if matches!(array.shape, Shape::Strided | Shape::Assumed) && self.random.chance(50) {
            self.random.shuffle(&mut order);
            next = self.random.pick(&[1, 1, 2, 3]);
        }
        for dim in order {
            (strides[dim], next) = (next, next * lengths[dim]);
        }
        for dim in array.dims_with_argument(kernel.language).filter(|_| array.shape.is_linear()) {
            if trial.is_hostile && self.random.chance(15) {
                strides[dim] = self.random.pick(&[0, 1, strides[dim] / 2, strides[dim] - 1]);
            }
            if array.shape != Shape::Vector && !kernel.size_type.is_unsigned() && self.random.chance(8) {
                strides[dim] *= -1;
            }
        }
        if array.shape == Shape::Assumed && self.random.chance(10) {
            strides[self.random.below(array.rank)] *= -1;
        }
        strides
    }

    fn place(&mut self, kernel: &Kernel, trial: &Trial, array: &Array, ranges: &[Range], padding: i64) {
        let length = |(dim, &(low, high)): (usize, &Range)| match array.shape {
            Shape::Fixed | Shape::Local => array.lengths[dim],
            Shape::Pitched if dim > 0 => kernel.pitch,
            _ => high.max(0) - low.min(0) + 1 + padding,
        };
        let mut lengths: Vec<_> = ranges.iter().enumerate().map(length).collect();
        let mut strides = self.strides(kernel, trial, array, &lengths);
        if let Some(twin) = array.twin {
            (lengths, strides) = (self.placements[twin].lengths.clone(), self.placements[twin].strides.clone());
        }
        let (size, first) =
            (array.element.bytes() * array.fields as i64, usize::from(array.shape.has_tables()) * (array.rank - 1));
        let overhang = if array.role == Role::Bytes { 8 } else { 0 };
        let mut span = (0, size + overhang);
        for dim in first..array.rank {
            let (low, high) =
                if array.shape.allows_negative_subscripts() { ranges[dim] } else { (0, lengths[dim] - 1) };
            let [low, high] = [low, high].map(|end| end * strides[dim] * size);
            span = (span.0 + low.min(high), span.1 + low.max(high));
        }
        let count = lengths[..first].iter().product::<i64>().min(MOST_BYTES / span.1.max(1)).max(1);
        let scattered = (2..).find(|factor| (2..=*factor).all(|part| factor % part != 0 || count % part != 0));
        let factor = self.random.pick(&[1, 1, count - 1, scattered.unwrap_or(1)]);
        let mut rows = Rows { count, factor, pitch: span.1, stray: None };
        if array.shape == Shape::Rows && count > 1 && trial.is_hostile && self.random.chance(30) {
            rows.stray = Some((self.random.between(1, count - 1), self.random.pick(&[0, 0, size, span.1 - size])));
        }
        let end = if first > 0 { (count + 1) * rows.pitch } else { span.1 };
        span.1 = if array.role == Role::Section { span.0 } else { end.min(span.0 + MOST_BYTES) };

        let (buffer, origin) = self.find_room(kernel, trial, array, span, strides[0] * size);
        let room = &mut self.buffers[buffer];
        let (low, high) = ((origin + span.0) & !7, (origin + span.1 + 7) & !7);
        let (window, bytes) = (room.window, array.element.bytes());
        room.window = if room.grain == 0 { (low, high) } else { (window.0.min(low), window.1.max(high)) };
        room.grain = if room.grain == 0 { bytes } else { room.grain.min(bytes) };
        room.alignment = room.alignment.max(bytes);
        room.has_reals |= array.element.is_real();
        self.placements.push(Placement { buffer, root: self.nodes.len(), strides, lengths, span, rows });
        self.nodes.push(Node { origin, ..Node::default() });
    }

    /// A buffer of its own, or a place on top of an earlier array or right beside it.
    fn find_room(&mut self, kernel: &Kernel, trial: &Trial, array: &Array, span: Range, row: i64) -> (usize, i64) {
        let may_share = |other: &Array| {
            let has_own_memory = match kernel.language {
                Language::Fortran => other.shape != Shape::Pointer || other.element != array.element,
                _ => other.is_restrict || other.shape.knows_length() || other.shape == Shape::Local,
            };
            // C lets LLVM assume that arrays of different struct types never overlap.
            !has_own_memory
                && (other.fields == 1 && matches!(other.role, Role::Data | Role::Counts) || other.role == Role::Bytes)
        };
        let hosts: Vec<_> = (0..self.placements.len()).filter(|&at| may_share(&kernel.arrays[at])).collect();
        if !trial.is_hostile || hosts.is_empty() || !may_share(array) || self.random.chance(30) {
            self.buffers.push(Buffer::default());
            return (self.buffers.len() - 1, 0);
        }
        // Early arrays are the ones that are written.
        let host = &self.placements[self.random.pick(&hosts).min(self.random.pick(&hosts))];
        let (origin, size) = (self.nodes[host.root].origin, array.element.bytes());
        let (anywhere, after) = (self.random.between(host.span.0, host.span.1) - span.0, host.span.1 - span.0);
        let mut offset =
            self.random.pick(&[0, 0, 0, 0, size, -size, 2 * size, row, -row, anywhere, after - size, after]);
        if array.role == Role::Counts && self.random.chance(70) {
            (offset, self.data.integers, self.data.has_stale_counts) = (host.span.0, Integers::Small, true);
        }
        (host.buffer, (origin + offset.clamp(-MOST_BYTES, MOST_BYTES)) & -size)
    }

    /// The row that an entry of a table points to. The table must be long enough.
    pub fn row(&mut self, array: usize, table: usize, dim: usize, entry: i64) -> usize {
        if let Some(row) = self.nodes[table].rows.get(entry as usize).and_then(|slot| slot.1) {
            return row;
        }
        let Placement { rows, root, ref lengths, .. } = self.placements[array];
        let number = self.nodes[table].number * lengths[dim] + entry;
        let (number_of_place, further) = match rows.stray {
            Some((stray, further)) if stray == number => (number - 1, further),
            _ => (number, 0),
        };
        let place = if number < rows.count { number_of_place * rows.factor % rows.count } else { number };
        let origin = self.nodes[root].origin + place * rows.pitch + further;
        self.nodes.push(Node { origin, number, ..Node::default() });
        let row = self.nodes.len() - 1;
        *self.nodes[table].slot(entry) = (Some(row), Some(row));
        row
    }

    /// What a container says when it is asked for its length before its use has settled that.
    pub fn wished_length(&self, array: usize, node: usize) -> i64 {
        self.data.count(array, node as u64)
    }

    /// Gives the initial value of the cell at an offset.
    pub fn initial(&self, at: usize, array: &Array, ty: Scalar, offset: i64) -> impl FnOnce() -> Value + use<> {
        let (data, role, is_local) = (self.data, array.role, array.shape == Shape::Local);
        move || {
            let bits = Random::new(data.seed ^ (at as u64) << 40 ^ offset as u64).next();
            let unit = (bits >> 11) as f64 / (1u64 << 53) as f64;
            match (ty.is_real(), data.reals, data.integers) {
                _ if is_local => Value::Integer(0),
                _ if role == Role::Counts && data.has_stale_counts => Value::Integer(STALE_COUNT),
                _ if role == Role::Counts => Value::Integer(data.count(at, bits)),
                (true, Reals::Signed, _) => Value::Real(2.0 * unit - 1.0),
                (true, Reals::Positive, _) => Value::Real(0.5 + 1.5 * unit),
                (true, Reals::Whole, _) => Value::Real((bits % 7) as f64 - 3.0),
                (false, _, Integers::Wide) => Value::Integer(bits as i64),
                (false, _, Integers::Small) => Value::Integer(1 + (bits % 8) as i64),
                (false, _, Integers::Distinct) => Value::Integer(offset / ty.bytes() * 5),
            }
        }
    }
}

impl Data {
    fn count(&self, array: usize, bits: u64) -> i64 {
        let usual = usual_count(array, &self.sizes);
        if self.is_ragged { (usual - (bits % 4) as i64).max(0) } else { usual }
    }
}

impl Node {
    pub fn slot(&mut self, entry: i64) -> &mut (Option<usize>, Option<usize>) {
        if self.rows.len() <= entry as usize {
            self.rows.resize(entry as usize + 1, (None, None));
        }
        &mut self.rows[entry as usize]
    }
}
