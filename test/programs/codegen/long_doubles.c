// The x87 registers get fences of their own, which the back end must be able to compile.
// TARGETS: native portable
// RUNS: listed
#include "guard/runs.h"

enum { N = 41 };
static long double a[N * N], c[N * N];
static double parts[2 * N * N];
static volatile int size = N;

KERNEL void product(int n, const long double *a, long double scale, long double *c) {
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * a[k * n + j] + scale * scale;
}

MAIN {
  for (int i = 0; i < N * N; i++) a[i] = (i % 29 - 14) / 13.L;
  product(size, a, size / 7.L, c);
  // Its padding holds anything.
  for (int i = 0; i < N * N; i++) parts[2 * i] = c[i], parts[2 * i + 1] = c[i] - parts[2 * i];
  show("c", parts, sizeof parts);
}
