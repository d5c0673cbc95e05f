// Sizes, hash and deterministic fill shared by the Rust programs.
fn pick(tiny: usize, full: usize) -> usize {
    let small = std::env::args().nth(1).as_deref() == Some("small");
    std::hint::black_box(if small { tiny } else { full })
}

// Values in [-1, 1] that use the whole mantissa.
fn reals(mut state: u64) -> impl Iterator<Item = f64> {
    std::iter::repeat_with(move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((state >> 33) as f64 - 1073741823.5) / 1073741827.0
    })
}

// Prints the 64-bit FNV-1a hash of the bytes, and the time.
fn report(bytes: impl Iterator<Item = u8>, seconds: f64) {
    let hash = bytes.fold(0xcbf29ce484222325u64, |h, b| (h ^ u64::from(b)).wrapping_mul(0x100000001b3));
    println!("{hash:016x}");
    eprintln!("seconds={seconds:.6}");
}
