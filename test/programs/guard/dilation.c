// A padded convolution gets a version for each usual stride, in which its dilation is 1.
// TARGETS: x86-64-v3
// OPTIONS: --force --count-runs
// RUNS: listed
#include "guard/runs.h"

enum { N = 90 };
static unsigned in[N], taps[3], out[N];

KERNEL void convolve(int n, int width, int stride, int dilation, int pad, unsigned *y, const unsigned *x, const unsigned *w) {
  // REMARK: transformed
  for (int i = 0; i < n / 2; i++)
    for (int k = 0; k < width; k++) {
      int at = i * stride + k * dilation - pad;
      if (at >= 0 && at < n) y[i] += x[at] * w[k];
    }
}

MAIN {
  fill(in, sizeof in);
  fill(taps, sizeof taps);
  for (int stride = 1; stride <= 3; stride++)
    for (int dilation = 1; dilation <= 2; dilation++) {
      RUNS(stride < 3 && dilation == 1, convolve(N, 3, stride, dilation, 1, out, in, taps));
      show("out", out, sizeof out);
    }
}
