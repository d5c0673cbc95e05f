// Rows may lie in any order and between each other, but a written row may share nothing.
// TARGETS: native neon
// OPTIONS: --force --count-runs
#include "guard/runs.h"

enum { N = 37 };
static unsigned pool[3 * N * N], *rows[3 * N];

KERNEL void product(int n, unsigned **c, unsigned **a, unsigned **b) {
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      for (int k = 0; k < n; k++) c[i][j] = c[i][j] * 3 + a[i][k] * b[k][j];
}

// Row i has only i + 1 elements, and the next row follows at once.
KERNEL void triangle(int n, unsigned **t) {
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = j; i < n; i++) t[i][j] = t[i][j] * 7 + i;
}

HELPER void run(int passes, int step, int changed, unsigned *to) {
  fill(pool, sizeof pool);
  for (int i = 0; i < 3 * N; i++) rows[i] = pool + i * step % (3 * N) * N;
  if (to) rows[changed] = to;
  RUNS(passes, product(N, rows, rows + N, rows + 2 * N));
  show("product", pool, sizeof pool);
}

int main(void) {
  run(1, 1, 0, 0);
  run(1, 3 * N - 1, 0, 0);
  run(1, 43, 0, 0);
  run(1, 1, N + 4, pool + (2 * N + 9) * N);
  run(0, 1, 20, pool + 19 * N);
  run(0, 1, 20, pool + 20 * N + 1);
  run(0, 43, N - 1, pool + 43 * N - 1);
  run(0, 43, 3 * N - 1, pool + N - 1);

  for (int shortfall = 0; shortfall < 2; shortfall++) {
    for (int i = 0; i < N; i++) rows[i] = pool + i * (i + 1) / 2 - (i == N - 1 ? shortfall : 0);
    RUNS(!shortfall, triangle(N, rows));
    show("triangle", pool, sizeof pool);
  }
}
