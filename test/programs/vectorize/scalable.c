// Recipes that SVE has instructions for, and the way back to a fixed width.
// TARGETS: sve
// FLAGS: -O3 -fno-vectorize -fno-slp-vectorize
// PLAN: gather
// PLAN: scatter
// PLAN: (safe divisor)
// PLAN: deinterleave 1 of 2
// PLAN: (dot product)
// PLAN: a loop has a fixed width
#include "vectorize/lengths.h"

KERNEL void permute(int n, float *restrict out, const float *restrict table, const int *restrict at) {
  // REMARK: vectorized by vscale x
  for (int i = 0; i < n; i++)
    out[9 * i] = table[at[i]];
}

KERNEL void divide(int n, int *restrict out, const int *pairs) {
  // REMARK: vectorized by vscale x
  for (int i = 0; i < n; i++)
    out[i] = pairs[2 * i + 1] ? pairs[2 * i] / pairs[2 * i + 1] : pairs[2 * i];
}

KERNEL int dot(int n, const int8_t *a, const int8_t *b) {
  int sum = 0;
  // REMARK: vectorized by vscale x 16
  for (int i = 0; i < n; i++)
    sum += a[i] * b[i];
  return sum;
}

// At 2048 bits, two lanes for each 128 are the most that fit this distance.
KERNEL void far_apart(int n, int *a) {
  // REMARK: vectorized by vscale x 2
  for (int i = 0; i < n; i++)
    a[i + 32] = a[i] * 3;
}

KERNEL unsigned product(int n, const int *a) {
  unsigned all = 1;
  // REMARK: vectorized by 4
  for (int i = 0; i < n; i++)
    all *= a[i] | 1;
  return all;
}

MAIN {
  CHECK(permute(n, floats(n ? 9 * n - 8 : 0), floats(50), indices(n, 50)));
  CHECK(divide(n, ints(n), ints(2 * n)));
  CHECK(KEEP(dot(n, bytes(n), bytes(n))));
  CHECK(far_apart(n, ints(n + 32)));
  CHECK(KEEP(product(n, ints(n))));
}
