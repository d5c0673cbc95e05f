// The copies of a fully unrolled loop become a loop again, unless one reads what another writes.
// OPTIONS: --count-runs
// TARGETS: x86-64-v3
#include "guard/runs.h"

#define EACH(copy) for (int copy = 0; copy < 8; copy++)
#define LAYER int rows, int n, const float *x, const float *w, float *y

KERNEL void block_of_rows(LAYER) {
  // REMARK: jammed
  for (int first = 0; first < rows; first += 8)
    for (int u = 0; u < n; u++) {
      float sums[8] = {0};
      for (int k = 0; k < n; k++) EACH(r) sums[r] += x[(first + r) * n + k] * w[k * n + u];
      EACH(r) y[(first + r) * n + u] = sums[r];
    }
}

KERNEL void short_rows(LAYER) {
  // REMARK: copy vectorized
  for (int i = 0; i < rows; i++) {
    float sums[8] = {0};
    for (int k = 0; k < n; k++) EACH(j) sums[j] += x[i * n + k] * w[k * 8 + j];
    EACH(j) y[i * 8 + j] -= sums[j];
  }
}

KERNEL void shifting(LAYER) {
  for (int i = 0; i < rows; i++)
    for (int k = 0; k < n; k++) EACH(j) y[i * 9 + j] = y[i * 9 + j + 1] + x[i * n + k] * w[k * 8 + j];
}

enum { ROWS = 104, N = 77 };
static float x[ROWS * N], w[N * N], y[ROWS * N];

MAIN {
  for (int at = 0; at < ROWS * N; at++) x[at] = w[at % (N * N)] = (at % 61 - 30) / 701.0f;
  RUNS(1, block_of_rows(ROWS, N, x, w, y));
  show("block of rows", y, sizeof y);
  RUNS(0, block_of_rows(ROWS, N, y, w, y));
  show("in place", y, sizeof y);
  RUNS(1, short_rows(ROWS, N, x, w, y));
  show("short rows", y, sizeof y);
  RUNS(0, short_rows(ROWS, N, x, y + 7, y));
  show("overlap", y, sizeof y);
  shifting(ROWS, N, x, w, y);
  show("shifting", y, sizeof y);
}
