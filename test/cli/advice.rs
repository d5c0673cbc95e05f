//! Each piece of advice is given for a nest, and following it gets that nest new code, or LLVM's vectors.

use crate::{Folder, assert_has};

/// Requires the advice for `source`, and a transformed nest once each first string has been replaced by the second.
#[track_caller]
fn follow(file: &str, source: &str, advice: &str, edits: &[(&str, &str)]) {
    let folder = Folder::new();
    folder.write(file, source);
    assert_has(&first_verdict(&folder, "", file, ""), &format!("try       {advice}"));
    folder.write(file, edits.iter().fold(source.to_owned(), |source, (old, new)| source.replace(old, new)));
    assert_has(&first_verdict(&folder, "", file, ""), ": transformed\n");
}

fn first_verdict(folder: &Folder, options: &str, file: &str, flags: &str) -> String {
    let all = folder.run(&format!("polynest {options} explain --cpu x86-64-v3 {file} -- {flags}")).out;
    all.split("\n\n").next().unwrap_or_default().to_owned()
}

/// A nest that gains from an interchange, with something more in its outer loop and in its inner one.
fn columns(declarations: &str, outer: &str, inner: &str) -> String {
    format!(
        "void columns(long n, float *a, float *b) {{ {declarations}
           for (long i = 0; i < n; i++) {{ {outer}
             for (long j = 0; j < n; j++) {{ a[j * n + i] += b[j * n + i]; {inner} }} }} }}"
    )
}

#[test]
fn what_is_in_the_way_goes_out_of_the_nest() {
    let (tick, barrier) = ("tick(i);", "__asm__ volatile(\"\" ::: \"memory\");");
    let (prefetch, exit) = ("__builtin_prefetch(b + j * n);", "if (a[j * n + i] < 0) return;");
    let jump = "long j = 0; if (b[i] > 0) goto inside; for (; j < n; j++) { a[j * n + i] *= 2; inside:";
    let plain = "for (long j = 0; j < n; j++) {";
    for (source, advice, edit) in [
        (columns("void tick(long);", tick, ""), "move the call out of the nest", (tick, "")),
        (columns("", barrier, ""), "move it out of the nest", (barrier, "")),
        (columns("volatile float step = 2;", "", "a[j * n + i] *= step;"), "use a plain local", ("volatile", "")),
        (columns("", "", prefetch), "remove the hint", (prefetch, "")),
        (columns("", "", exit), "test the condition after the nest", (exit, "")),
        (columns("", "", "").replace(plain, jump), "do not jump into the middle", (jump, plain)),
        (columns("", "", "").replace("j < n", "j * j < n"), "count by a fixed step", ("j * j < n", "j < n")),
    ] {
        follow("columns.c", &source, advice, &[edit]);
    }
}

#[test]
fn a_function_is_inlined_if_its_body_would_fit() {
    let helper = "__attribute__((noinline)) void bump(float *cell) { *cell *= 3; } ";
    let source = format!("{helper}{}", columns("", "", "bump(&a[j * n + i]);"));
    follow("bump.c", &source, "let bump be inlined", &[("__attribute__((noinline))", "")]);
}

#[test]
fn flags_and_options_change() {
    let folder = Folder::new();
    let logs = columns("", "", "").replace("} } }", "} b[i] = ilogbf(a[i]); } }");
    let logs = logs.replace("float *a, float *b", "float *a, float *b, float *c").replace("b[i] =", "c[i] =");
    folder.write("plain.c", columns("", "", ""));
    folder.write("logs.c", format!("#include <math.h>\n{logs}"));
    for (file, [options, flags], advice, [new_options, new_flags]) in [
        ("plain.c", ["", "-Os"], "compile it with -O2", ["", "-O2"]),
        ("plain.c", ["", "-frounding-math"], "compile without -frounding-math", ["", ""]),
        ("plain.c", ["--budget 100", ""], "raise --budget", ["--budget 10000000", ""]),
        ("logs.c", ["", ""], "compile with -fno-math-errno", ["", "-fno-math-errno"]),
    ] {
        assert_has(&first_verdict(&folder, options, file, flags), &format!("try       {advice}"));
        assert_has(&first_verdict(&folder, new_options, file, new_flags), ": transformed\n");
    }
}

