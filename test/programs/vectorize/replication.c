// Without masks or vector division, each lane branches, and takes its operands inside the branch.
// TARGETS: x86-64 neon
// FLAGS: -O3 -fno-vectorize -fno-slp-vectorize
// PLAN: predicated store
// PLAN: predicated sdiv
// PLAN: predicated add
#include "vectorize/lengths.h"

KERNEL void divide(int n, int *restrict out, const int *a, const int *b) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    if (b[i] > 0)
      out[i] = (a[i] + 100) / b[i];
}

MAIN {
  CHECK(divide(n, ints(n), ints(n), ints(n)));
}
