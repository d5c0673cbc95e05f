// Cholesky factorization over row pointers, with the diagonal as a branch.
#include "harness.h"
#include <math.h>

__attribute__((noinline)) void factor(double **a, double **l, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      double sum = 0;
      for (int k = 0; k < j; k++) sum += l[i][k] * l[j][k];
      if (i == j) l[i][j] = sqrt(a[i][i] - sum);
      else l[i][j] = (a[i][j] - sum) / l[j][j];
    }
}

int main(int argc, char **argv) {
  int small = is_small(argc, argv);
  int n = pick(small, 43, 1100);
  double **a = NEW(double *, n), **l = NEW(double *, n);
  uint64_t hash = HASH_INIT;
  for (int i = 0; i < n; i++) a[i] = NEW(double, n), l[i] = NEW(double, n), fill_f64(a[i], n, i), a[i][i] = n;
  double start = now();
  factor(a, l, n);
  double seconds = now() - start;
  for (int i = 0; i < n; i++) hash = hash_bytes(hash, l[i], n * sizeof(double));
  report(hash, seconds);
}
