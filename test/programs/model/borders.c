// Clamped, periodic and padded borders, and subscripts that divide by constants.
// OPTIONS: --force --count-runs
#include "guard/runs.h"

static int clamp(int at, int n) { return at < 0 ? 0 : at >= n ? n - 1 : at; }

KERNEL void clamped(int n, int radius, const unsigned *in, unsigned *out) {
  // REMARK: vectorized
  for (int x = 0; x < n; x++)
    for (int d = -radius; d <= radius; d++) out[x] = out[x] * 3 + in[clamp(x + d, n)];
}

KERNEL void periodic(int n, const unsigned *in, unsigned *out) {
  // REMARK: transformed
  for (int x = 0; x < n; x++)
    for (int y = 0; y < n; y++) out[y * n + x] += in[(y + 1) % n * n + x] ^ in[y * n + (x + n - 1) % n];
}

KERNEL void halved(int n, const unsigned *in, unsigned *out) {
  // REMARK: transformed
  for (int x = 0; x < n; x++)
    for (int y = 0; y < n; y++) out[y * n + x] += in[y / 2 * n + x / 2] + in[y % 4];
}

KERNEL unsigned strided(int n, int m, int taps, int stride, int pad, const unsigned *in, unsigned *out) {
  unsigned last = 0;
  // REMARK: transformed
  for (int x = 0; x < m; x++)
    for (int k = 0; k < taps; k++)
      if (x * stride + k - pad >= 0 && x * stride + k - pad < n) last += out[x] += in[x * stride + k - pad] * k;
  return last;
}

KERNEL void red_black(int n, unsigned *a) {
  // REMARK: transformed
  for (int i = 1; i < n - 1; i++)
    for (int j = 1 + i % 2; j < n - 1; j += 2) a[i * n + j] += a[(i - 1) * n + j] + a[i * n + j + 1];
}

static unsigned in[40 * 40], out[40 * 40];

MAIN {
  fill(in, sizeof in);
  for (int n = 1; n < 40; n += 6) {
    clamped(n, 4, in, out), periodic(n, in, out), halved(n, in, out), red_black(n, out);
    show("out", out, sizeof out);
  }
  RUNS(1, clamped(37, 4, in, out));
  RUNS(1, periodic(37, in, out));
  RUNS(1, halved(37, in, out));
  RUNS(1, red_black(37, out));
  for (int stride = 0; stride < 4; stride++)
    RUNS(stride == 1 || stride == 2, printf("%u\n", strided(15, 9, 5, stride, 2, in, out)));
  show("out", out, sizeof out);
}
