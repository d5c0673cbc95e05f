// No loop scans a stretch in which nothing runs. The gaps here are so long that such a scan would never end.
// OPTIONS:
// OPTIONS: --force
// OPTIONS: --force --parallel
#include "data.h"

KERNEL void two_bands(long band, long far, long n, double *restrict out, const double *restrict in) {
  // REMARK: transformed
  for (long x = 0; x < n; x++) {
    for (long y = 0; y < band; y++) out[y * n + x] += 0.5 * in[y * n + x];
    for (long y = far; y < far + band; y++) out[(y - far + band) * n + x] += in[(y - far) * n + x] * (double)y;
  }
}

// One part is tall and narrow, and the other flat and wide: their hull has the product of both long sides.
KERNEL void cross(long m, long n, long p, long q, long rounds, float *restrict tall, float *restrict flat, const float *in) {
  for (long round = 0; round < rounds; round++) {
    for (long y = 0; y < m; y++)
      for (long x = 0; x < n; x++) tall[x * m + y] += in[y] * in[x];
    for (long y = 0; y < p; y++)
      for (long x = 0; x < q; x++) flat[x * p + y] -= in[y] * in[x];
  }
}

// With the outer loop moved inside, all the other iterations would scan the rows that the condition skips.
KERNEL void edge_rows(long m, long n, float *restrict out, const float *restrict in) {
  for (long y = 0; y < m; y++)
    if (y < 2 || y >= m - 2)
      for (long x = 0; x < n; x++) out[x] = out[x] * 0.5f + in[x + y];
}

// The inner loop's range moves on by far more than its length.
KERNEL void slabs(long m, long width, double *restrict out, const double *restrict in) {
  for (long i = 0; i < m; i++)
    for (long j = i << 26; j < (i << 26) + width; j++) out[i] += in[i] * (double)j;
}

int main(void) {
  enum { LONG = 1 << 20 };
  EACH_SIZE(band) {
    double *out = doubles(2 * band * 200);
    two_bands(band, 1L << 40, 200, out, doubles(band * 200));
    two_bands(band, -(1L << 40), 200, out, doubles(band * 200));
    two_bands(band, 3, 200, out, doubles(band * 200));
    SHOW(out, 2 * band * 200);
  }
  volatile long many = LONG, few = 2, none = 0;
  float *tall = floats(2 * LONG), *flat = floats(2 * LONG), *in = floats(LONG);
  cross(many, few, few, many, few, tall, flat, in);
  cross(many, few, none, many, few, tall, flat, in);
  cross(many, none, few, many, few, tall, flat, in);
  SHOW(tall, 2 * LONG), SHOW(flat, 2 * LONG);
  float *row = floats(LONG);
  edge_rows(many, many, row, floats(2 * LONG));
  SHOW(row, LONG);
  double *totals = doubles(1 << 16);
  slabs(many >> 4, few * 20, totals, doubles(1 << 16));
  SHOW(totals, 1 << 16);
}
