// Values from the iteration before, and dependences that bound the width or reorder the body.
// TARGETS: native x86-64-v3 x86-64 neon sve
// FLAGS: -O3 -fno-vectorize -fno-slp-vectorize
// PLAN: splice
// PLAN: (ordered)
#include "vectorize/lengths.h"

KERNEL float differences(int n, float *restrict out, const float *in) {
  float before = 1, earlier = 2;
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    float now = in[i] * 3;
    out[i] = now - before + earlier;
    earlier = before;
    before = now;
  }
  return earlier;
}

KERNEL void stored_before(int n, float *restrict a, float *restrict b, const float *c) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    a[i] = b[i] + c[i];
    b[i + 1] = b[i + 2] * c[i];
  }
}

KERNEL int kept_before(int n, int *a, int before) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    int now = a[i];
    a[i] = now - before;
    before = now;
  }
  return before;
}

KERNEL void first_order(int n, double *restrict a, const double *b) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    a[i + 1] = a[i] * 0.3 + b[i] / 7;
}

KERNEL void distance_four(int n, int *a) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    a[i + 4] = a[i] * 3 + 1;
}

KERNEL void reads_ahead(int n, float *restrict a, float *restrict b, const float *c) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    a[i] = b[i] * c[i];
    b[i] = a[i] + a[i + 1];
  }
}

MAIN {
  CHECK(KEEP(differences(n, floats(n), floats(n))));
  CHECK(stored_before(n, floats(n), floats(n + 2), floats(n)));
  CHECK(KEEP(kept_before(n, ints(n), 4)));
  CHECK(first_order(n, doubles(n + 1), doubles(n)));
  CHECK(distance_four(n, ints(n + 4)));
  CHECK(reads_ahead(n, floats(n + 1), floats(n), floats(n)));
}
