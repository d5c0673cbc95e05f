// The guard bounds an index from data by the ends of its table, or by its clamps, so no array needs `restrict`.
// TARGETS: native x86-64-v3
// OPTIONS: --count-runs
// PLAN: (neighbours)
// PLAN: (ordered)
#include "guard/runs.h"

enum { N = 200, CELLS = N * N };
static float cells[3 * CELLS], *rows[N], *out_rows[N];
static int up[N], left[N], ends[2 * CELLS];

KERNEL void edges(int n, const float *image, float *weight, const int *up, const int *left) {
  // REMARK: vectorized
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++) {
      float centre = image[y * n + x], gx = image[y * n + left[x]] - centre, gy = image[up[y] * n + x] - centre;
      weight[y * n + x] = 1 / (1 + (gx * gx + gy * gy) / (2 + centre) / (3 + gx));
    }
}

KERNEL void in_rows(int n, float **image, float **weight, const int *up) {
  // REMARK: vectorized
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++) weight[x][y] = image[up[x]][y] / (2 + image[x][y]);
}

// One index moves the row of one load, and the column of another.
KERNEL void crossed(int n, double **gaps, double *out, const int *down) {
  // REMARK: vectorized
  for (long y = 0; y < n; y++)
    for (long x = 0; x < n; x++) out[x * n + y] = gaps[y + down[y]][x] / gaps[y][x + down[y]] + gaps[y + 2][x];
}

// LLVM regroups this index, and then no longer knows that it does not wrap.
KERNEL void shifted(int n, const float *image, float *out, const int *first, int margin) {
  // REMARK: vectorized
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++) out[x * n + y] = image[x * n + (int)((unsigned)first[x] + y + margin)] / 3;
}

// The guard takes the whole table as one row.
KERNEL void pairs(int n, int m, const float *image, float *out, const int *ends) {
  // REMARK: vectorized
  for (int y = 0; y < n; y++)
    for (int x = 0; x < m; x++) {
      float r = 2 + image[ends[y * m + x]];
      out[y * m + x] = 1 / r / (r + 1) / (r + 2) / (r + 3) / (r + 4);
    }
}

KERNEL void springs(int n, const int *ends, const float *at, float *force) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    float d = at[ends[i]] - at[ends[n + i]], r = 1 + d * d, pull = d / r / (r + 1) / (r + 2) / (r + 3) + 1 / (r * r + d) / (r + 4);
    force[ends[i]] -= pull;
  }
}

KERNEL void binned(int n, int bins, const float *x, float *totals) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    float r = 2 + x[i] * x[i];
    int bin = x[i] / r / (r + 1) / (r + 2) * 4000;
    bin = bin < 0 ? 0 : bin;
    totals[bin < bins ? bin : bins - 1] += 1 / r / (r + 3);
  }
}

// Where the stores go to the divisors, those mean nothing until the loop comes to them.
KERNEL void divided(int n, int m, const float *x, const int *sums, const int *counts, int *marks) {
  // REMARK: vectorized
  for (int y = 0; y < n; y++)
    for (int i = 0; i < m; i++) {
      float r = 2 + x[y * m + i];
      marks[sums[i] / counts[i]] = 5 + (int)(1 / r / (r + 1) / (r + 2) / (r + 3) / (r + 4) / (r + 5) / (r + 6) / (r + 7));
    }
}

#define CASE(runs, call) \
  do { \
    reset(); \
    RUNS(runs, call); \
    show(#call, cells, sizeof cells); \
  } while (0)

HELPER void reset(void) {
  for (int i = 0; i < 3 * CELLS; i++) cells[i] = i * 37 % 101 / 128.f;
}

MAIN {
  float *image = cells + CELLS, *below = cells, *above = cells + 2 * CELLS;
  for (int i = 0; i < N; i++) up[i] = left[i] = i ? i - 1 : 0, rows[i] = image + i * N, out_rows[i] = above + i * N;
  CASE(1, edges(N, image, above, up, left));
  CASE(1, edges(N, image, below, up, left));
  CASE(1, in_rows(N, rows, out_rows, up));
  // One entry leads into the written array, at either end.
  up[N / 2] = N;
  CASE(0, edges(N, image, above, up, left));
  CASE(1, edges(N, image, below, up, left));
  up[N / 2] = 7, left[N - 1] = -1;
  CASE(0, edges(N, image, below, up, left));
  for (int i = 0; i < N; i++) left[i] = i * 77 % N;
  CASE(1, edges(N, image, below, up, left));
  // An entry picks a row that the loops' own subscripts do not.
  up[3] = N - 1;
  CASE(0, in_rows(N - 1, rows, out_rows, up));

  CASE(1, shifted(N, image, cells, left, 0));
  for (int i = 0; i < N; i++) left[i] += INT32_MIN;
  CASE(0, shifted(N, image, cells, left, INT32_MIN));

  static double gaps[N][N], *gap_rows[N], out[CELLS];
  for (int i = 0; i < CELLS; i++) gaps[i / N][i % N] = 1 + i * 37 % 101, gap_rows[i / N] = gaps[i / N];
  for (int i = 0; i < N; i++) up[i] = i < N - 4 ? i % 3 : 0;
  crossed(N - 2, gap_rows, out, up);
  show("crossed", out, sizeof out);

  for (int i = 0; i < 2 * CELLS; i++) ends[i] = i / 3 * 7 % 1000;
  CASE(1, springs(CELLS, ends, image, image + 1000));
  CASE(0, springs(CELLS, ends, image, image + 999));
  CASE(1, pairs(N - 1, N, image, above, ends));
  ends[(N - 1) * N] = CELLS;
  CASE(1, pairs(N - 1, N, image, above, ends));
  ends[(N - 1) * N - 1] = CELLS;
  CASE(0, pairs(N - 1, N, image, above, ends));
  CASE(1, binned(CELLS, 50, image, image - 50));
  CASE(0, binned(CELLS, 50, image, image - 49));

  for (int i = 0; i < N; i++) left[i] = 5 * (i + 1), up[i] = 5;
  CASE(1, divided(N, N - 1, image, left, up, ends));
  for (int i = 1; i < N; i++) up[i] = 0;
  CASE(0, divided(N, N - 1, image, left, up, up));
  // The first store replaces a dividend whose quotient would overflow.
  for (int i = 0; i < N; i++) ends[N + i] = i == 1 ? INT32_MIN : 5, up[i] = i == 1 ? -1 : 5;
  CASE(0, divided(N, N - 1, image, ends + N, up, ends + N));
  show("divided", ends, sizeof ends);
}
