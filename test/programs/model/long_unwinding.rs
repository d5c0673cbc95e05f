// A nest in a function that has much to drop if a check fails.
// OPTIONS: --force
const SIDE: usize = 20;

#[inline(never)]
fn table(seed: usize) -> Vec<Vec<i32>> {
    (0..SIDE).map(|r| (0..SIDE).map(|c| ((r * 31 + c * 17 + seed) % 201) as i32 - 100).collect()).collect()
}

fn main() {
    let (words, names) = (std::env::args(), std::env::args().collect::<Vec<_>>());
    let (left, right, mut out) = (table(1), table(2), table(3));
    // REMARK: transformed
    for row in 0..SIDE {
        for col in 0..SIDE {
            let mut total = 0;
            for step in 0..SIDE {
                total += left[row][step] * right[step][col];
            }
            out[row][col] = total;
        }
    }
    println!("{out:?} {} {}", words.len(), names.len());
}
