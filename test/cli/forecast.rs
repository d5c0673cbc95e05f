//! What the pass learns from LLVM of the original loops: their code, and their sizes.

use crate::{Folder, assert_has};

const CC: &str = "polynest --force cc -g -c -Rpass-analysis=polynest";
const AVX2: &str = "--target=x86_64-linux-gnu -march=x86-64-v3";

#[test]
fn the_forecast_follows_the_loop_and_the_flags() {
    let folder = Folder::new();
    let remarks = folder.run(&format!("{CC} -O3 {AVX2} forecast.c")).err;
    for line in [
        "checked: lanes 8, step 32, epilogue 4, least trips 4, setup 6; vector: loads 8, stores 4, single lanes 0",
        "ordered: lanes 1, step 1, unrolled 8; scalar: loads 1, stores 0, single lanes 0, shuffles 0, branches 0, others 3",
        "strided: lanes 8, step 32, epilogue 4, least trips 4, setup 6, needs a unit stride;",
        "gapped: lanes 8, step 32, epilogue 4, least trips 5, setup 14, leaves one;",
        "gathered: lanes 8, step 8, least trips 8, setup 5; vector: loads 0, stores 1, single lanes 8, shuffles 7",
        "masked: lanes 8, step 16, setup 5, folds its tail;",
        "packed: lanes 1, step 1, unrolled 4, packed; scalar: loads 2, stores 1",
        "branchy: lanes 1, step 1, unrolled 4; scalar: loads 2, stores 1, single lanes 0, shuffles 0, branches 1",
        "straight: lanes 8, step 32, setup 1, straight;",
        ": llvm.memcpy",
    ] {
        assert_has(&remarks, line);
    }
    for (flags, line) in [
        (format!("{AVX2} -fno-vectorize -fno-unroll-loops"), "checked: lanes 1, step 1; scalar"),
        ("--target=aarch64-linux-gnu -mcpu=neoverse-v1".into(), "checked: lanes 8, step 16"),
    ] {
        let command = format!("POLYNEST_OPTIONS=--only-function=checked {CC} -O2 {flags} forecast.c");
        assert_has(&folder.run(&command).err, line);
    }
}

#[test]
fn the_copy_of_a_loop_leaves_no_remark_or_warning() {
    let folder = Folder::new();
    folder.write(
        "stuck.c",
        "void stuck(int n, float a[][64]) {
           for (int j = 0; j < 64; j++)
             _Pragma(\"clang loop vectorize(enable)\") for (int i = 1; i < n; i++) a[i][j] += a[i - 1][j];
         }",
    );
    let remarks = folder.run(&format!("{CC} -O2 {AVX2} -fsave-optimization-record stuck.c")).err;
    assert_has(&remarks, "LLVM's code for the original loops");
    let record = String::from_utf8(folder.read("stuck.opt.yaml")).unwrap();
    assert_has(&record, "loop-vectorize");
    assert!(!record.contains("excerpt"), "{record}");
    assert_eq!(remarks.matches("warning: loop not vectorized").count(), 1, "{remarks}");
}

#[test]
fn a_profile_gives_typical_trips_and_an_expectation_does_not() {
    let folder = Folder::new();
    folder.write(
        "sizes.c",
        "void scale(int m, int n, float *a) {
           for (int i = 0; __builtin_expect(i < m, 1); i++)
             for (int j = 0; j < n; j++) a[j * m + i] *= 3;
         }",
    );
    assert!(!folder.run(&format!("{CC} -O2 sizes.c")).err.contains("typical_trips"));
    // Clang's counters are the function's entry and each loop's body, after a hash that only it can compute.
    let instrumented =
        folder.run("clang-22 -fprofile-instr-generate -S -emit-llvm -Xclang -disable-llvm-passes -o - sizes.c");
    let hash = instrumented.out.split("@__profn_scale, i64 ").nth(1).and_then(|rest| rest.split(',').next()).unwrap();
    folder.write("sizes.txt", format!("scale\n{}\n3\n1000\n7000\n2100000\n", hash.parse::<i64>().unwrap() as u64));
    folder.run("llvm-profdata-22 merge sizes.txt -o sizes.profdata");
    let remarks = folder.run(&format!("{CC} -O2 -fprofile-instr-use=sizes.profdata sizes.c")).err;
    assert_eq!(remarks.matches("typical_trips").count(), 1, "{remarks}");
    assert_has(&remarks, "typical_trips 300 ");
}

#[test]
fn assumptions_ranges_and_branches_limit_the_sizes() {
    let folder = Folder::new();
    let nest = "for (long i = 0; i < m; i++) for (long j = 0; j < n; j++) a[j * 1000 + i] *= 3;";
    let earlier = "for (long i = 0; i < m; i++) other();";
    for (before, fact) in [
        (format!("__builtin_assume(n <= 700); {earlier}"), "<= 700"),
        (format!("if ((unsigned long)n - 300 > 400) return; {earlier}"), "300 <="),
        ("__builtin_assume(m + 50 <= n);".into(), "+ 50 <="),
        ("n = __builtin_popcountll(n);".into(), "<= 64"),
    ] {
        folder
            .write("sizes.c", format!("void other(void); void scale(long m, long n, float *a) {{ {before} {nest} }}"));
        let remarks = folder.run(&format!("{CC} -O2 sizes.c")).err;
        assert_has(remarks.lines().find(|line| line.starts_with("context")).unwrap_or(&remarks), fact);
    }
    folder.run(&format!(
        "echo 'void scale(long m, long n, long *p, float *a) {{ m = *p; {nest} }}' > ranged.c
         clang-22 -O1 -S -emit-llvm ranged.c
         sed -i 's/i64 noundef %1,/i64 noundef range(i64 0, 91) %1,/; s/= load i64.*/&, !range !{{i64 77, i64 99}}/' ranged.ll"
    ));
    let opt = "opt-22 -load-pass-plugin=\"$POLYNEST_PLUGIN\" -polynest-force -passes=polynest -disable-output";
    let remarks = folder.run(&format!("{opt} -pass-remarks-analysis=polynest ranged.ll")).err;
    let context = remarks.lines().find(|line| line.starts_with("context")).unwrap_or(&remarks);
    ["<= 90", "77 <=", "<= 98"].iter().for_each(|fact| assert_has(context, fact));
}
