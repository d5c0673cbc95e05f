//! Lays a trial's arrays out in memory, at times overlapping or with odd strides, and tells the driver in its text form.

use std::fmt::Write;

use crate::case::{Fitted, Trial};
use crate::nest::{Array, Scalar, Shape};
use crate::random::Random;
use crate::reach::Reach;

/// The share of trials in which arrays may overlap each other or themselves.
const HOSTILE_PERCENT: usize = 25;

/// Offsets count scalars, and may lie outside the buffer where only other offsets from there are used.
#[derive(Clone, Copy)]
enum Word {
    Number(i64),
    Pointer { buffer: usize, offset: i64 },
}

struct Buffer {
    /// A table of row pointers has none.
    element: Option<Scalar>,
    length: i64,
    is_written: bool,
    may_be_shared: bool,
    pointers: Vec<Word>,
}

struct Layout<'a> {
    case: &'a Fitted<'a>,
    random: Random,
    is_hostile: bool,
    buffers: Vec<Buffer>,
}

/// `trial KERNEL SEED`, the buffers and the arguments, as `driver.c` reads them.
pub fn describe(number: usize, case: &Fitted, trial: &Trial, reach: &Reach) -> String {
    let mut random = Random::new(trial.seed);
    let mut layout = Layout { case, is_hostile: random.chance(HOSTILE_PERCENT), random, buffers: Vec::new() };
    let mut arguments: Vec<_> = trial.sizes.map(Word::Number).into();
    let mut all_strides: Vec<Vec<i64>> = Vec::new();
    for (at, array) in case.kernel.arrays.iter().enumerate() {
        let shifts = case.shifts[at].iter().chain([&0]);
        let ranges: Option<Vec<_>> = reach.ranges[at]
            .as_ref()
            .map(|ranges| ranges.iter().zip(shifts).map(|((low, high), shift)| (low + shift, high + shift)).collect());
        let strides = match array.twin {
            Some(twin) => all_strides[twin].clone(),
            None => layout.strides(at, ranges.as_deref().unwrap_or(&vec![(0, 0); array.rank])),
        };
        let argument = |dim: usize| {
            if array.shape == Shape::VariableLength { strides[dim - 1] / strides[dim] } else { strides[dim] }
        };
        arguments.extend(array.dims_with_argument().map(|dim| Word::Number(argument(dim))));
        if array.shape != Shape::Local {
            let place = |ranges: Vec<_>| layout.place(array, &ranges, &strides, reach.is_written[at]);
            arguments.push(ranges.map_or(Word::Number(0), place));
        }
        all_strides.push(strides);
    }
    layout.text(number, &arguments)
}

