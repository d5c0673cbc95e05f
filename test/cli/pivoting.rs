//! The step `defer`: scripts that name it, its export, and the builds that it has to fit into.

use crate::{Folder, assert_has};

const CC: &str = "cc -O2 -march=x86-64-v3";
const SOURCE: &str = r#"
#include <stdio.h>
enum { N = 200 };
double cells[N * N];
__attribute__((noinline)) int factor(int n, double *a) {
  for (int k = 0; k < n; k++) {
    if (a[k * n + k] == 0) return k;
    for (int i = k + 1; i < n; i++) {
      double times = a[i * n + k] /= a[k * n + k];
      for (int j = k + 1; j < n; j++) a[i * n + j] -= times * a[k * n + j];
    }
  }
  return n;
}
__attribute__((noinline)) void fill(int n, double *a) {
  for (int at = 0; at < n * n; at++) a[at] = at % (n + 1) ? at * 37 % 101 : 9000;
}
extern volatile unsigned long polynest_runs __attribute__((weak));
int main(void) {
  fill(N, cells);
  int done = factor(N, cells);
  printf("%d %a %a\n", done, cells[N * N - 1], cells[N * N / 2 + 150]);
  fprintf(stderr, "%lu\n", &polynest_runs ? polynest_runs : 0);
}
"#;

fn folder() -> (Folder, String) {
    let folder = Folder::new();
    folder.write("lu.c", SOURCE);
    let results = folder.run("clang-22 -O1 -march=x86-64-v3 lu.c -o plain; ./plain").out;
    (folder, results)
}

#[test]
fn a_script_sets_the_pivots_of_a_block_and_the_shortest_tail() {
    let (folder, results) = folder();
    let build =
        format!("polynest --only-function factor --count-runs --schedules s {CC} -g -Rpass=polynest lu.c -o new");
    // The first tails have 199 elements, less a block and a vector of four. Each block takes its pivots off them.
    for (step, blocks) in [("defer 10 above 100", 9), ("defer 50 above 40 parallel", 3), ("defer 8 above 150", 0)] {
        folder.write("s/my.schedule", format!("nest factor#0\n{step}\n"));
        assert_has(&folder.run(&build).err, "deferred the row updates");
        let run = folder.run("OMP_NUM_THREADS=3 ./new");
        assert_eq!((run.out, run.err), (results.clone(), format!("{blocks}\n")), "{step}");
    }
    for (script, cause) in [
        ("factor#0\ndefer 65", "from 2 to 64 pivots"),
        ("factor#0\ndefer 8\njam i 2", "the only step of its script"),
        ("factor#0\nwhen n > 9\ndefer 8", "takes no `when`"),
        ("factor#0.0\ndefer 8", "cannot take `defer`: it takes a loop over rows"),
    ] {
        folder.write("s/my.schedule", format!("nest {script}\n"));
        folder.refuse(&build.replace("-Rpass=polynest", ""), &["my.schedule:", cause]);
    }
}

#[test]
fn an_exported_deferral_gives_the_same_object_and_a_profile_counts_it() {
    let (folder, results) = folder();
    folder.run(&format!(
        "polynest --only-function factor --force --tile-size=6 --export-schedules s {CC} -c lu.c -o first.o
        grep -q '^defer 6 above 1$' s/factor.0.schedule
        polynest --only-function factor --schedules s {CC} -c lu.c -o second.o
        cmp first.o second.o"
    ));
    let profiled = format!("polynest --only-function factor --profile --schedules s {CC} lu.c -o new; ./new");
    assert_eq!(folder.run(&profiled).out, results);
    assert_has(&folder.run("polynest report --format json").out, "\"new_code_calls\": 1");
}

#[test]
fn the_original_loops_keep_their_vectors() {
    let folder = Folder::new();
    // LLVM vectorizes this update only while it knows that `j` starts beyond `k`.
    folder.write(
        "lu.c",
        "int factor(int n, double **a) {
          for (int k = 0; k < n; k++) {
            if (a[k][k] == 0) return k;
            for (int i = k + 1; i < n; i++) {
              a[i][k] /= a[k][k];
              for (int j = k + 1; j < n; j++) a[i][j] -= a[i][k] * a[k][j];
            }
          }
          return n;
        }",
    );
    let remarks = folder.run(&format!("polynest {CC} -Rpass='polynest|loop-vectorize' -c lu.c")).err;
    assert_has(&remarks, "deferred the row updates");
    assert_has(&remarks, "lu.c:6:15: remark: vectorized loop");
}
