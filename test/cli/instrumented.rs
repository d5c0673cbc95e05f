//! Builds with debug information, sanitizers and coverage, and builds that run more than once.

use crate::{Folder, SUM, assert_has};

const VARIANTS: [&str; 2] = ["--force", "--force --parallel"];

#[test]
fn debug_information_is_valid_and_changes_no_machine_code() {
    let folder = Folder::new();
    for options in VARIANTS {
        for source in ["product.c", "\"$ROOT\"/test/programs/codegen/neighbours.c"] {
            let compile = format!("polynest {options} cc -O3 -march=x86-64-v3 -I \"$ROOT\"/test/programs -c {source}");
            let code =
                |flags: &str| folder.run(&format!("{compile} {flags} -o code.o && llvm-objdump-22 -dr code.o")).out;
            assert_eq!(code(""), code("-g"), "{options} {source}");
            assert_has(&folder.run("llvm-dwarfdump-22 --verify code.o").out, "No errors");
        }
    }
}

#[test]
fn a_worker_has_its_own_debug_entry_and_the_lines_of_the_source() {
    let folder = Folder::new();
    folder.run("polynest --force --parallel cc -O3 -g -c product.c");
    assert_has(&folder.run("llvm-dwarfdump-22 --name product.worker product.o").out, "DW_TAG_subprogram");
    let listing = folder.run("llvm-objdump-22 -l --disassemble-symbols=product.worker product.o").out;
    assert_has(&listing, "product.c:6");
}

#[test]
fn sanitizers_and_coverage_find_nothing_wrong_with_new_code() {
    let folder = Folder::new();
    let serial = ["-fsanitize=address", "-fsanitize=memory", "-fsanitize=thread", "--coverage -fprofile-update=single"];
    for (options, flags) in serial.map(|flags| (VARIANTS[0], flags)).into_iter().chain([(VARIANTS[1], serial[0])]) {
        let built = folder.run(&format!("polynest {options} cc -O3 {flags} -Rpass=polynest main.c product.c -o main"));
        if flags.starts_with("-fsanitize") {
            assert_has(&built.err, "product.c:3:");
        }
        let ran = folder.run("ASAN_OPTIONS=detect_leaks=0 ./main");
        assert_eq!((ran.out.as_str(), ran.err.as_str()), (SUM, ""), "{options} {flags}");
    }
}

#[test]
fn the_same_input_gives_the_same_bytes() {
    let folder = Folder::new();
    let compile = "polynest --force --parallel cc -O3 -g -I \"$ROOT\"/test/programs -S -emit-llvm -o - \
                   \"$ROOT\"/test/programs/guard/row_tables.c";
    let first = folder.run(compile).out;
    assert_has(&first, "GOMP_parallel");
    (0..2).for_each(|_| assert!(folder.run(compile).out == first, "two builds differ"));
}

#[test]
fn a_second_run_takes_neither_the_new_loops_nor_the_fallback() {
    let folder = Folder::new();
    folder.run("clang-22 -O1 -S -emit-llvm product.c");
    for options in VARIANTS {
        let opt =
            format!("POLYNEST_OPTIONS='{options}' opt-22 -load-pass-plugin=\"$POLYNEST_PLUGIN\" -passes=polynest");
        assert_has(&folder.run(&format!("{opt} -pass-remarks=polynest product.ll -o once.bc")).err, "transformed");
        assert_eq!(folder.run(&format!("{opt} -pass-remarks=polynest once.bc -disable-output")).err, "");
    }
}
