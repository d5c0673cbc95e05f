// Without --force, a nest too small to gain takes the original loops.
// TARGETS: x86-64-v3
// OPTIONS: --count-runs
#include "guard/runs.h"

enum { N = 150, LONG_ROW = 1000 };
static unsigned a[N * N], b[N * N], c[N * N];

KERNEL void product(int n, unsigned *z, const unsigned *x, const unsigned *y) {
  // REMARK: transformed
  // PLAN: the guard checks that there is enough work
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) z[i * n + j] += x[i * n + k] * y[k * n + j];
}

// The order stays, but finding the winner among the lanes takes time.
KERNEL int largest(int n, const unsigned *x) {
  int at = 0;
  unsigned best = 0;
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    if (x[i] > best) best = x[i], at = i;
  return at;
}

// The guard looks at each row, which the shortest do not repay.
KERNEL void shift_rows(int n, int m, float **x, float **y) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      x[i][j] += x[i][j];
      x[i][j + 1] += y[i][j + 3] + y[i][j];
    }
}

// No row is ever long enough.
KERNEL void pairs(long n, long m, float **x, float **y) {
  // MISSED: left alone
  for (long i = 0; i < n; i++) {
    x[i][1] += x[i][1] - x[i][0];
    if (i < m - 1) y[i + 1] = y[i];
  }
}

HELPER void tables(void) {
  static float cells[2][N][LONG_ROW + 3], *rows[2][N];
  for (int i = 0; i < 2 * N; i++) rows[i / N][i % N] = cells[i / N][i % N], cells[i / N][i % N][1] = i;
  RUNS(0, shift_rows(N, 2, rows[0], rows[1]));
  RUNS(1, shift_rows(N, LONG_ROW, rows[0], rows[1]));
  RUNS(0, pairs(N, N, rows[0], rows[1]));
  show("cells", cells, sizeof cells);
}

int main(void) {
  tables();
  fill(a, sizeof a);
  fill(b, sizeof b);
  RUNS(0, product(2, c, a, b));
  RUNS(1, product(N, c, a, b));
  show("c", c, sizeof c);
  RUNS(0, printf("%d\n", largest(20, a)));
  RUNS(1, printf("%d\n", largest(N * N, a)));
}
