// `mul_add` fuses on every processor, and the product beside it on none.
// TARGETS: portable
// OPTIONS:
use std::hint::black_box;

const N: usize = 96;

#[inline(never)]
fn product(n: usize, a: &[[f32; N]; N], c: &mut [[f32; N]; N]) {
    // REMARK: AVX2
    for i in 0..n.min(N) {
        for j in 0..N {
            for k in 0..N {
                c[i][j] += a[i][k] * a[k][j];
            }
        }
    }
}

#[inline(never)]
fn blend(a: &[[f32; N]; N], c: &mut [[f32; N]; N]) {
    for j in 0..N {
        for i in 0..N {
            c[i][j] = a[i][j].mul_add(c[i][j], 0.3) * 1.7 + a[i][j];
        }
    }
}

fn main() {
    let a = std::array::from_fn(|i| std::array::from_fn(|j| ((i * 7 + j) % 29) as f32 / 13.0 - 1.0));
    let mut c = [[0.0; N]; N];
    product(black_box(N), black_box(&a), &mut c);
    blend(black_box(&a), &mut c);
    println!("{:?}", c.as_flattened().iter().step_by(7).collect::<Vec<_>>());
}
