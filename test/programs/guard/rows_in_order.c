// Tables whose rows ascend or descend are compared in place, at any width. Others are sorted only if the work repays it.
// TARGETS: native x86-64
// OPTIONS: --force --count-runs
#include "guard/runs.h"

enum { N = 301, THIN = 3, WIDE = 1000 };
static unsigned cells[2 * N * WIDE], *c[N], *a[N];

KERNEL void update(int n, int m, unsigned **c, unsigned **a, const unsigned *weights) {
  // REMARK: transformed
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) c[i][j] = c[i][j] * 3 + a[i][j] * weights[j];
}

// The first and the last row of `a` are narrower than the others. LLVM loads `a[1]` before the nest.
KERNEL void cross(int n, int m, unsigned **c, unsigned **a) {
  // REMARK: transformed
  for (int j = 1; j < m - 1; j++)
    for (int i = 1; i < n - 1; i++) c[i][j] = a[i - 1][j] + 2 * a[i + 1][j] + 3 * a[i][j - 1] + 4 * a[i][j + 1];
}

// Row i goes to place `first + i * step`, round the end of `cells`.
HELPER void place(unsigned **table, int width, int first, int step) {
  for (int i = 0; i < N; i++) table[i] = cells + (first + i * (2 * N + step)) % (2 * N) * width;
}

HELPER void run(int passes, int width, const unsigned *weights) {
  static unsigned own[WIDE] = {3, 5, 7};
  fill(cells, 2 * N * width * sizeof *cells);
  RUNS(passes, update(N, width, c, a, weights ? weights : own));
  if (!weights) RUNS(passes, cross(N, width, c, a));
  show("cells", cells, 2 * N * width * sizeof *cells);
}

MAIN {
  for (int turns = 1; turns <= 2; turns++)
    for (int way = 0; way < 4; way++) {
      int c_falls = way & 1, a_falls = way >> 1, last = turns * (N - 1);
      place(c, THIN, c_falls * last, c_falls ? -turns : turns);
      place(a, THIN, (turns == 1 ? N : 1) + a_falls * last, a_falls ? -turns : turns);
      run(1, THIN, 0);
      run(1, THIN, a[N / 2]);
      run(0, THIN, c[N / 2] + 2);
      // A row reaches into one of the other table, or of its own, near either end or in the middle.
      for (int row = 1; row < N - 1; row += (N - 3) / 2) {
        unsigned *kept = c[row];
        c[row] = a[row] - 1, run(0, THIN, a[0]);
        c[row] = c[row - 1] + (c_falls ? 1 - THIN : THIN - 1), run(0, THIN, a[0]);
        c[row] = kept;
      }
    }

  // Rows that are only read need no order while their hull is apart.
  place(c, THIN, 0, 1);
  for (int i = 0; i < N; i++) a[i] = cells + (N + i * 97 % N) * THIN;
  run(1, THIN, 0);

  for (int width = THIN; width <= WIDE; width += WIDE - THIN) {
    place(c, width, 0, 194), place(a, width, 1, 194);
    run(width == WIDE, width, 0);
  }
}
