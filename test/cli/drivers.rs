//! `polynest cc`, `c++` and `fc` behave as the compilers that they run.

use crate::{Folder, PRODUCT_NEST, SUM, assert_has};

#[test]
fn status_and_output_are_the_compilers() {
    let folder = Folder::new();
    folder.write("broken.c", "int main(void) { return missing; }");
    folder.write("header.h", "int declared(void);");
    folder.write("code.s", "nop\n");
    for (driver, compiler, arguments) in [
        ("cc", "clang-22", "--version"),
        ("cc", "clang-22", "--help"),
        ("cc", "clang-22", "-v"),
        ("cc", "clang-22", ""),
        ("cc", "clang-22", "-dumpmachine"),
        ("cc", "clang-22", "-E -Werror product.c"),
        ("cc", "clang-22", "-MM main.c"),
        ("cc", "clang-22", "-E - < header.h"),
        ("cc", "clang-22", "-Werror header.h -o header.pch"),
        ("cc", "clang-22", "-Werror -c code.s"),
        ("cc", "clang-22", "-Werror main.c -- product.c"),
        ("cc", "clang-22", "broken.c"),
        ("cc", "clang-22", "@missing"),
        ("c++", "clang++-22", "-fsyntax-only -Werror marks.cpp"),
        ("fc", "flang-22", "--version"),
        ("fc", "flang-22", "-E marks.f90"),
    ] {
        let expected = folder.shell(&format!("{compiler} {arguments}")).output().unwrap();
        for options in ["", "--parallel"] {
            let actual = folder.shell(&format!("polynest {options} {driver} {arguments}")).output().unwrap();
            assert_eq!(actual, expected, "{options} {driver} {arguments}");
        }
    }
}

#[test]
fn separate_steps_work_with_spaces_and_response_files() {
    let folder = Folder::new();
    folder.write("compile.rsp", "-O2 -Werror -Rpass=polynest -c 'my product.c'");
    folder.write("link.rsp", "-Werror main.c \"my product.o\"");
    let run =
        folder.run("mv product.c 'my product.c'; polynest --force cc @compile.rsp; polynest cc @link.rsp; ./a.out");
    assert_eq!(run.out, SUM);
    assert_has(&run.err, PRODUCT_NEST);
}

#[test]
fn thin_lto_transforms_while_linking() {
    let folder = Folder::new();
    folder.run("polynest cc -O2 -gline-tables-only -flto=thin -c main.c product.c");
    folder.write("inner.rsp", "-flto=thin");
    folder.write("outer.rsp", "@inner.rsp");
    for flags in ["-flto=thin", "@outer.rsp", "-fuse-ld=lld"] {
        let run =
            folder.run(&format!("polynest --force cc -O2 {flags} -Wl,-mllvm,-pass-remarks=polynest main.o product.o"));
        assert_has(&run.out, PRODUCT_NEST);
        assert_eq!(folder.run("./a.out").out, SUM);
    }
    assert_has(&folder.run("polynest cc -O2 -flto=thin -fuse-ld=bfd main.o product.o").err, "only when lld links");
}

#[test]
fn full_lto_transforms_while_compiling() {
    let folder = Folder::new();
    for linker in ["", "-fuse-ld=lld"] {
        let run = folder.run(&format!("polynest --force cc -O2 -flto {linker} -Rpass=polynest main.c product.c"));
        assert_has(&run.err, PRODUCT_NEST);
        assert_eq!(folder.run("./a.out").out, SUM);
    }
}

#[test]
fn libomp_is_linked_where_there_are_threads() {
    let folder = Folder::new();
    for lto in ["", "-flto=thin"] {
        let run = folder
            .run(&format!("polynest --force --parallel cc -O2 {lto} main.c product.c; OMP_NUM_THREADS=3 ./a.out"));
        assert_eq!(run.out, SUM);
        assert_has(&folder.run("llvm-readelf-22 --needed-libs a.out").out, "libomp");
    }
    assert!(
        !folder
            .run("polynest --parallel cc main.c product.c; llvm-readelf-22 --needed-libs a.out")
            .out
            .contains("libomp")
    );
}

#[test]
fn native_builds_pass_the_hosts_caches_before_the_users_options() {
    let folder = Folder::new();
    folder.fake_program("clang-22", "eval \"echo $POLYNEST_OPTIONS\"");
    let options = |flags| folder.run(&format!("POLYNEST_OPTIONS=--force polynest --l1-size 4K cc {flags}")).out;
    assert_eq!(options("-march=native -march=haswell"), "--force --l1-size=4K\n");
    let native = options("-march=native");
    let level_2 = native.split(' ').find_map(|word| word.strip_prefix("--l2-size="));
    // Some containers hide the caches, and then there is no size to pass.
    let described = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index2/size").ok();
    assert_eq!(level_2, described.as_deref().map(str::trim));
    assert!(native.ends_with("--force --l1-size=4K\n"), "{native}");
}

#[test]
fn a_missing_compiler_names_its_package() {
    let folder = Folder::new();
    for (driver, package) in
        [("cc", "clang-22"), ("c++", "clang-22"), ("fc", "flang-22"), ("rustc", "rustup"), ("cargo", "rustup")]
    {
        let script = format!("polynest=$(command -v polynest); PATH=bin \"$polynest\" {driver} --version");
        folder.refuse(&script, &["cannot find", &format!("package {package}")]);
    }
}

#[test]
fn bad_options_stop_before_the_compiler_runs() {
    let folder = Folder::new();
    folder.refuse("polynest --vector-width 3 cc -c product.c", &["--vector-width", "power of two"]);
    folder.refuse("POLYNEST_OPTIONS=--fast polynest cc -c product.c", &["POLYNEST_OPTIONS", "--fast"]);
    folder.refuse("POLYNEST_PLUGIN=gone.so polynest cc -c product.c", &["POLYNEST_PLUGIN", "gone.so"]);
    assert!(!folder.path("product.o").exists());
}
