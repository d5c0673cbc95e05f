// Where the target has masks, conditional accesses use them.
// TARGETS: x86-64-v3 sve
// FLAGS: -O2 -fno-vectorize -fno-slp-vectorize
// PLAN: masked consecutive load
// PLAN: masked consecutive store
// PLAN: masked reversed load
// PLAN: widen invariant select
#include "vectorize/lengths.h"

KERNEL void clip(int n, float *restrict out, const float *restrict in, const float *restrict other) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    if (in[i] > 0)
      out[i] += other[n - 1 - i];
}

KERNEL void either(int n, float *restrict out, const float *a, const float *b, float level) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    float x = a[i] * b[i], y = a[i] - b[i];
    out[i] = (level > 0 ? x : y) + x / y;
  }
}

MAIN {
  CHECK(clip(n, floats(n), floats(n), floats(n)));
  CHECK(either(n, floats(n), floats(n), floats(n), n % 2));
}
