// Iterators that are enums, with a slice's iterator for a stride of 1, and a vector that each iteration allocates.
// OPTIONS:
// TARGETS: x86-64-v3
use std::hint::black_box;

struct Table {
    values: Vec<f32>,
    rows: usize,
    columns: usize,
    step: usize,
}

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
fn distances(out: &mut [f32], a: &Table, b: &Table) {
    // REMARK: vectorized
    for i in 0..a.rows {
        for j in 0..b.rows {
            out[i * b.rows + j] = a.row(i).zip(b.row(j)).map(|(p, q)| (p - q) * (p - q)).sum();
        }
    }
}

#[inline(never)]
fn products(out: &mut [f32], a: &[f32], b: &[f32], rows: usize, n: usize) {
    // REMARK: jammed
    for i in 0..rows {
        let mut sums = vec![0.0; n];
        for k in 0..n {
            for j in 0..n {
                sums[j] += a[i * n + k] * b[k * n + j];
            }
        }
        for j in 0..n {
            out[i * n + j] = sums[j] + 1.0;
        }
    }
}

fn show(values: &[f32]) {
    println!("{:016x}", values.iter().fold(0, |hash: u64, it| hash.wrapping_mul(1_000_003) ^ u64::from(it.to_bits())));
}

fn main() {
    let n = black_box(91);
    let table = |step| Table { values: (0..2 * n * n).map(|at| (at % 97) as f32 / 7.0).collect(), rows: n, columns: n, step };
    let mut out = vec![0.0; n * n];
    for [one, other] in black_box([[1, 1], [1, 2], [2, 1], [2, 2], [0, 1]]) {
        distances(&mut out, &table(one), &table(other));
        show(&out);
    }
    for n in black_box([n, 1, 0]) {
        products(&mut out, &table(1).values, &table(1).values[5..], black_box(n), n);
        show(&out);
    }
}
