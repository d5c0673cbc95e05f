//! `CC="polynest cc"`, and the launcher, under the common build systems.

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
fn cmake_with_the_launcher() {
    let launchers =
        "'-DCMAKE_C_COMPILER_LAUNCHER=polynest;--force;--parallel' '-DCMAKE_C_LINKER_LAUNCHER=polynest;--parallel'";
    check(&format!("CC=clang-22 cmake -B build -G Ninja {launchers}; cmake --build build"), "build/program");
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
fn cmake_with_thin_lto_warns_once_unless_it_links_through_the_launcher() {
    let folder = Folder::new();
    for generator in ["Ninja", "'Unix Makefiles'"] {
        for (launcher, count) in [("", 1), ("polynest", 0)] {
            let launchers = format!("-DCMAKE_C_COMPILER_LAUNCHER=polynest -DCMAKE_C_LINKER_LAUNCHER={launcher}");
            let configure = format!("CC=clang-22 cmake -B {generator} -G {generator} {launchers}");
            let log = folder.run(&format!(
                "{configure} -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON; cmake --build {generator} --clean-first"
            ));
            assert_eq!((log.out + &log.err).matches("set CMAKE_<LANG>_LINKER_LAUNCHER").count(), count, "{generator}");
        }
    }
}

#[test]
fn meson() {
    check(
        "CC='polynest --force --parallel clang-22' meson setup build --buildtype release; ninja -C build",
        "build/program",
    );
}
