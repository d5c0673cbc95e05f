// Under -fveclib, calls go to glibc's vector functions. Their last bits may differ, so results are rounded.
// TARGETS: native x86-64-v3 x86-64
// FLAGS: -O3 -fno-vectorize -fno-slp-vectorize -fno-math-errno -fveclib=libmvec
// PLAN: vector call _ZGV
#include "vectorize/lengths.h"
#include <math.h>

KERNEL void waves(int n, int *restrict out, const float *in) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    out[i] = 8 * sinf(in[i]) + 0.3f;
}

MAIN {
  CHECK(waves(n, ints(n), whole_floats(n)));
}
