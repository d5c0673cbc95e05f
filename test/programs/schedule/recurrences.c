// Recurrences are skewed, or run several independent rows at once.
// TARGETS: native x86-64-v3
// OPTIONS: --force
// OPTIONS: --force --tile-size=5 --parallel
#include "data.h"

KERNEL void relax(int n, double *u, const double *f) {
  // REMARK: skewed
  for (int y = 1; y < n - 1; y++)
    for (int x = 1; x < n - 1; x++)
      u[y * n + x] = (u[(y - 1) * n + x + 1] + u[y * n + x - 1] + u[(y + 1) * n + x] - f[y * n + x]) / 3.1;
}

KERNEL void smooth_rows(int m, int n, const float *in, float *out) {
  // REMARK: jammed
  for (int y = 0; y < m; y++) {
    float last = 0, before = 0;
    for (int x = 0; x < n; x++) {
      float next = 0.3f * in[y * n + x] + 0.9f * last - 0.2f * before;
      before = last;
      out[y * n + x] = last = next;
    }
  }
}

KERNEL void apply(int m, int n, const double *a, const double *x, double *y) {
  // REMARK: jammed
  for (int r = 0; r < m; r++) {
    double sum = 0;
    for (int c = 0; c < n; c++)
      sum += a[r * n + c] * x[c];
    y[r] = sum;
  }
}

KERNEL void cheapest_split(int n, int *cost) {
  // REMARK: transformed
  for (int first = n - 2; first >= 0; first--)
    for (int last = first + 1; last < n; last++)
      for (int cut = first; cut < last; cut++) {
        int both = cost[first * n + cut] + cost[(cut + 1) * n + last];
        cost[first * n + last] = both < cost[first * n + last] ? both : cost[first * n + last];
      }
}

int main(void) {
  EACH_SIZE(n) {
    int m = SIZES[(n + 3) % 11];
    double *u = doubles(n * n), *y = doubles(m);
    float *out = floats(m * n);
    int *cost = ints(n * n, 1000);
    relax(n, u, doubles(n * n));
    smooth_rows(m, n, floats(m * n), out);
    apply(m, n, doubles(m * n), doubles(n), y);
    cheapest_split(n, cost);
    SHOW(u, n * n), SHOW(out, m * n), SHOW(y, m), SHOW(cost, n * n);
  }
}