impl Layout<'_> {
    /// In elements.
    fn strides(&mut self, at: usize, ranges: &[(i64, i64)]) -> Vec<i64> {
        let (array, is_signed) = (&self.case.kernel.arrays[at], !self.case.kernel.size_type.is_unsigned());
        let mut order: Vec<_> = (0..array.rank).rev().collect();
        let (mut strides, mut next) = (vec![1; array.rank], 1);
        if array.shape == Shape::Strided {
            self.random.shuffle(&mut order);
            next = self.random.pick(&[1, 1, 2, 3]);
        }
        for dim in order {
            strides[dim] = next;
            let (low, high) = ranges[dim];
            next *= match array.shape {
                Shape::Fixed => self.case.lengths[at][dim],
                _ => high.max(0) - low.min(0) + 1 + self.random.pick(&[0, 0, 0, 1, 5]),
            };
        }
        for dim in array.dims_with_argument().filter(|_| array.shape != Shape::VariableLength) {
            if self.is_hostile && self.random.chance(30) {
                strides[dim] = self.random.pick(&[0, 1, strides[dim] / 2, strides[dim] - 1]);
            }
            if is_signed && self.random.chance(12) {
                strides[dim] *= -1;
            }
        }
        strides
    }

    fn place(&mut self, array: &Array, ranges: &[(i64, i64)], strides: &[i64], is_written: bool) -> Word {
        let first = if array.shape == Shape::Rows { array.rank - 1 } else { 0 };
        let steps = strides.iter().map(|stride| stride * array.fields as i64).chain([1]);
        let (low, high) = ranges.iter().zip(steps).skip(first).fold((0, 0), |(low, high), ((least, most), step)| {
            (low + (least * step).min(most * step), high + (least * step).max(most * step))
        });
        let row_count: i64 = ranges[..first].iter().map(|(low, high)| high - low + 1).product();
        let pitch = high - low + 1 + self.random.pick(&[0, 0, 3]);
        let mut starts: Vec<_> = (0..row_count).map(|row| row * pitch).collect();
        match self.random.below(4) {
            0 => starts.reverse(),
            1 => self.random.shuffle(&mut starts),
            _ => {}
        }
        if self.is_hostile && row_count > 1 && self.random.chance(50) {
            let (row, other) = (self.random.below(starts.len()), self.random.pick(&starts));
            starts[row] = other + self.random.pick(&[0, 0, 1, high - low]);
        }
        let (buffer, start) = self.reserve(array, starts.iter().max().unwrap_or(&0) + high - low + 1, is_written);
        let mut pointers: Vec<_> =
            starts.iter().map(|row| Word::Pointer { buffer, offset: start + row - low }).collect();
        for &(low, high) in ranges[..first].iter().rev() {
            let (buffer, length) = (self.buffers.len(), pointers.len() as i64);
            self.buffers.push(Buffer { element: None, length, is_written: false, may_be_shared: false, pointers });
            pointers = (0..length)
                .step_by((high - low + 1) as usize)
                .map(|at| Word::Pointer { buffer, offset: at - low })
                .collect();
        }
        pointers[0]
    }

    /// Finds room for `length` scalars, perhaps on top of another array or right beside it.
    fn reserve(&mut self, array: &Array, length: i64, is_written: bool) -> (usize, i64) {
        // C lets LLVM assume that arrays of different struct or array types never overlap.
        let may_be_shared = !array.is_restrict && array.fields == 1;
        let fits = |buffer: &Buffer| may_be_shared && buffer.may_be_shared && buffer.element == Some(array.element);
        let Some(at) = self.buffers.iter().position(fits).filter(|_| self.is_hostile && self.random.chance(60)) else {
            self.buffers.push(Buffer {
                element: Some(array.element),
                length,
                is_written,
                may_be_shared,
                pointers: Vec::new(),
            });
            return (self.buffers.len() - 1, 0);
        };
        let buffer = &mut self.buffers[at];
        let anywhere = self.random.between(0, buffer.length);
        let start = self.random.pick(&[0, 1, 2, anywhere, buffer.length - 1, buffer.length]);
        (buffer.length, buffer.is_written) = (buffer.length.max(start + length), buffer.is_written || is_written);
        (at, start)
    }

    fn text(&mut self, number: usize, arguments: &[Word]) -> String {
        let words = |words: &[Word]| {
            let each = words.iter().map(|word| match word {
                Word::Number(value) => format!(" -1 {value}"),
                Word::Pointer { buffer, offset } => format!(" {buffer} {offset}"),
            });
            each.collect::<String>()
        };
        let mut text = format!("trial {number} {} {}\n", self.random.next() >> 1, self.buffers.len());
        for buffer in &self.buffers {
            let (kind, bytes) =
                buffer.element.map_or(('p', 8), |ty| (if ty.is_real() { 'f' } else { 'i' }, ty.bytes()));
            let (is_written, ends_at_page) = (u8::from(buffer.is_written), u8::from(self.random.chance(70)));
            let _ = writeln!(
                text,
                "{kind} {bytes} {} {is_written} {ends_at_page}{}",
                buffer.length,
                words(&buffer.pointers)
            );
        }
        text + &format!("{}{}\n", arguments.len(), words(arguments))
    }
}
