//! A Rust loop's branches are inlined from the standard library, yet the verdict is at the outermost `for`.

#[inline(never)]
fn fill(n: usize, a: &mut [[f32; 64]; 64]) {
    // REMARK: transformed
    for i in 0..n {
        for j in 0..n {
            a[j][i] += i as f32 - 2.0 * j as f32;
        }
    }
}

fn main() {
    let mut a = [[0.0; 64]; 64];
    fill(std::hint::black_box(50), &mut a);
    println!("{a:?}");
}
