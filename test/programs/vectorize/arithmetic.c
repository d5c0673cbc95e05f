// Widened operations, inductions and narrowing.
// TARGETS: native x86-64-v3 x86-64 neon sve
// FLAGS: -O3 -fno-vectorize -fno-slp-vectorize
// PLAN: widen llvm.fmuladd
// PLAN: widen sitofp
// PLAN: widen fcmp
// PLAN: widen select
// PLAN: widen offset
// PLAN: (induction)
// PLAN: widen llvm.fabs
// PLAN: consecutive load
// PLAN: consecutive store
#include "vectorize/lengths.h"

KERNEL void axpy(int n, float *restrict y, const float *x, float a) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    y[i] += a * __builtin_fabsf(x[i]);
}

KERNEL void convert(int n, double *restrict out, const int *in, const float *limit) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    out[i] = limit[i] < in[i] ? in[i] / 3 : -2.5;
}

KERNEL void count(int n, short *restrict out, long *restrict wide) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    out[i] = 7 * i + 3;
    wide[i] = i / 3 - 5L * i;
  }
}

KERNEL void addresses(int n, char **restrict out, char *base, const int *at) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    out[i] = base + at[i];
}

KERNEL void blur(int n, uint8_t *restrict out, const uint8_t *in) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    out[i] = (in[i] + 2 * in[i + 1] + in[i + 2] + 2) >> 2;
}

KERNEL int stepping(int n, int *restrict out, int value, int step) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    out[i] ^= value;
    value += step;
  }
  return value;
}

KERNEL float last(int n, float *restrict out, const float *in) {
  float t = 0;
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    t = in[i] * 3;
    out[i] = t + 1;
  }
  return t;
}

MAIN {
  CHECK(axpy(n, floats(n), floats(n), 1.1f));
  CHECK(convert(n, doubles(n), ints(n), floats(n)));
  CHECK(count(n, bytes(2 * n), bytes(8 * n)));
  CHECK(addresses(n, bytes(8 * n), (char *)4096, ints(n)));
  CHECK(blur(n, bytes(n), bytes(n + 2)));
  CHECK(KEEP(stepping(n, ints(n), 5, -3)));
  CHECK(KEEP(last(n, floats(n), floats(n))));
}
