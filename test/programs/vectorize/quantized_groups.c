// Groups of a run-time size are summed row by row, with the target's dot product. Other sizes and ragged rows fall back.
// TARGETS: native x86-64-v3 neon
// OPTIONS: --count-runs
// RUNS: listed
// PLAN: (dot product)
// PLAN: prefetch
#include "guard/runs.h"

enum { ROWS = 37, COLUMNS = 320 };
static int8_t weights[ROWS * COLUMNS], codes[COLUMNS];
static float weight_scales[ROWS * COLUMNS / 16], scales[COLUMNS / 16], out[ROWS];

KERNEL void product(int rows, int n, int size, float *y, const int8_t *w, const float *ws, const int8_t *x, const float *xs) {
  // REMARK: jammed by 32
  for (int r = 0; r < rows; r++) {
    float total = 0;
    for (int c = 0; c <= n - size; c += size) {
      int dot = 0;
      for (int e = 0; e < size; e++) dot += w[r * n + c + e] * x[c + e];
      total += dot * ws[(r * n + c) / size] * xs[c / size];
    }
    y[r] = total;
  }
}

// The guard divides the columns to see which scales are read.
KERNEL void scaled(int rows, int n, int size, float *y, const int8_t *w, const float *ws, const float *x) {
  // REMARK: transformed
  for (int r = 0; r < rows; r++) {
    float total = 0;
    for (int c = 0; c < n; c++) total += x[c] * (w[r * n + c] * ws[r * (n / size) + c / size]);
    y[r] = total;
  }
}

MAIN {
  fill(weights, sizeof weights);
  fill(codes, sizeof codes);
  memset(weights, -128, 64);
  memset(codes, -128, 32);
  for (int at = 0; at < ROWS * COLUMNS / 16; at++) weight_scales[at] = scales[at % (COLUMNS / 16)] = at % 13 * 0.37f;
  for (int size = 16; size <= 80; size += 16)
    for (int n = COLUMNS; n >= COLUMNS - 32; n -= 32) {
      RUNS(size % 32 == 0 && n % size == 0, product(ROWS, n, size, out, weights, weight_scales, codes, scales));
      show("out", out, sizeof out);
    }
  RUNS(1, scaled(ROWS, COLUMNS, 48, out, weights, weight_scales, weight_scales));
  show("out", out, sizeof out);
  // The results overwrite the scales of later rows, and an empty row is divided by nothing.
  RUNS(0, scaled(ROWS, COLUMNS, 32, weight_scales + 365, weights, weight_scales, weight_scales + 410));
  show("scales", weight_scales, sizeof weight_scales);
  scaled(ROWS, 0, 0, out, weights, weight_scales, weight_scales);
  show("out", out, sizeof out);
}
