// Branches become masks and selects, and a lane that is off neither touches memory nor traps.
// TARGETS: native x86-64-v3 x86-64 neon sve
// FLAGS: -O3 -fno-vectorize -fno-slp-vectorize
// PLAN: widen select
#include "vectorize/lengths.h"

KERNEL void clip(int n, float *restrict out, const float *in) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    if (in[i] > 0)
      out[i] += in[i];
}

KERNEL void blend(int n, int *restrict out, const int *restrict a, const int *restrict b, const int *restrict c) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    int value = 7;
    if (a[i] > 5)
      value = b[i] * 3;
    else if (a[i] < -5)
      value = c[i] - 1;
    out[i] = value;
  }
}

KERNEL void divide(int n, int *restrict out, const int *a, const int *b) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    out[i] = b[i] ? a[i] / b[i] : -1;
}

KERNEL void never_read(int n, int *restrict out, const int *restrict flags, const int *restrict absent) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    out[i] = flags[i] > 100 ? absent[i] + *absent : flags[i];
}

KERNEL void some_pairs(int n, float *restrict out, const float *restrict in, const int *restrict flags) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    if (flags[i] > 0) {
      out[2 * i] = in[2 * i + 1];
      out[2 * i + 1] = in[2 * i] * 2;
    }
}

KERNEL void by_position(int n, int from, float *restrict out, float *restrict other, const float *in) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    if (i >= from)
      out[i - from] = in[i];
    if (i % 3 == 0)
      other[i] += in[i];
  }
}

MAIN {
  CHECK(clip(n, floats(n), floats(n)));
  CHECK(blend(n, ints(n), ints(n), ints(n), ints(n)));
  CHECK(divide(n, ints(n), ints(n), ints(n)));
  CHECK(never_read(n, ints(n), ints(n), bytes(0)));
  CHECK(some_pairs(n, floats(2 * n), floats(2 * n), ints(n)));
  CHECK(by_position(n, n / 3, floats(n - n / 3), floats(n), floats(n)));
}
