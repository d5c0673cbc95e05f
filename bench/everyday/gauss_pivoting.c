// Gaussian elimination with partial pivoting.
#include "harness.h"
#include <math.h>

__attribute__((noinline)) void eliminate(int n, double *a) {
  for (int k = 0; k < n; k++) {
    int pivot = k;
    for (int i = k + 1; i < n; i++)
      if (fabs(a[i * n + k]) > fabs(a[pivot * n + k])) pivot = i;
    for (int j = 0; j < n; j++) {
      double kept = a[k * n + j];
      a[k * n + j] = a[pivot * n + j], a[pivot * n + j] = kept;
    }
    for (int i = k + 1; i < n; i++) {
      double factor = a[i * n + k] /= a[k * n + k];
      for (int j = k + 1; j < n; j++) a[i * n + j] -= factor * a[k * n + j];
    }
  }
}

int main(int argc, char **argv) {
  int small = is_small(argc, argv);
  int n = pick(small, 41, 1100);
  double *a = NEW(double, n * n);
  fill_f64(a, n * n, 1);
  double start = now();
  eliminate(n, a);
  double seconds = now() - start;
  report(hash_bytes(HASH_INIT, a, sizeof *a * n * n), seconds);
}
