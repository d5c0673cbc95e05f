// Double-precision matrix product, dot-product order; flat slices with bounds-checked indexing.
use std::time::Instant;

#[inline(never)]
fn matmul_kernel(a: &[f64], b: &[f64], out: &mut [f64], rows: usize, inner: usize, cols: usize) {
    for i in 0..rows {
        for j in 0..cols {
            let mut acc = 0.0;
            for k in 0..inner {
                acc += a[i * inner + k] * b[k * cols + j];
            }
            out[i * cols + j] = acc;
        }
    }
}

include!("harness.rs.inc");

fn main() {
    let (rows, inner, cols) = (pick(29, 780), pick(43, 800), pick(35, 820));
    let a: Vec<f64> = reals(1).take(rows * inner).collect();
    let b: Vec<f64> = reals(2).take(inner * cols).collect();
    let mut out = vec![1.0; rows * cols];
    let start = Instant::now();
    matmul_kernel(&a, &b, &mut out, rows, inner, cols);
    let seconds = start.elapsed().as_secs_f64();
    report(out.iter().flat_map(|v| v.to_ne_bytes()), seconds);
}
