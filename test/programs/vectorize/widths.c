// A known trip count clamps the width, and small integers are computed in few bits.
// TARGETS: x86-64-v3 x86-64
// FLAGS: -O3 -fno-vectorize -fno-slp-vectorize
// PLAN: (narrowed)
// PLAN: (dot product)
#include "vectorize/lengths.h"

KERNEL void short_loop(float *restrict out, const float *in) {
  // REMARK: vectorized by 4
#pragma clang loop unroll(disable)
  for (int i = 0; i < 6; i++)
    out[i] += in[i];
}

KERNEL void brighten(int n, uint8_t *restrict out, const uint8_t *a, const int8_t *b, int level) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    out[i] = (a[i] * level + b[i]) >> 3;
}

KERNEL int dot(int n, const short *a, const short *b) {
  int sum = 0;
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    sum = (unsigned)sum + a[i] * b[i];
  return sum;
}

MAIN {
  CHECK(short_loop(floats(6), floats(6)));
  CHECK(brighten(n, bytes(n), bytes(n), bytes(n), 77777));
  CHECK(KEEP(dot(n, bytes(2 * n), bytes(2 * n))));
}
