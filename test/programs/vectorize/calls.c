// A square root is an instruction plus a call that sets errno; other calls run lane by lane.
// TARGETS: native x86-64-v3 x86-64 neon sve
// FLAGS: -O3 -fno-vectorize -fno-slp-vectorize
// PLAN: widen llvm.sqrt
// PLAN: (errno)
// PLAN: (replicate)
#include "vectorize/lengths.h"
#include <errno.h>
#include <math.h>

KERNEL void roots(int n, double *restrict out, const double *in, double shift) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    out[i] = sqrt(in[i] + shift) > 2;
}

KERNEL void guarded_roots(int n, float *restrict out, const float *in) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    if (in[i] > 2)
      out[i] = sqrtf(in[i] - 1);
}

KERNEL void exponentials(int n, double *restrict out, const double *in) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    out[i] = exp(in[i] * 50) / 3;
}

MAIN {
  CHECK(errno = 0; roots(n, doubles(n), doubles(n), 15); KEEP(errno));
  CHECK(errno = 0; roots(n, doubles(n), doubles(n), 13); KEEP(errno));
  CHECK(errno = 0; guarded_roots(n, floats(n), floats(n)); KEEP(errno));
  CHECK(errno = 0; exponentials(n, doubles(n), doubles(n)); KEEP(errno));
}
