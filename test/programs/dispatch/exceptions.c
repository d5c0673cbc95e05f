// A product that is parted from its sum must not leave the condition that it is under.
// TARGETS: portable
// RUNS: listed
// OPTIONS: --force
// OPTIONS: --force --vector-width=1
#include "guard/runs.h"
#include <fenv.h>

enum { N = 37 };
static float a[N * N], c[N * N];
static volatile int size = N;
static volatile float huge = 1e30f;

KERNEL void rarely(int n, float first, float second, const float *a, float *c) {
  // REMARK: for AVX-512, AVX2 and the base instructions
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      if (a[i * n + j] > 5) c[i * n + j] += first * second;
}

MAIN {
  for (int i = 0; i < N * N; i++) a[i] = i % 5;
  feclearexcept(FE_ALL_EXCEPT);
  rarely(size, huge, huge, a, c);
  // The plain build may hoist it.
  printf("%d\n", runs() > 0 && fetestexcept(FE_OVERFLOW));
  a[40] = 6;
  rarely(size, huge, huge, a, c);
  printf("%d\n", fetestexcept(FE_OVERFLOW) != 0);
  show("c", c, sizeof c);
}
