//! Each piece of advice is given for a nest, and following it gets that nest a model or new code.

use crate::{Folder, assert_has};

/// Requires the advice for `source`, and a transformed nest once each first string has been replaced by the second.
#[track_caller]
fn follow(file: &str, source: &str, advice: &str, edits: &[(&str, &str)]) {
    let (folder, explain) = (Folder::new(), format!("polynest --force explain {file}"));
    folder.write(file, source);
    let before = folder.run(&explain).out;
    let first = before.split("\n\n").next().unwrap_or_default();
    assert_has(first, &format!("try       {advice}"));
    folder.write(file, edits.iter().fold(source.to_owned(), |source, (old, new)| source.replace(old, new)));
    let after = folder.run(&explain).out;
    assert_has(after.lines().next().unwrap_or_default(), "transformed");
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
fn a_best_value_goes_beside_its_position() {
    let folder = Folder::new();
    let explain = |test: &str| {
        let source = format!(
            "void peaks(int rows, int n, const float *a, int *place) {{
               for (int j = 0; j < n; j++) {{
                 int at = 0;
                 float best = a[j];
                 for (int i = 1; i < rows; i++) if (a[i * n + j] > {test}) best = a[i * n + j], at = i;
                 place[j] = at; }} }}"
        );
        folder.write("peaks.c", source);
        folder.run("polynest explain peaks.c -- -march=x86-64-v3").out
    };
    assert_has(&explain("a[at * n + j]"), "try       keep the best value in a variable");
    assert_has(&explain("best"), "peaks.c:2 in peaks: transformed");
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
