// The guard does no arithmetic that could trap unless the original loops would do it too.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
#define _GNU_SOURCE
#include "guard/runs.h"
#include <fenv.h>
#include <math.h>

enum { N = 200 };
struct scale {
  double top, bottom;
} scale;

KERNEL void rescale(int n, double *out, const double *in) {
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      double x = in[i * n + j];
      if (x > 100 && scale.top / scale.bottom > 2) x = sqrt(x) - out[i * n + j] / x;
      out[i * n + j] = x;
    }
}

MAIN {
  static double in[N * N], out[N * N];
  for (int at = 0; at < N * N; at++) in[at] = at % 50;
  scale.top = 1;
  feenableexcept(FE_INVALID | FE_DIVBYZERO);
  rescale(N, out, in);
  show("rescaled", out, sizeof out);
}
