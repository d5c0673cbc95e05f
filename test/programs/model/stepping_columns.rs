// No part of the loop over `j` lies beyond the slice's end, so the sizes at which new code runs must not ask for one.
// OPTIONS:
// TARGETS: x86-64-v3
use std::hint::black_box;

#[inline(never)]
fn add_to_columns(cells: &mut [f32], terms: &[f32], n: usize, rows: usize) {
    // REMARK: reordered
    for j in 0..n {
        for cell in cells[j..].iter_mut().step_by(n).take(rows) {
            *cell += terms[j];
        }
    }
}

fn main() {
    let n = black_box(101);
    let terms = vec![black_box(0.375); n];
    // Just enough, one element less, and nothing for the last column.
    for length in black_box([n * n, n * n - 1, n - 1]) {
        let mut cells = vec![black_box(1.0f32); length];
        add_to_columns(black_box(&mut cells), black_box(&terms), black_box(n), black_box(n));
        println!("{:x}", cells.iter().fold(0, |hash: u64, it| hash.wrapping_mul(1_000_003) ^ u64::from(it.to_bits())));
    }
}
