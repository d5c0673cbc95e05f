// Time tiles over three buffers that rotate, and over steps that copy borders, feed a source or sum a residual.
// OPTIONS: --count-runs
// TARGETS: x86-64-v3
#include "guard/runs.h"

#define AROUND(u) (u[(y - 1) * n + x] + u[(y + 1) * n + x] + u[y * n + x - 1] + u[y * n + x + 1])

KERNEL double *three_levels(int m, int n, int steps, double *old, double *now, double *next) {
  // REMARK: skewed
  for (int t = 0; t < steps; t++) {
    for (int y = 1; y < m - 1; y++)
      for (int x = 1; x < n - 1; x++) next[y * n + x] = 0.4 * AROUND(now) - old[y * n + x];
    double *spare = old;
    old = now, now = next, next = spare;
  }
  return now;
}

KERNEL void walls(int m, int n, int steps, double *now, double *next) {
  // REMARK: skewed
  for (int t = 0; t < steps; t++) {
    for (int x = 1; x < n - 1; x++) now[x] = 0.5 * now[n + x];
    for (int y = 1; y < m - 1; y++) now[y * n + n - 1] = now[y * n + n - 2];
    for (int y = 1; y < m - 1; y++)
      for (int x = 1; x < n - 1; x++) next[y * n + x] = 0.25 * AROUND(now);
    double *spare = now;
    now = next, next = spare;
  }
}

KERNEL void source(int m, int n, int steps, double *u, double *v, int row, int column) {
  // REMARK: skewed
  for (int t = 0; t < steps; t++) {
    for (int y = 1; y < m - 1; y++)
      for (int x = 1; x < n - 1; x++) v[y * n + x] = 0.25 * AROUND(u);
    for (int y = 1; y < m - 1; y++)
      for (int x = 1; x < n - 1; x++) u[y * n + x] = 0.25 * AROUND(v);
    u[row * n + column] += t;
  }
}

KERNEL double residual(int m, int n, int steps, double *u, double *v) {
  double sum = -1;
  // REMARK: skewed
  for (int t = 0; t < steps; t++) {
    sum = 0;
    for (int y = 1; y < m - 1; y++)
      for (int x = 1; x < n - 1; x++) v[y * n + x] = 0.25 * AROUND(u), sum += v[y * n + x] * u[y * n + x];
    for (int y = 1; y < m - 1; y++)
      for (int x = 1; x < n - 1; x++) u[y * n + x] = 0.5 * v[y * n + x];
  }
  return sum;
}

KERNEL double relaxation(int m, int n, double *u) {
  double sum = 0;
  // REMARK: jammed
  for (int y = 1; y < m - 1; y++)
    for (int x = 1; x < n - 1; x++) {
      double change = 0.25 * AROUND(u) - u[y * n + x];
      u[y * n + x] += 1.5 * change, sum += change * change;
    }
  return sum;
}

KERNEL void own_length(int m, int n, int cells, int steps, double *u, double *v) {
  // REMARK: skewed
  for (int t = 0; t < steps; t++) {
    for (int y = 1; y < m - 1; y++)
      for (int x = 1; x < n - 1; x++) v[y * n + x] = 0.25 * AROUND(u);
    for (int at = 0; at < cells; at++) u[at] = 0.5 * v[at];
  }
}

enum { M = 1001, N = 1003, CELLS = M * N };
static double pool[3 * CELLS];

MAIN {
  double *a = pool, *b = a + CELLS, *c = b + CELLS;
  for (int at = 0; at < 3 * CELLS; at++) pool[at] = at % 101;
  for (int steps = 18; steps < 21; steps++) RUNS(1, printf("%td\n", three_levels(M, N, steps, a, b, c) - pool));
  RUNS(0, three_levels(M, N, 9, a, b, a + N));
  show("three levels", pool, sizeof pool);
  RUNS(1, walls(M, N, 19, a, b));
  RUNS(0, walls(M, 2, 19, a, b));
  show("walls", pool, sizeof pool);
  for (int row = 0; row < M; row += (M - 1) / 2) RUNS(1, source(M, N, 19, a, b, row, 7));
  RUNS(0, source(M - 20, N, 9, a, b, M - 1, 7));
  show("source", pool, sizeof pool);
  RUNS(1, printf("%a\n", residual(M, N, 19, a, b)));
  printf("%a %a\n", residual(M, N, 1, a, b), residual(M, N, 0, a, b));
  RUNS(1, printf("%a\n", relaxation(M, N, c)));
  show("residuals", pool, sizeof pool);
  RUNS(1, own_length(M, N, CELLS, 19, a, b));
  RUNS(1, own_length(M, N, CELLS - 3 * N, 19, a, b));
  RUNS(0, own_length(M, N, CELLS - 3, 9, a, b));
  show("own length", pool, sizeof pool);
}
