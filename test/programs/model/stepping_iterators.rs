// `step_by().take()` gives as many items as are asked for. Where the slice runs out first, the original loops run.
// OPTIONS:
// TARGETS: x86-64-v3
use std::hint::black_box;

#[inline(never)]
fn distances(out: &mut [f32], a: &[f32], b: &[f32], rows: usize, n: usize, steps: [usize; 2]) {
    // REMARK: vectorized
    for i in 0..rows {
        for j in 0..rows {
            let (p, q) = (a[i * n..].iter().step_by(steps[0]).take(n), b[j * n..].iter().step_by(steps[1]).take(n));
            out[i * rows + j] = p.zip(q).map(|(p, q)| (p - q) * (p - q)).sum();
        }
    }
}

fn main() {
    let n = black_box(61);
    let values: Vec<_> = (0..2 * n * n).map(|at| (at % 97) as f32 / 7.0).collect();
    // Just enough for steps of 3, one element less, and nothing for the last row.
    let enough = (n - 1) * n + 3 * (n - 1) + 1;
    for length in black_box([enough, enough - 1, (n - 1) * n]) {
        for steps in black_box([[1, 1], [3, 2], [2, 3]]) {
            let mut out = vec![0.0; n * n];
            distances(black_box(&mut out), &values[..length], &values[5..][..length], black_box(n), n, steps);
            println!("{:x}", out.iter().fold(0, |hash: u64, it| hash.wrapping_mul(1_000_003) ^ u64::from(it.to_bits())));
        }
    }
}
