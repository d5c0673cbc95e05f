// Euclidean distance from every query point to every centroid; Vec<Vec<f64>> with indexed loops.
use std::time::Instant;

#[inline(never)]
fn distance_kernel(queries: &[Vec<f64>], centroids: &[Vec<f64>], dims: usize, dist: &mut [Vec<f64>]) {
    for q in 0..queries.len() {
        for c in 0..centroids.len() {
            let mut squared = 0.0;
            for d in 0..dims {
                let gap = queries[q][d] - centroids[c][d];
                squared += gap * gap;
            }
            dist[q][c] = squared.sqrt();
        }
    }
}

fn points(count: usize, dims: usize, seed: u64) -> Vec<Vec<f64>> {
    let mut source = reals(seed);
    (0..count).map(|_| source.by_ref().take(dims).collect()).collect()
}

include!("harness.rs.inc");

fn main() {
    let dims = pick(13, 160);
    let queries = points(pick(37, 2600), dims, 1);
    let centroids = points(pick(23, 1500), dims, 2);
    let mut dist = vec![vec![-1.0; centroids.len()]; queries.len()];
    let start = Instant::now();
    distance_kernel(&queries, &centroids, dims, &mut dist);
    let seconds = start.elapsed().as_secs_f64();
    report(dist.iter().flatten().flat_map(|v| v.to_ne_bytes()), seconds);
}
