// Forward substitution with many right-hand sides; row-major, with leading dimensions.
#include "harness.h"

__attribute__((noinline)) void solve(int n, int count, const double *l, int ldl, double *b, int ldb) {
  for (int r = 0; r < count; r++)
    for (int i = 0; i < n; i++) {
      double x = b[i * ldb + r];
      for (int k = 0; k < i; k++) x -= l[i * ldl + k] * b[k * ldb + r];
      b[i * ldb + r] = x / l[i * ldl + i];
    }
}

int main(int argc, char **argv) {
  int small = is_small(argc, argv);
  int n = pick(small, 37, 900), count = pick(small, 29, 700);
  double *l = NEW(double, n * (n + 3)), *b = NEW(double, n * (count + 5));
  fill_f64(l, n * (n + 3), 1), fill_f64(b, n * (count + 5), 2);
  for (int i = 0; i < n; i++) l[i * (n + 3) + i] = n;
  double start = now();
  solve(n, count, l, n + 3, b, count + 5);
  double seconds = now() - start;
  report(hash_bytes(HASH_INIT, b, sizeof *b * n * (count + 5)), seconds);
}
