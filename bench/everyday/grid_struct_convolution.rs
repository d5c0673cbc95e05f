// A 2-D correlation through a struct with an Index implementation.
use std::time::Instant;

struct Grid {
    width: usize,
    height: usize,
    cells: Vec<f32>,
}

impl std::ops::Index<(usize, usize)> for Grid {
    type Output = f32;
    fn index(&self, (y, x): (usize, usize)) -> &f32 {
        &self.cells[y * self.width + x]
    }
}

#[inline(never)]
fn correlate(image: &Grid, taps: &Grid, out: &mut Grid) {
    for y in 0..out.height {
        for x in 0..out.width {
            out.cells[y * out.width + x] =
                (0..taps.height).map(|v| (0..taps.width).map(|u| image[(y + v, x + u)] * taps[(v, u)]).sum::<f32>()).sum();
        }
    }
}

include!("harness.rs.inc");

fn main() {
    let grid = |n: usize| Grid { width: n, height: n, cells: reals(1).take(n * n).map(|v| v as f32).collect() };
    let (n, m) = (pick(40, 1500), pick(5, 9));
    let (image, taps, mut out) = (grid(n), grid(m), grid(n - m + 1));
    let start = Instant::now();
    correlate(&image, &taps, &mut out);
    let seconds = start.elapsed().as_secs_f64();
    report(out.cells.iter().flat_map(|v| v.to_ne_bytes()), seconds);
}
