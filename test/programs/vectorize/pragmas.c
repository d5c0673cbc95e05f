// Pragmas set the width, the interleaving and the tail, as far as that is safe.
// TARGETS: native x86-64-v3 x86-64 neon sve
// FLAGS: -O3 -fno-vectorize -fno-slp-vectorize
// PLAN: the width 16 is clamped to 4, the most that is safe
// PLAN: the width vscale x 8 is ignored
// PLAN: step 24 up to
// PLAN: , masked
#include "vectorize/lengths.h"

KERNEL void asked(int n, float *restrict out, const float *in) {
  // REMARK: vectorized by 8
#pragma clang loop vectorize_width(8) interleave_count(3)
  for (int i = 0; i < n; i++)
    out[i] += in[i];
}

KERNEL void clamped(int n, int *a) {
  // REMARK: vectorized by 4
#pragma clang loop vectorize_width(16)
  for (int i = 0; i < n; i++)
    a[i + 5] = a[i] * 3;
}

KERNEL void ignored(int n, int *a) {
  // REMARK: vectorized
#pragma clang loop vectorize_width(8, scalable)
  for (int i = 0; i < n; i++)
    a[i + 8] = a[i] * 3;
}

KERNEL int folded(int n, int *restrict out, const int *in) {
  int sum = 0;
  // REMARK: vectorized
#pragma clang loop vectorize_predicate(enable)
  for (int i = 0; i < n; i++)
    sum += out[i] = in[i] + 2;
  return sum;
}

MAIN {
  CHECK(asked(n, floats(n), floats(n)));
  CHECK(clamped(n, ints(n + 5)));
  CHECK(ignored(n, ints(n + 8)));
  CHECK(KEEP(folded(n, ints(n), ints(n))));
}
