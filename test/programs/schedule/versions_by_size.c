// Tiny calls keep the original loops, and thin and broad ones get new code, whichever version that is.
// TARGETS: x86-64-v3 x86-64
// OPTIONS:
#include "guard/runs.h"

KERNEL void product(int m, int n, int k, float *c, const float *a, const float *b) {
  // REMARK: vectorized
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int l = 0; l < k; l++) sum += a[i * k + l] * b[l * n + j];
      c[i * n + j] = sum;
    }
}

static float a[250000], b[250000], c[250000];

HELPER void check(int m, int n, int k) {
  product(m, n, k, c, a, b);
  show("product", c, sizeof(float) * m * n);
}

MAIN {
  for (int at = 0; at < 250000; at++) a[at] = at % 17 * 0.3f, b[at] = at % 13 * 0.7f;
  RUNS(0, check(1, 1, 1));
  RUNS(0, check(2, 2, 2));
  RUNS(1, check(21, 19, 17));
  RUNS(1, check(2, 401, 399));
  RUNS(1, check(401, 399, 3));
  RUNS(1, check(301, 487, 499));
  // Around every limit that the rules may have.
  static const int lengths[] = {1, 2, 3, 5, 8, 9, 16, 31, 64, 129, 256};
  for (int m = 0; m < 11; m++)
    for (int n = 0; n < 11; n++)
      for (int k = 0; k < 11; k++) check(lengths[m], lengths[n], lengths[k]);
}
