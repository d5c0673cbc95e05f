// Reversed, uniform, strided and indexed accesses, and interleave groups.
// TARGETS: native x86-64-v3 x86-64 neon sve
// FLAGS: -O3 -fno-vectorize -fno-slp-vectorize
// PLAN: reversed load
// PLAN: reversed store
// PLAN: (interleave group)
#include "vectorize/lengths.h"

struct pixel {
  uint8_t red, green, blue;
};

KERNEL void backwards(int n, float *restrict out, const float *in) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    out[i] = in[n - 1 - i] * 2;
}

KERNEL void mirror(int n, double *restrict out, const double *in) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    out[n - 1 - i] = in[i] + i;
}

KERNEL void column(int n, float *restrict out, const float *in, long stride) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    out[i] = in[i * stride] + 1;
}

KERNEL void spread(int n, int *restrict out, const int *in) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    out[13 * i] = in[i] * 3;
}

KERNEL void look_up(int n, float *restrict out, const float *restrict table, const int *restrict at) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    out[i] += table[at[i]];
}

KERNEL void complex_product(int n, float *restrict out, const float *a, const float *b) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    out[2 * i] = a[2 * i] * b[2 * i] - a[2 * i + 1] * b[2 * i + 1];
    out[2 * i + 1] = a[2 * i] * b[2 * i + 1] + a[2 * i + 1] * b[2 * i];
  }
}

KERNEL void swap_colours(int n, struct pixel *restrict out, const struct pixel *in) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    out[i].red = in[i].blue;
    out[i].green = in[i].green / 2;
    out[i].blue = in[i].red;
  }
}

// The gap after the last element lies on the inaccessible page.
KERNEL void gap_in_loads(int n, int *restrict out, const int *in) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    out[i] = in[4 * i] - in[4 * i + 1];
}

KERNEL void gap_in_stores(int n, int *restrict out, const int *in) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    out[4 * i] = in[i];
    out[4 * i + 2] = -in[i];
  }
}

MAIN {
  CHECK(backwards(n, floats(n), floats(n)));
  CHECK(mirror(n, doubles(n), doubles(n)));
  CHECK(column(n, floats(n), floats(n ? 11 * n - 10 : 0), 11));
  CHECK(spread(n, ints(n ? 13 * n - 12 : 0), ints(n)));
  CHECK(look_up(n, floats(n), floats(50), indices(n, 50)));
  CHECK(complex_product(n, floats(2 * n), floats(2 * n), floats(2 * n)));
  CHECK(swap_colours(n, bytes(3 * n), bytes(3 * n)));
  CHECK(gap_in_loads(n, ints(n), ints(n ? 4 * n - 2 : 0)));
  CHECK(gap_in_stores(n, ints(n ? 4 * n - 1 : 0), ints(n)));
}
