//! Builds with debug information, sanitizers and coverage, and builds that run more than once.

use crate::{Folder, PRODUCT_NEST, SUM, assert_has};

const VARIANTS: [&str; 2] = ["--force", "--force --parallel"];

#[test]
fn debug_information_is_valid_and_changes_no_machine_code() {
    let folder = Folder::new();
    for options in VARIANTS {
        for source in ["product.c", "\"$ROOT\"/test/programs/codegen/neighbours.c"] {
            // LLVM's own strength reduction looks at the records of variables, and then may choose otherwise.
            let compile = format!(
                "polynest {options} cc -O3 -mllvm -disable-lsr -march=x86-64-v3 -I \"$ROOT\"/test/programs -c {source}"
            );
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

#[test]
fn a_breakpoint_in_the_loop_body_is_hit_in_new_code_and_in_the_fallback() {
    let folder = Folder::new();
    folder.run("sed 's/size = N/size = 1/' main.c > tiny.c");
    for (options, main, caller, runs) in [
        (VARIANTS[0], "main", "product.polynest", 1),
        (VARIANTS[1], "main", "product.worker", 1),
        ("", "tiny", "main (", 0),
    ] {
        folder.run(&format!("polynest {options} --count-runs --skip-function main cc -O3 -g {main}.c product.c"));
        let steps = "-ex 'break product.c:6' -ex run -ex backtrace -ex delete -ex 'break exit' -ex continue";
        let session = folder.run(&format!("gdb -batch -nx {steps} -ex 'print (long)polynest_runs' ./a.out")).out;
        let is_stop = |line: &str| line.starts_with("#0  product (") && line.ends_with(" at product.c:6");
        assert!(session.lines().any(is_stop), "{session}");
        assert_has(&session, caller);
        assert_has(&session, &format!("$1 = {runs}\n"));
    }
}

#[test]
fn sanitizers_still_find_what_is_wrong_in_the_source() {
    let folder = Folder::new();
    folder.run("sed 's/c\\[N \\* N\\];/c[N * N - 1];/' main.c > short.c");
    let built = folder.run("polynest --force cc -O3 -g -fsanitize=address -Rpass=polynest short.c product.c -o short");
    assert_has(&built.err, PRODUCT_NEST);
    let report = folder.run("! ASAN_OPTIONS=symbolize=0 ./short").err;
    assert_has(&report, "global-buffer-overflow");

    // The first product overflows, and nothing else is wrong.
    folder.run("sed s/double/int/g product.c > whole.c && sed 's/double/int/g; s/i % [57]/65536/g; s/%.0f/%d/' main.c > large.c");
    folder.run("polynest --force cc -O3 -fsanitize=undefined -fno-sanitize-recover large.c whole.c -o large");
    assert_has(&folder.run("! ./large").err, "signed integer overflow: 65536 * 65536");
}

#[test]
fn profiles_count_the_same_and_are_used_without_harm() {
    let folder = Folder::new();
    let counts = |compiler: &str| {
        folder.run(&format!(
            "{compiler} -O3 -fprofile-generate main.c product.c -o main && LLVM_PROFILE_FILE=raw ./main"
        ));
        folder
            .run("llvm-profdata-22 merge raw -o profile && llvm-profdata-22 show --all-functions --counts profile")
            .out
    };
    assert_eq!(counts("clang-22"), counts("polynest --force cc"));
    let built = folder.run("polynest --force cc -O3 -fprofile-use=profile -Rpass=polynest main.c product.c -o main");
    assert_has(&built.err, PRODUCT_NEST);
    assert_eq!(folder.run("./main").out, SUM);
}

#[test]
fn the_fallback_keeps_its_metadata_and_new_accesses_have_only_their_own() {
    let folder = Folder::new();
    folder.run("clang-22 -O1 -S -emit-llvm product.c && polynest --force opt product.ll -o new.ll");
    let count = |file: &str, parts: &[&str]| {
        let text = crate::text(&folder.read(file));
        text.lines().filter(|line| parts.iter().all(|part| line.contains(part))).count()
    };
    assert_eq!(count("new.ll", &["!tbaa"]), count("product.ll", &["!tbaa"]));
    assert!(count("new.ll", &["store", "!alias.scope", "!noalias"]) > 0);
    assert_eq!(count("new.ll", &["!alias.scope", "!tbaa"]), 0);
    assert!(count("new.ll", &["br i1", "!prof"]) > 0);
}

#[test]
fn strict_floating_point_code_is_left_as_it_is() {
    let folder = Folder::new();
    let flags = "-O3 -ffp-model=strict -S -o - product.c";
    let built = folder.run(&format!("polynest --force cc -Rpass-missed=polynest {flags}"));
    assert_has(&built.err, "floating-point");
    assert_eq!(built.out, folder.run(&format!("clang-22 {flags}")).out);
}
