//! A panic inside the pass leaves the function as it was, and every driver warns of it.

use crate::{Folder, SUM, assert_has};

const WARNING: &str = "internal error";

#[test]
fn a_panic_at_any_stage_leaves_the_code_of_the_plain_build() {
    let folder = Folder::new();
    // The first nest has its code by the time the second gets versions for other steps.
    folder.write(
        "two.c",
        "void two(int n, int step, float *restrict c, const float *a, const float *b, int *restrict to, const int *from) {
           for (int i = 0; i < n; i++)
             for (int j = 0; j < n; j++)
               for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
           for (int x = 0; x < n; x++)
             for (int k = 0; k < n; k++)
               if (x * step + k >= 3 && x * step + k < n) to[x] += from[x * step + k - 3] * k;
         }",
    );
    let flags = "-O3 -march=x86-64-v3 -Werror -Rpass=polynest -S -o - two.c";
    let plain = folder.run(&format!("clang-22 {flags}")).out;
    for place in ["generate", "report", "version", "install"] {
        let built = folder.run(&format!("POLYNEST_PANIC_AT={place} polynest --force --parallel cc {flags}"));
        assert_has(&built.err, &format!("warning: polynest, in two: {WARNING}"));
        assert!(!built.err.contains("transformed"), "{}", built.err);
        assert_eq!(built.out, plain, "{place}");
    }
    assert_has(&folder.run(&format!("POLYNEST_PANIC_AT=prepare polynest cc {flags}")).err, WARNING);
    assert!(!folder.run(&format!("polynest --force cc {flags}")).err.contains(WARNING));
}

#[test]
fn every_driver_warns_and_finishes() {
    let folder = Folder::new();
    folder.run("clang-22 -O1 -S -emit-llvm product.c");
    for (script, out) in [
        ("cc -O3 -flto=thin main.c product.c && ./a.out", SUM),
        ("c++ -O3 -x c++ -c product.c", ""),
        ("fc -O3 -Werror -c marks.f90", ""),
        ("rustc -O -Dwarnings marks.rs && ./marks", "5700\n"),
        ("opt product.ll -o product.bc", ""),
    ] {
        let run = folder.run(&format!("POLYNEST_PANIC_AT=install polynest --force {script}"));
        assert!(
            run.err.lines().any(|line| line.contains("warning") && line.contains(WARNING)),
            "{script}: {}",
            run.err
        );
        assert_eq!(run.out, out);
    }
    let explained = folder.run("POLYNEST_PANIC_AT=install polynest explain product.c");
    assert_has(&explained.out, WARNING);
}
