//! Versions for sizes and for threads, and the estimates that they are chosen by.

use crate::{Folder, assert_has};

const AVX2: &str = "-O3 --target=x86_64-linux-gnu -march=x86-64-v3";
const TURN: &str = "void turn(int m, int n, float *c, const float *a) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) c[j * m + i] = a[i * n + j];
}";

#[test]
fn explain_estimates_each_candidate_and_its_script_can_be_followed() {
    let folder = Folder::new();
    let sizes = "--estimate n=2 --estimate ' n = 300 '";
    let json = folder.run(&format!("polynest {sizes} explain --format json product.c -- {AVX2}")).out;
    let estimates = &serde_json::from_str::<serde_json::Value>(&json).unwrap()["nests"][0]["estimates"];
    assert_eq!(estimates["sizes"], serde_json::json!(["n=2", "n=300"]));
    let (original, first) = (&estimates["original"], &estimates["candidates"][0]);
    let gain = |at: usize| original[at].as_f64().unwrap() / first["cycles"][at].as_f64().unwrap();
    assert!(gain(0) < 1.0 && gain(1) > 2.0, "{estimates}");

    folder.write("s/product.schedule", first["script"].as_str().unwrap());
    assert_has(&folder.run(&format!("polynest --schedules s explain product.c -- {AVX2}")).out, "# from s/product");
    assert_has(&folder.run(&format!("polynest {sizes} explain product.c -- {AVX2}")).out, "at n=2; n=300");
    folder.refuse("polynest --estimate n explain product.c", &["expected sizes such as"]);
}

#[test]
fn a_known_range_leaves_no_version_for_other_sizes() {
    let folder = Folder::new();
    let verdict = |assumption: &str| {
        folder.write("turn.c", TURN.replacen('{', &format!("{{ __builtin_assume({assumption});"), 1));
        folder.run(&format!("polynest explain turn.c -- {AVX2}")).out
    };
    assert_has(&verdict("m > 0"), "transformed");
    assert!(!verdict("m < 3 && n < 3").contains("transformed"));
}

#[test]
fn further_versions_leave_a_function_room_for_its_later_nests() {
    let folder = Folder::new();
    let nest = "for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) for (int k = 0; k < p; k++)
                  c[i * n + j] += a[i * p + k] * b[k * n + j];
                other();\n";
    folder.write(
        "many.c",
        format!(
            "void other(void); void many(int m, int n, int p, float *a, float *b, float *c) {{ {} }}",
            nest.repeat(14)
        ),
    );
    let text = folder.run(&format!("polynest explain many.c -- {AVX2}")).out;
    let nests: Vec<_> = text.split("\n\n").filter(|nest| nest.contains(": transformed")).collect();
    assert_eq!(nests.len(), 14, "{text}");
    assert!(nests[0].contains("others are for other sizes") && !nests[13].contains("others are"), "{text}");
}

/// Blocks of pivots are estimated to gain most, but no guard can name the rows that their statements use.
#[test]
fn a_candidate_without_a_guard_leaves_its_sizes_to_the_others() {
    let source = "\"$ROOT\"/bench/everyday/shortest_paths_nested_vector.cpp";
    let told = Folder::new().run(&format!("polynest explain --cpu znver2 {source}")).out;
    assert_has(&told, ".cpp:7 in relax: transformed");
}

/// The best drafts for its 27 cases of borders would together scan rows in which nothing runs.
#[test]
fn the_first_candidate_is_not_idle_at_the_typical_sizes() {
    let folder = Folder::new();
    folder.write(
        "settle.c",
        "float ambient;
         void settle(int depth, int rows, int columns, float *heat, float *in, float *out, float a, float b, float c) {
           for (int z = 0; z < depth; z++) for (int y = 0; y < rows; y++) for (int x = 0; x < columns; x++) {
             int at = x + y * columns + z * columns * rows;
             int left = x == 0 ? at : at - 1, right = x == columns - 1 ? at : at + 1;
             int up = y == 0 ? at : at - columns, down = y == rows - 1 ? at : at + columns;
             int front = z == 0 ? at : at - columns * rows, back = z == depth - 1 ? at : at + columns * rows;
             out[at] = in[at] * c + a * in[up] + a * in[down] + b * in[left] + b * in[right] + c * in[front]
                       + c * in[back] + a * heat[at] + b * ambient; } }",
    );
    let told = folder.run(&format!("polynest --estimate rows=123 explain settle.c -- {AVX2}")).out;
    assert_has(&told, "settle.c:3 in settle: transformed");
    assert!(!told.contains("none for"), "{told}");
}

#[test]
fn the_costly_version_for_the_typical_sizes_outlives_a_cheap_one_for_others() {
    let source = "\"$ROOT\"/bench/everyday/local_alignment.cpp";
    assert_has(&Folder::new().run(&format!("polynest explain --cpu znver2 {source}")).out, "skew j by i");
}

#[test]
fn a_jscop_file_gets_the_version_that_it_shows_and_runs_on_one_thread() {
    let folder = Folder::new();
    folder.write(
        "s/a.schedule",
        "nest product#0\nwhen n < 4\nkeep\nwhen n < 9\njam i 3\notherwise\nthreads 2\nparallel i\njam j 5",
    );
    folder.run("polynest --parallel --schedules s --export-jscop j --jscop-schedule chosen explain product.c");
    let imported = folder.run("polynest --parallel --import-jscop j explain product.c").out;
    assert!(imported.contains("jam j 5") && !imported.contains("threads 2"), "{imported}");
}

#[test]
fn a_version_with_threads_gives_way_to_the_serial_ones() {
    let folder = Folder::new();
    folder.write(
        "teams.c",
        "#include <stdio.h>
         void product(int n, const double *a, const double *b, double *c);
         static double a[200 * 200], c[2][200 * 200];
         extern long polynest_runs __attribute__((weak));
         int omp_get_thread_num(void);
         int main(int argc, char **argv) {
           for (int i = 0; i < 200 * 200; i++) a[i] = i % 7;
           _Pragma(\"omp parallel num_threads(2) if(argc > 1)\") product(200, a, a, c[omp_get_thread_num()]);
           printf(\"%g %ld\", c[0][12345], &polynest_runs ? polynest_runs : 0);
         }",
    );
    let build = "--count-runs --only-function product cc -O3 -fopenmp teams.c product.c";
    let plain = folder.run("clang-22 -O3 -fopenmp teams.c product.c && ./a.out").out;
    let run = |threads: u32, args: &str| folder.run(&format!("OMP_NUM_THREADS={threads} ./a.out {args}")).out;
    let with_runs = |runs: u32| plain.replace(" 0", &format!(" {runs}"));

    folder.run(&format!("polynest --parallel --export-schedules s {build}"));
    let script = folder.run("cat s/*").out;
    assert!(script.contains("  threads 2\n") && script.matches("\nwhen ").count() > 1, "{script}");
    assert_eq!([run(1, ""), run(2, ""), run(2, "nested")], [1, 1, 2].map(with_runs));

    folder.write("t/product.schedule", "nest product#0\nthreads 3\nparallel i");
    folder.run(&format!("polynest --schedules t {build}"));
    assert_eq!([run(2, ""), run(3, ""), run(3, "nested")], [0, 1, 0].map(with_runs));
}
