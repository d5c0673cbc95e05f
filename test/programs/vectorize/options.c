// The options fix the width, and switch scalable vectors off.
// TARGETS: neon sve
// FLAGS: -O3 -fno-vectorize -fno-slp-vectorize
// OPTIONS: --force --no-scalable
// OPTIONS: --force --vector-width=2
#include "vectorize/lengths.h"

KERNEL void scale(int n, double *restrict out, const double *in) {
  // REMARK: vectorized by 2
  for (int i = 0; i < n; i++)
    out[i] += in[i] * 3;
}

MAIN {
  CHECK(scale(n, doubles(n), doubles(n)));
}
