// A Gram matrix that iterators collect into nested vectors.
use std::time::Instant;

#[inline(never)]
fn gram(rows: &[Vec<f64>]) -> Vec<Vec<f64>> {
    rows.iter().map(|a| rows.iter().map(|b| a.iter().zip(b).map(|(x, y)| x * y).sum()).collect()).collect()
}

include!("harness.rs.inc");

fn main() {
    let (n, m) = (pick(30, 900), pick(21, 300));
    let rows: Vec<Vec<f64>> = (0..n).map(|i| reals(i as u64).take(m).collect()).collect();
    let start = Instant::now();
    let out = gram(&rows);
    let seconds = start.elapsed().as_secs_f64();
    report(out.iter().flatten().flat_map(|v| v.to_ne_bytes()), seconds);
}
