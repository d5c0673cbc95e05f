// LU factorization with pivoting over a vector of rows, whose pointers and lengths the update loads again for each element.
// OPTIONS:

#[inline(never)]
fn factor(a: &mut [Vec<f64>], n: usize) -> Option<usize> {
    // REMARK: deferred the row updates
    for k in 0..n {
        let mut best = k;
        for i in k + 1..n {
            if a[i][k].abs() > a[best][k].abs() {
                best = i;
            }
        }
        if a[best][k] == 0.0 {
            return Some(k);
        }
        a.swap(k, best);
        for i in k + 1..n {
            let times = a[i][k] / a[k][k];
            a[i][k] = times;
            for j in k + 1..n {
                a[i][j] -= times * a[k][j];
            }
        }
    }
    None
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    for trial in 0..3u64 {
        let (n, mut state) = (std::hint::black_box(400), trial);
        let mut next = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
            (state >> 40) as f64 / 8388608.0 - 1.0
        };
        let mut a: Vec<Vec<f64>> = (0..n).map(|_| (0..n).map(|_| next()).collect()).collect();
        match trial {
            1 => a.iter_mut().for_each(|row| row[50] = 0.0),
            2 => a[130].truncate(340),
            _ => {}
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| factor(&mut a, n)));
        let hash = a.iter().flatten().fold(0u64, |hash, cell| hash.wrapping_mul(31).wrapping_add(cell.to_bits()));
        println!("{:?} {hash:x}", outcome.ok());
    }
}