#[test]
fn ir_comes_from_before_the_vectorizers() {
    let folder = Folder::new();
    folder.write(
        "rows.c",
        "void rows(long n, float *restrict a, float *b, float *c) {
      for (long i = 0; i < n; i++) for (long k = 0; k < n; k++) for (long j = 0; j < n; j++)
        a[i * n + j] += b[i * n + k] * c[k * n + j]; }",
    );
    folder.run("clang-22 -O2 -S -emit-llvm rows.c -o late.ll");
    folder.run("clang-22 -O2 -Xclang -disable-llvm-passes -S -emit-llvm rows.c -o early.ll");
    assert_has(&folder.run("polynest explain late.ll").out, "try       give polynest IR from before");
    assert_has(&folder.run("polynest explain early.ll").out, ": transformed\n");
}

#[test]
fn a_sum_that_may_be_reordered_gets_vectors() {
    let folder = Folder::new();
    folder
        .write("sum.c", "float sum(int n, float *a) { float s = 0; for (int i = 0; i < n; i++) s += a[i]; return s; }");
    folder.write(
        "sum.f90",
        "real function total(n, a)\n real a(n)\n total = 0\n do i = 1, n\n total = total + a(i)\n end do\n end",
    );
    let flags = "-fassociative-math -fno-signed-zeros";
    for (driver, file) in [("cc", "sum.c"), ("fc", "sum.f90")] {
        assert_has(&first_verdict(&folder, "", file, ""), &format!("try       compile with {flags}"));
        assert_has(&folder.run(&format!("polynest {driver} -O2 {flags} -S -emit-llvm {file} -o -")).out, "x float>");
    }

    let one = "#[no_mangle] pub fn sum(a: &[f32]) -> f32 { let mut s = 0.0; for x in a { s += x; } s }";
    folder.write("sum.rs", one);
    assert_has(&first_verdict(&folder, "", "sum.rs", ""), "try       keep several partial sums");
    let parts = "let mut s = [0.0; 8]; for x in a.chunks_exact(8) { for k in 0..8 { s[k] += x[k]; } } s.iter().sum()";
    folder.write("sum.rs", one.replace("let mut s = 0.0; for x in a { s += x; } s", parts));
    assert_has(&folder.run("rustc -O --crate-type=lib --emit=llvm-ir sum.rs -o -").out, "fadd <");
}

#[test]
fn no_advice_is_given_that_would_change_nothing() {
    let folder = Folder::new();
    let vectors = "typedef float four __attribute__((vector_size(16))); four *c = (four *)b;";
    let tally = "void tally(int n, int *at, int *next, int *counts) {
                   for (int i = 1; i < n; i++) next[i] = counts[next[i - 1]]++; }";
    let rows = "void look_up(int n, int *at, float *restrict table, float **out) {
                  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) out[j][i] += table[at[at[j * n + i]]]; }";
    let fill = "void fill(int n, float *a) { for (int i = 0; i < n; i++) a[i] = 2 * a[i]; }";
    let filter = "float filter(int n, float *a) { float s = 0; for (int i = 0; i < n; i++) s += s * a[i]; return s; }";
    for (source, flags, reason) in [
        (tally.to_owned(), "", "may overlap another array"),
        (rows.to_owned(), "", "may overlap another array"),
        (fill.to_owned(), "-Os", "optimized for size"),
        (filter.to_owned(), "", "needs a value of s"),
        (columns(vectors, "", "c[j] += c[i];"), "", "already vectorized"),
        (columns("void bump(float *);", "", "bump(&a[j * n + i]);"), "", "the call to bump"),
        (columns("void tick(long); volatile int seen;", "tick(i);", "seen = 1;"), "", "left alone"),
    ] {
        folder.write("stuck.c", source);
        let verdict = first_verdict(&folder, "", "stuck.c", flags);
        assert_has(&verdict, reason);
        assert!(!verdict.contains("  try "), "{verdict}");
    }
}

