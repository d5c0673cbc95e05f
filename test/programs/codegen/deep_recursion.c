// A recursion with a nest at each level fits a stack that the plain build fills to a third.
// TARGETS: native x86-64-v3 neon
// OPTIONS: --count-runs
// OPTIONS: --force --count-runs
#include "guard/runs.h"
#include <pthread.h>

enum { N = 64, DEPTH = 4000, BYTES_A_LEVEL = 256 };
static float a[N * N], b[N * N], c[N * N];
static volatile int size = N;

KERNEL void descend(int depth, int n, float *z, const float *x, const float *y) {
  if (depth) descend(depth - 1, depth == 1 ? size : 2, z, x, y);
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) z[i * n + j] += x[i * n + k] * y[k * n + j];
}

HELPER void *work(void *unused) {
  descend(DEPTH, 2, c, a, b);
  return unused;
}

MAIN {
  pthread_t thread;
  pthread_attr_t tight;
  for (int at = 0; at < N * N; at++) a[at] = at % 7, b[at] = at % 11;
  pthread_attr_init(&tight);
  pthread_attr_setstacksize(&tight, DEPTH * BYTES_A_LEVEL);
  pthread_create(&thread, &tight, work, 0);
  pthread_join(thread, 0);
  show("c", c, sizeof c);
  if (&polynest_runs && !runs()) puts("no new code ran");
}
