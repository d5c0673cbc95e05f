// Reductions that are exact in any order, and strict ones that keep theirs.
// TARGETS: native x86-64-v3 x86-64 neon sve
// FLAGS: -O3 -fno-vectorize -fno-slp-vectorize
// PLAN: llvm.vector.reduce.add
// PLAN: llvm.vector.reduce.mul
// PLAN: llvm.vector.reduce.xor
// PLAN: llvm.vector.reduce.smax
// PLAN: (ordered reduction)
// PLAN: (ordered)
#include "vectorize/lengths.h"

KERNEL int sums(int n, const int *a, unsigned *restrict product, int *restrict bits) {
  int sum = 3, all = -1, any = 0, odd = 5;
  unsigned times = 7;
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    sum -= a[i];
    times *= a[i] | 1;
    all &= a[i] | 0x55;
    any |= a[i] & 0xf0f;
    odd ^= a[i];
  }
  *product = times;
  *bits = all + any + odd;
  return sum;
}

KERNEL long extremes(int n, const int *a) {
  int greatest = -1000;
  unsigned least = -1;
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    greatest = a[i] > greatest ? a[i] : greatest;
    least = (unsigned)a[i] < least ? a[i] : least;
  }
  return 1000L * greatest + least;
}

KERNEL int conditional(int n, const int *restrict a, const int *restrict b) {
  int sum = 0;
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    if (a[i] > 0)
      sum += b[i];
  return sum;
}

KERNEL int dot(int n, const int8_t *a, const int8_t *b) {
  int sum = 0;
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    sum += a[i] * b[i];
  return sum;
}

KERNEL float strict_sum(int n, const float *a) {
  float sum = 0.1f;
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    sum += a[i] / 3;
  return sum;
}

KERNEL double fused_sum(int n, const double *a, const double *b) {
  double sum = 0.1;
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    sum += a[i] * b[i];
  return sum;
}

KERNEL void running_sum(int n, float *restrict out, const float *a) {
  float sum = 0;
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    sum += a[i] / 3;
    out[i] = sum * 2;
  }
}

MAIN {
  CHECK(KEEP(sums(n, ints(n), bytes(4), bytes(4))));
  CHECK(KEEP(extremes(n, bytes(4 * n))));
  CHECK(KEEP(conditional(n, ints(n), ints(n))));
  CHECK(KEEP(dot(n, bytes(n), bytes(n))));
  CHECK(KEEP(strict_sum(n, floats(n))));
  CHECK(KEEP(fused_sum(n, doubles(n), doubles(n))));
  CHECK(running_sum(n, floats(n), floats(n)));
}