#[test]
fn calls_after_each_sum_move_to_a_second_loop() {
    let source = "void layer(int m, int n, double *w, double *in, double *out, double (*squash)(double)) {
      for (int u = 0; u < m; u++) {
        double total = 0;
        for (int f = 0; f < n; f++) total += w[u * n + f] * in[f];
        out[u] = squash(total); }
    }";
    let apart = "out[u] = total; }\n for (int u = 0; u < m; u++) out[u] = squash(out[u]);";
    let advice = "store the call's arguments in an array, and make the calls in a second loop";
    follow("layer.c", source, advice, &[("out[u] = squash(total); }", apart)]);
}

#[test]
fn restrict_is_advised_only_where_it_counts() {
    let nest = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) out[j * n + i] += table[at[at[j * n + i]]];";
    let source = format!("void look_up(int n, int *at, float *table, float *out) {{ {nest} }}");
    follow("look_up.c", &source, "declare table restrict", &[("*table", "*restrict table")]);

    let head = "void look_up(int n, int *at, float **tables, float *out) { float *restrict table = *tables;";
    let apart = "void look_up(int n, int *at, float *restrict table, float *out) {";
    let advice = "pass table as a restrict pointer to a function that is not inlined";
    follow("look_up.c", &format!("{head} {nest} }}"), advice, &[(head, apart)]);
}

#[test]
fn every_array_that_needs_restrict_is_named() {
    let source = "void look_up(int n, int *at, float *low, float *high, float *out) {
      for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)
        out[j * n + i] += low[at[at[j * n + i]]] * high[at[at[j * n + i]]]; }";
    let edits = [("*low", "*restrict low"), ("*high", "*restrict high")];
    follow("look_up.c", source, "declare low and high restrict", &edits);
}

#[test]
fn a_rust_pointer_becomes_a_slice() {
    let source = "#[no_mangle] pub unsafe fn look_up(n: usize, at: *const usize, table: *const f32, out: *mut f32) {
      for i in 0..n { for j in 0..n { *out.add(j * n + i) += *table.add(*at.add(*at.add(j * n + i))); } } }";
    let edits = [("table: *const f32", "table: &[f32]"), ("table.add", "table.as_ptr().add")];
    follow("look_up.rs", source, "pass table as a slice", &edits);
}

#[test]
fn a_fortran_pointer_becomes_a_dummy_array() {
    let source = "subroutine look_up(n, at, table, out)
      integer :: n, at(n, n), i, j
      real, pointer, contiguous :: table(:), out(:, :)
      do i = 1, n
        do j = 1, n
          out(i, j) = out(i, j) + table(at(at(i, j), 1))
        end do
      end do
    end";
    let edit = ("real, pointer, contiguous :: table(:),", "real :: table(*)\n real, pointer, contiguous ::");
    follow("look_up.f90", source, "pass ", &[edit]);
}

#[test]
fn a_bounds_check_and_a_loop_of_nothing_but_calls_get_no_advice() {
    let folder = Folder::new();
    folder.write(
        "look_up.rs",
        "#[no_mangle] pub fn look_up(at: &[usize], table: &[f32], out: &mut [f32]) {
            for (cell, &at) in out.iter_mut().zip(at) { *cell = table[at]; }
        }",
    );
    folder.write("calls.c", "void repeat(int n, void (*step)(int)) { for (int i = 0; i < n; i++) step(i); }");
    for (file, reason) in [("look_up.rs", "ends early"), ("calls.c", "the call through a pointer")] {
        let verdict = folder.run(&format!("polynest explain {file}")).out;
        assert_has(&verdict, reason);
        assert!(!verdict.contains("  try "), "{verdict}");
    }
}

#[test]
fn a_pragma_that_limits_vectors_is_named() {
    let folder = Folder::new();
    for (pragma, note) in [
        ("vectorize(disable)", "a pragma keeps loop j at line 3 from being vectorized"),
        ("vectorize_width(4)", "a pragma limits vectors along loop j at line 3 to 4 lanes"),
    ] {
        let source = format!(
            "void product(int n, float *a, float *b, float *c) {{
               for (int i = 0; i < n; i++)
                 _Pragma(\"clang loop {pragma}\") for (int j = 0; j < n; j++)
                   for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
             }}"
        );
        folder.write("limited.c", source);
        assert_has(&folder.run("polynest --force explain limited.c").out, note);
    }
}
