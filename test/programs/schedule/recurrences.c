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

KERNEL void align(int m, int n, const int *a, const int *b, int *cost) {
  // REMARK: vectorized
  for (int y = 1; y < m; y++)
    for (int x = 1; x < n; x++) {
      int swap = cost[(y - 1) * n + x - 1] + (a[y] != b[x]), up = cost[(y - 1) * n + x], left = cost[y * n + x - 1];
      int gap = (up < left ? up : left) + 1;
      cost[y * n + x] = swap < gap ? swap : gap;
    }
}

KERNEL void count_paths(int m, int n, unsigned **paths) {
  // REMARK: vectorized
  for (int y = 1; y < m; y++)
    for (int x = 1; x < n; x++)
      paths[y][x] = paths[y - 1][x] * 3 + paths[y][x - 1] * 5;
}

KERNEL double largest_change(int n, double *u) {
  double largest = 0;
  // REMARK: skewed
  for (int y = 1; y < n; y++)
    for (int x = 1; x < n; x++) {
      double next = (u[(y - 1) * n + x] + u[y * n + x - 1]) / 2.1;
      largest = fmax(largest, fabs(next - u[y * n + x]));
      u[y * n + x] = next;
    }
  return largest;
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
    int *table = ints(m * n, 50);
    align(m, n, ints(m, 3), ints(n, 3), table);
    SHOW(table, m * n);
    unsigned *rows[m + 1];
    for (int row = 0; row < m; row++)
      rows[row] = (unsigned *)table + (m - 1 - row) * n;
    count_paths(m, n, rows);
    SHOW(table, m * n);
    printf("%a\n", largest_change(n, u));
    SHOW(u, n * n), SHOW(out, m * n), SHOW(y, m), SHOW(cost, n * n);
  }
}
