//! `CC="polynest cc"` under the common build systems.

use crate::{Folder, PRODUCT_NEST, SUM, assert_has};

/// The script has to transform the product and leave a working `program`.
fn check(script: &str, program: &str) {
    let folder = Folder::new();
    let log = folder.run(&format!("export CC='polynest --force --parallel cc' CFLAGS='-O2 -Rpass=polynest'; {script}"));
    assert_has(&(log.out + &log.err), PRODUCT_NEST);
    assert_eq!(folder.run(program).out, SUM);
}

#[test]
fn make() {
    check("echo 'main: product.o' > Makefile; make main", "./main");
}

#[test]
fn autoconf() {
    check("autoconf; ./configure; make", "./program");
}

#[test]
fn cmake() {
    check("cmake -B build -G Ninja; cmake --build build", "build/program");
}

#[test]
fn cmake_with_thin_lto() {
    let remarks = "CFLAGS='-O2 -gline-tables-only' LDFLAGS='-fuse-ld=lld -Wl,-mllvm,-pass-remarks=polynest'";
    check(
        &format!("{remarks} cmake -B build -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON; cmake --build build"),
        "build/program",
    );
}

#[test]
fn meson() {
    check("meson setup build --buildtype release; ninja -C build", "build/program");
}
