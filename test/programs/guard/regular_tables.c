// A light stencil gets vectors only where the guard finds that its tables of neighbours count up by one.
// FLAGS: -O3 -mtune=znver3
// TARGETS: x86-64-v3
// OPTIONS: --count-runs
// PLAN: counts up by one
#include "guard/runs.h"

enum { N = 150 };
static float field[N * N], out[N * N];
static int next[N], last[N];

KERNEL void periodic(int n, const float *u, float *out, const int *next, const int *last) {
  // REMARK: vectorized
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      out[j * n + i] = u[next[j] * n + i] + u[last[j] * n + i] + u[j * n + next[i]] + u[j * n + last[i]] - 4 * u[j * n + i];
}

MAIN {
  for (int i = 0; i < N * N; i++) field[i] = i * 37 % 101 / 7.f;
  for (int i = 0; i < N; i++) next[i] = (i + 1) % N, last[i] = (i + N - 1) % N;
  RUNS(1, periodic(N, field, out, next, last));
  show("regular", out, sizeof out);
  last[N / 2] = 3;
  RUNS(0, periodic(N, field, out, next, last));
  show("irregular", out, sizeof out);
}
