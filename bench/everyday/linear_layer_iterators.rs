// Dense layer X * W^T + bias with ReLU; iterator style with chunks_exact, zip and sum, no indexing.
use std::time::Instant;

#[inline(never)]
fn linear_kernel(inputs: &[f32], weights: &[f32], bias: &[f32], outputs: &mut [f32], features: usize) {
    for (sample, out_row) in inputs.chunks_exact(features).zip(outputs.chunks_exact_mut(bias.len())) {
        for ((out, unit), offset) in out_row.iter_mut().zip(weights.chunks_exact(features)).zip(bias) {
            let dot: f32 = sample.iter().zip(unit).map(|(x, w)| x * w).sum();
            *out = (dot + offset).max(0.0);
        }
    }
}

fn floats(count: usize, seed: u64) -> Vec<f32> {
    reals(seed).take(count).map(|v| v as f32).collect()
}

include!("harness.rs.inc");

fn main() {
    let (batch, features, units) = (pick(19, 720), pick(51, 768), pick(27, 1000));
    let (inputs, weights, bias) = (floats(batch * features, 1), floats(units * features, 2), floats(units, 3));
    let mut outputs = vec![1.0; batch * units];
    let start = Instant::now();
    linear_kernel(&inputs, &weights, &bias, &mut outputs, features);
    let seconds = start.elapsed().as_secs_f64();
    report(outputs.iter().flat_map(|v| v.to_ne_bytes()), seconds);
}
