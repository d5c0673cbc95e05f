// Costly work under a condition is skipped where no lane needs it, and gives the same on sparse, mixed and dense data.
// TARGETS: native x86-64-v3 x86-64 neon sve
// FLAGS: -O3 -fno-vectorize -fno-slp-vectorize
// PLAN: (any lane)
#include "vectorize/lengths.h"
#include <errno.h>
#include <math.h>

KERNEL void contacts(int n, float reach, float *restrict force, const float *at) {
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      float x = at[2 * i] - at[2 * j], y = at[2 * i + 1] - at[2 * j + 1], square = x * x + y * y;
      if (square < reach * reach) {
        float distance = sqrtf(square + 0.01f);
        force[2 * i] += x / distance;
        force[2 * i + 1] += y / distance;
      }
    }
}

KERNEL void nested(int n, float limit, float *restrict out, float *restrict other, const float *restrict in) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    float x = in[i], y = 0;
    if (fabsf(x) < limit) {
      y = (x + 1) / (x * x + 2) / (limit + 30 + x);
      if (y < 0)
        other[i] = expf(y) / (other[i] + 100);
      else
        y = sqrtf(y - 0.01f) > 0.05f ? 1 / (y + 3) : 0;
    }
    out[i] = y;
  }
}

KERNEL unsigned mixed(int n, float limit, const float *restrict in, const unsigned *restrict keys) {
  unsigned total = 0;
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    if (fabsf(in[i]) < limit) {
      unsigned key = keys[i];
#pragma clang loop unroll(full)
      for (int round = 0; round < 12; round++)
        key = (key ^ key >> 15) * 0x2c1b3c6du + round;
      total += key / (keys[i] | 1);
    }
  return total;
}

MAIN {
  const float limits[] = {0, 0.3f, 7, 99};
  for (int which = 0; which < 4; which++) {
    float limit = limits[which];
    CHECK_UP_TO(129, contacts(n, limit, floats(2 * n), floats(2 * n)));
    CHECK(errno = 0, nested(n, limit, floats(n), floats(n), floats(n)); KEEP(errno));
    CHECK(KEEP(mixed(n, limit, floats(n), bytes(4 * n))));
  }
}
