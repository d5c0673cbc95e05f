//! `polynest COMPILER ARGS`, with compilers that can load the plugin and with those that cannot.

use crate::{Folder, PRODUCT_NEST, SUM, assert_has};

const BUILD: &str = "-O2 -Werror -Rpass=polynest main.c product.c";
const WARNING: &str = "polynest: warning:";

#[test]
fn a_compiler_is_known_under_any_name_and_behind_a_cache() {
    let folder = Folder::new();
    folder.run("ln -s \"$(command -v clang-22)\" bin/cc; ln -s \"$(command -v ccache)\" clang-22");
    folder.fake_program("wrapped", "exec clang-22 \"$@\"");
    for compiler in ["clang-22", "bin/cc", "ccache cc", "./clang-22", "wrapped", "polynest cc"] {
        let run = folder.run(&format!("CCACHE_DIR=cache polynest --force {compiler} {BUILD}; ./a.out; rm a.out"));
        assert_has(&run.err, PRODUCT_NEST);
        assert_eq!(run.out, SUM, "{compiler}");
    }
    for (compiler, source) in [("clang++-22", "marks.cpp"), ("flang-22", "marks.f90")] {
        let remarks = folder.run(&format!("polynest --force {compiler} -O2 -Rpass=polynest -c {source}")).err;
        assert_has(&remarks, "transformed");
    }
}

#[test]
fn a_variable_may_hold_several_words() {
    let folder = Folder::new();
    folder.run("ln -s \"$(command -v clang-22)\" 'my clang'");
    for value in ["ccache clang-22 -O2", "env CPATH=. clang-22 -O2", "'./my clang' -O2"] {
        let compile = "polynest --force cc -Rpass=polynest -c product.c";
        assert_has(&folder.run(&format!("CCACHE_DIR=cache POLYNEST_CC=\"{value}\" {compile}")).err, PRODUCT_NEST);
    }
    assert_eq!(folder.run("POLYNEST_CC='./my clang' polynest cc -c product.c").err, "");
    folder.refuse("POLYNEST_CC=\"clang-22 '\" polynest cc -c product.c", &["POLYNEST_CC", "quote"]);
    folder.refuse("POLYNEST_CC='polynest cc' polynest cc -c product.c", &["POLYNEST_CC", "has to name clang"]);
    folder.refuse("POLYNEST_CC='gone -O2' polynest cc -c product.c", &["POLYNEST_CC", "cannot find gone"]);
}

#[test]
fn a_word_that_is_no_compiler_gets_advice() {
    let folder = Folder::new();
    folder.refuse("polynest explian product.c", &["explian", "did you mean `explain`"]);
    folder.refuse("polynest clang-99 -c product.c", &["cannot find clang-99"]);
    folder.refuse("polynest make all", &["CC='polynest cc'"]);
}

#[test]
fn other_compilers_build_plainly_with_one_warning() {
    let folder = Folder::new();
    folder.fake_program("old-clang", "[ $1 = --version ] && echo 'Debian clang version 19.1.7 (3)' || exec gcc \"$@\"");
    for (ours, plain, cause) in [
        ("polynest gcc", "gcc", "is a GCC compiler; polynest works with clang-22"),
        ("polynest g++", "g++", "works with clang++-22"),
        ("polynest old-clang", "gcc", "has LLVM 19, not LLVM 22"),
        ("POLYNEST_CC=gcc polynest cc", "gcc", "POLYNEST_CC: gcc"),
        ("polynest --parallel cc -target wasm32", "clang-22 -target wasm32", "x86-64 and AArch64"),
        ("polynest clang-22 -m32", "clang-22 -m32", "not for -m32"),
    ] {
        let flags = "-O2 -Werror -S product.c -o -";
        let run = folder.run(&format!("{ours} {flags}"));
        assert_eq!(run.out, folder.run(&format!("{plain} {flags}")).out);
        assert!(run.err.starts_with(WARNING) && run.err.lines().count() == 1, "{}", run.err);
        assert_has(&run.err, cause);
    }
    folder.refuse("POLYNEST_CC=gcc polynest explain product.c", &["POLYNEST_CC", "clang-22"]);
}

#[test]
fn a_compilers_file_says_what_it_is_without_a_run() {
    let folder = Folder::new();
    folder.write(
        "echo.c",
        "#include <stdio.h>\nint main(int count, char **words) { fputs(words[1], fopen(\"calls\", \"a\")); }",
    );
    folder.run("gcc -shared product.c -o libLLVM-19.so; gcc echo.c -L. -Wl,--no-as-needed -lLLVM-19 -o bin/clang");
    folder.run("cp bin/clang bin/arm-none-eabi-gcc-12");
    for (compiler, cause) in [("clang", "has LLVM 19"), ("arm-none-eabi-gcc-12", "GCC")] {
        let run = folder.run(&format!("LD_LIBRARY_PATH=. polynest {compiler} product.c; cat calls; rm calls"));
        assert_has(&run.err, cause);
        assert_eq!(run.out, "product.c");
    }
}

#[test]
fn a_build_has_one_warning_and_its_probes_have_none() {
    let folder = Folder::new();
    folder.write("inner.mk", "program: main.o product.o\n\t$(CC) $^ -o $@");
    folder.write("Makefile", "all:\n\t$(CC) -c integers.c\n\t$(MAKE) -f inner.mk");
    for _ in 0..2 {
        let run = folder.run("rm -f *.o; TMPDIR=$PWD make -s -j3 CC='polynest gcc'; ./program; ls polynest-* | wc -l");
        assert_eq!((run.out, run.err.matches(WARNING).count()), (format!("{SUM}1\n"), 1));
    }
    assert_eq!(folder.run("mkdir meson-private; cd meson-private; polynest gcc -c ../main.c").err, "");
    folder.fake_program("configure", "polynest gcc -c product.c");
    for probe in ["--version", "-E main.c", "-xc -c /dev/null", "-xc -c - < main.c", "-c main.c -o conftest.o"] {
        assert_eq!(folder.run(&format!("polynest gcc {probe}; configure")).err, "", "{probe}");
    }
}
