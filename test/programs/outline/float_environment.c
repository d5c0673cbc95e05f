// Helpers compute in the caller's rounding mode, and the flags that they raise come back to it.
// FLAGS: -O3
// FLAGS: -O3 -fopenmp=libgomp -l:libgomp.a
// OPTIONS: --count-runs --parallel
// OPTIONS: --force --count-runs --parallel
// IR: @GOMP_parallel
#include "guard/runs.h"
#include <fenv.h>

enum { N = 256 };
static float a[N * N], b[N * N], c[N * N];
static volatile int size = N;

KERNEL void product(int n, float *z, const float *x, const float *y) {
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += x[i * n + k] * y[k * n + j];
      z[i * n + j] = sum;
    }
}

MAIN {
  static const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_TOWARDZERO, FE_DOWNWARD};
  for (int at = 0; at < N * N; at++) a[at] = 0.1f * (at % 7), b[at] = 0.3f * (at % 11);
  for (int turn = 0; turn < 16; turn++) {
    float *cell = &a[turn * 37 % N * N + 1], kept = *cell;
    if (turn % 3) *cell = 3e38f;
    fesetround(modes[turn % 4]);
    feclearexcept(FE_ALL_EXCEPT);
    if (turn % 2) feraiseexcept(FE_UNDERFLOW);
    RUNS(1, product(size, c, a, b));
    printf("%x %x ", fetestexcept(FE_ALL_EXCEPT), fegetround());
    show("c", c, sizeof c);
    *cell = kept;
  }
}
