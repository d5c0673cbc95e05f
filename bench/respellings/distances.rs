// Squared distances between the rows of two tables.
use std::time::Instant;

struct Table {
    values: Vec<f32>,
    rows: usize,
    columns: usize,
    /// The distance between the elements of a row.
    step: usize,
}

#[inline(never)]
fn indices(out: &mut [f32], a: &Table, b: &Table) {
    let n = a.columns;
    for i in 0..a.rows {
        for j in 0..b.rows {
            let mut sum = 0.0;
            for k in 0..n {
                let gap = a.values[i * n + k] - b.values[j * n + k];
                sum += gap * gap;
            }
            out[i * b.rows + j] = sum;
        }
    }
}

#[inline(never)]
fn closed_ranges(out: &mut [f32], a: &Table, b: &Table) {
    let n = a.columns;
    for i in 1..=a.rows {
        for j in 1..=b.rows {
            let mut sum = 0.0;
            for k in 1..=n {
                let gap = a.values[(i - 1) * n + k - 1] - b.values[(j - 1) * n + k - 1];
                sum += gap * gap;
            }
            out[(i - 1) * b.rows + j - 1] = sum;
        }
    }
}

fn distance<'a>(p: impl Iterator<Item = &'a f32>, q: impl Iterator<Item = &'a f32>) -> f32 {
    p.zip(q).map(|(p, q)| (p - q) * (p - q)).sum()
}

#[inline(never)]
fn zipped_chunks(out: &mut [f32], a: &Table, b: &Table) {
    for (line, p) in out.chunks_mut(b.rows).zip(a.values.chunks(a.columns)) {
        for (cell, q) in line.iter_mut().zip(b.values.chunks(b.columns)) {
            *cell = distance(p.iter(), q.iter());
        }
    }
}

#[inline(never)]
fn stepping_iterators(out: &mut [f32], a: &Table, b: &Table) {
    for i in 0..a.rows {
        for j in 0..b.rows {
            let p = a.values[i * a.columns..].iter().step_by(a.step).take(a.columns);
            let q = b.values[j * b.columns..].iter().step_by(b.step).take(b.columns);
            out[i * b.rows + j] = distance(p, q);
        }
    }
}

/// As a library of strided arrays has it: a slice's iterator where the elements are adjacent.
enum Row<'a> {
    Adjacent(std::slice::Iter<'a, f32>),
    Spaced { values: &'a [f32], step: usize, left: std::ops::Range<usize> },
}

impl<'a> Iterator for Row<'a> {
    type Item = &'a f32;
    fn next(&mut self) -> Option<&'a f32> {
        match self {
            Row::Adjacent(inner) => inner.next(),
            Row::Spaced { values, step, left } => left.next().map(|at| &values[at * *step]),
        }
    }
}

impl Table {
    fn row(&self, at: usize) -> Row<'_> {
        let values = &self.values[at * self.columns * self.step..];
        match self.step {
            1 => Row::Adjacent(values[..self.columns].iter()),
            step => Row::Spaced { values, step, left: 0..self.columns },
        }
    }
}

#[inline(never)]
fn enum_iterators(out: &mut [f32], a: &Table, b: &Table) {
    for i in 0..a.rows {
        for j in 0..b.rows {
            out[i * b.rows + j] = distance(a.row(i), b.row(j));
        }
    }
}

#[inline(never)]
fn one_flat_loop(out: &mut [f32], a: &Table, b: &Table) {
    for (at, cell) in out.iter_mut().enumerate() {
        let (p, q) = (&a.values[at / b.rows * a.columns..], &b.values[at % b.rows * b.columns..]);
        *cell = distance(p[..a.columns].iter(), q[..b.columns].iter());
    }
}

include!("../everyday/harness.rs.inc");

fn main() {
    let (columns, step) = (pick(27, 200), pick(1, 1));
    let table = |rows, seed| Table { values: reals(seed).take(rows * columns).map(|v| v as f32).collect(), rows, columns, step };
    let (a, b) = (table(pick(19, 320), 1), table(pick(37, 384), 2));
    let spellings: [(&str, fn(&mut [f32], &Table, &Table)); 6] = [
        ("indices", indices),
        ("closed_ranges", closed_ranges),
        ("zipped_chunks", zipped_chunks),
        ("stepping_iterators", stepping_iterators),
        ("enum_iterators", enum_iterators),
        ("one_flat_loop", one_flat_loop),
    ];
    for (name, spelling) in spellings {
        let mut out = vec![1.0; a.rows * b.rows];
        spelling(&mut out, &a, &b);
        let start = Instant::now();
        spelling(&mut out, &a, &b);
        let seconds = start.elapsed().as_secs_f64();
        print!("distances {name} ");
        report(out.iter().flat_map(|v| v.to_ne_bytes()), seconds);
    }
}
