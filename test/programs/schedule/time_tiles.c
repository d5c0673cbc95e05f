// Stencils whose data exceed the caches run several time steps over a few rows.
// TARGETS: native x86-64-v3
// OPTIONS: --force --l3-size=2M
// OPTIONS: --force --l3-size=2M --tile-size=5 --parallel
// RUNS: listed
#include "data.h"

KERNEL void waves(int steps, int m, int n, double *u, double *v) {
  // REMARK: skewed
  for (int t = 0; t < steps; t++) {
    for (int y = 1; y < m - 1; y++)
      for (int x = 1; x < n - 1; x++)
        v[y * n + x] += 0.1 * (u[(y - 1) * n + x] + u[(y + 1) * n + x] - u[y * n + x - 1] - u[y * n + x + 1]);
    for (int y = 1; y < m - 1; y++)
      for (int x = 1; x < n - 1; x++)
        u[y * n + x] += 0.1 * (v[(y + 1) * n + x] - v[y * n + x - 1]);
  }
}

KERNEL float *diffuse(int steps, int n, float *now, float *next) {
  // REMARK: skewed
  for (int t = 0; t < steps; t++) {
    for (int z = 1; z < n - 1; z++)
      for (int y = 1; y < n - 1; y++)
        for (int x = 1; x < n - 1; x++) {
          int at = (z * n + y) * n + x;
          next[at] = 0.2f * (now[at - 1] + now[at + 1] + now[at - n] + now[at + n] + now[at - n * n] - now[at + n * n]);
        }
    float *old = now;
    now = next, next = old;
  }
  return now;
}

int main(void) {
  EACH_SIZE(n) {
    int m = SIZES[(n + 7) % 11], steps = SIZES[(n + 3) % 9];
    double *u = doubles(m * n), *v = doubles(m * n);
    waves(steps, m, n, u, v);
    SHOW(u, m * n), SHOW(v, m * n);
    SHOW(diffuse(steps, n, floats(n * n * n), floats(n * n * n)), n * n * n);
  }
}
