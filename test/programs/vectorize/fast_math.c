// With the flags that allow it, sums of reals are split among the lanes. The data are exact in any order.
// TARGETS: native x86-64-v3 x86-64 neon sve
// FLAGS: -O3 -ffast-math -fno-vectorize -fno-slp-vectorize
// PLAN: llvm.vector.reduce.fadd
// PLAN: (induction)
#include "vectorize/lengths.h"

KERNEL float dot(int n, const float *a, const float *b) {
  float sum = 2;
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    sum += a[i] * b[i];
  return sum + 0.5f;
}

KERNEL float greatest(int n, const float *a) {
  float best = 0.5f;
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    best = a[i] > best ? a[i] : best;
  return best;
}

KERNEL float product(int n, const int *a) {
  float all = 3;
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    all *= a[i] == 20 ? 2.0f : a[i] < 0 ? -1.0f : 1.0f;
  return all;
}

KERNEL void ramp(int n, float *restrict out, float value, float step) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    out[i] += value;
    value += step;
  }
}

MAIN {
  CHECK(KEEP(dot(n, whole_floats(n), whole_floats(n))));
  CHECK(KEEP(greatest(n, floats(n))));
  CHECK(KEEP(product(n, ints(n))));
  CHECK(ramp(n, whole_floats(n), 0.25f, 0.5f));
}
