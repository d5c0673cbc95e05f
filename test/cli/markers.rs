//! Forcing and excluding one nest from the source.

use serde_json::Value;

use crate::{Folder, assert_has};

/// Each source has the same nest four times: excluded and plain where it pays, and forced and plain where it does not.
const C: &str = "#include <stdio.h>
static inline void polynest_force(void) {}
static inline void polynest_skip(void) {}
enum { N = 200 };
unsigned a[N][N], b[N][N];
static inline void steps(int n) {
  polynest_skip();
  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[j][i] += b[j][i] + j;
  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) b[j][i] += a[j][i] + j;
  polynest_force();
  for (int i = 0; i < n; i++) a[0][i] += 3 * b[1][i];
  for (int i = 0; i < n; i++) b[2][i] += 3 * a[0][i];
}
int main(int count, char **words) {
  for (int turn = 0; turn <= count; turn++) steps(N - (words[1] != 0));
  printf(\"%u\\n\", b[2][7] + a[9][5]);
}";

const FORTRAN: &str = "module markers
contains
  pure subroutine polynest_force; end subroutine
  pure subroutine polynest_skip; end subroutine
end module
subroutine steps(n, a, b); use markers; integer :: n, a(200, 200), b(200, 200), i, j
  call polynest_skip
  do i = 1, n; do j = 1, n; a(i, j) = a(i, j) + b(i, j) + j; end do; end do
  do i = 1, n; do j = 1, n; b(i, j) = b(i, j) + a(i, j) + j; end do; end do
  call polynest_force
  do i = 1, n; a(i, 1) = a(i, 1) + 3 * b(i, 2); end do
  do i = 1, n; b(i, 3) = b(i, 3) + 3 * a(i, 1); end do
end
program run
  integer :: a(200, 200) = 0, b(200, 200) = 0
  call steps(200 - command_argument_count(), a, b)
  print *, b(7, 3) + a(5, 9)
end";

const RUST: &str = "#![forbid(unsafe_code)]
use std::hint::black_box;
const N: usize = 200;
#[inline(never)]
fn steps(n: usize, a: &mut [[u32; N]; N], b: &mut [[u32; N]; N]) {
  let n = n.min(N);
  black_box(\"polynest_skip\");
  for i in 0..n { for j in 0..n { a[j][i] += b[j][i] + j as u32; } }
  for i in 0..n { for j in 0..n { b[j][i] += a[j][i] + j as u32; } }
  black_box(\"polynest_force\");
  for i in 0..n { a[0][i] += 3 * b[1][i]; }
  for i in 0..n { b[2][i] += 3 * a[0][i]; }
}
fn main() {
  let (mut a, mut b) = ([[0; N]; N], [[0; N]; N]);
  steps(black_box(N), &mut a, &mut b);
  println!(\"{}\", b[2][7] + a[9][5]);
}";

/// The summaries of the nests on a line, with their notes.
fn told(folder: &Folder, command: &str) -> impl Fn(u32) -> String + use<> {
    let report: Value = serde_json::from_str(&folder.run(command).out).unwrap();
    move |line| {
        let own = report["nests"].as_array().unwrap().iter().filter(|nest| nest["line"] == line);
        own.map(|nest| format!("{} {}\n", nest["summary"], nest["notes"])).collect()
    }
}

/// `builds` pairs a stock compiler with a driver's command. None of them has debug information.
#[track_caller]
fn check(file: &str, source: &str, builds: &[(&str, &str)], remarks: &str) {
    let folder = Folder::new();
    folder.write(file, source);
    let at = told(&folder, &format!("polynest --no-dispatch explain --format json {file}"));
    assert_has(&at(8), "left alone: the source marks it with polynest_skip");
    assert_has(&at(9), "transformed: ");
    assert_has(&at(11), "transformed: ");
    assert_has(&at(11), "the source marks it with polynest_force");
    assert_has(&at(12), "left alone: no other order");
    assert!(!at(8).contains("transformed") && !at(12).contains("transformed"), "{}{}", at(8), at(12));

    for (stock, driver) in builds {
        let plain = folder.run(&format!("{stock} {file} -o plain && ./plain")).out;
        let built = folder.run(&format!("polynest --no-dispatch {driver} {remarks} {file} -o marked >&2 && ./marked"));
        assert_eq!(built.out, plain, "{driver}");
        assert_has(&built.err, "marks it with polynest_skip");
        // A forced loop is all that is vectorized in the source's order.
        let is_forced = |line: &str| line.contains("transformed: ") && !line.contains("reordered");
        assert!(built.err.lines().any(is_forced), "{driver}: {}", built.err);
    }
}

const REMARKS: &str = "-g0 -Rpass=polynest -Rpass-missed=polynest";

#[test]
fn in_c_with_and_without_thin_lto() {
    let stock = "clang-22 -O2 -Wall -Wextra -Werror";
    check("marked.c", C, &[(stock, "cc -O2")], REMARKS);
    let linked = "-Wl,-mllvm,-pass-remarks=polynest,-mllvm,-pass-remarks-missed=polynest";
    check("marked.c", C, &[(stock, "cc -O2 -flto=thin")], linked);
}

#[test]
fn in_cxx() {
    let source = C.replace("static inline void polynest_skip(void) {}", "namespace m { void polynest_skip() {} }");
    check(
        "marked.cpp",
        &source.replace("  polynest_skip", "  m::polynest_skip"),
        &[("clang++-22", "c++ -O2")],
        REMARKS,
    );
}

#[test]
fn in_fortran() {
    check("marked.f90", FORTRAN, &[("flang-22", "fc -O2")], REMARKS);
}

#[test]
fn in_rust() {
    check("marked.rs", RUST, &[("rustc", "rustc -O")], "-Cremark=polynest");
}

#[test]
fn a_marker_takes_an_inner_loop_or_a_parallel_one_and_warns_without_any() {
    let folder = Folder::new();
    let source = "void polynest_skip(void);
      void inner(int n, float *a) { for (int t = 0; t < n; t++) {
        polynest_skip();
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[j * n + i] += j;
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[j * n + i] *= j; } }
      void shared(int n, float *a) { polynest_skip();
        #pragma omp parallel for
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[j * n + i] += j; }
      void none(void) { polynest_skip(); }";
    folder.write("places.c", source);
    let at = told(&folder, "polynest --force explain --format json places.c -- -fopenmp");
    assert_has(&at(2), "the source marks a loop inside it at line 4 with polynest_skip");
    assert_has(&at(4), "marks it with polynest_skip");
    assert_has(&at(5), "transformed");
    assert_has(&(at(7) + &at(8)), "marks it with polynest_skip");
    assert_has(&folder.run("polynest cc -O2 -Werror -c places.c").err, "in none: no loop follows polynest_skip");
}
