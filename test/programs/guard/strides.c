// One check accepts strides of any order and sign, as long as no two subscripts meet.
// OPTIONS: --force --count-runs
#include "guard/runs.h"

enum { N = 9, M = 20 };
static unsigned pool[8 * N * M];

KERNEL void update(long n, long m, long down, long across, unsigned *a) {
  // REMARK: transformed
  // PLAN: name distinct elements
  for (long j = 0; j < m; j++)
    for (long i = 0; i < n; i++) a[i * down + j * across] = 5 * a[i * down + j * across] + (unsigned)(i + 2 * j);
}

int main(void) {
  static const int cases[][4] = {
      {N, M, 1, 1},      {N, 1, N, 1},  {N, M + 3, 1, 1}, {N, -M, 1, 1},    {N, 2 * M - 1, -2, 1}, {N, -1, -N, 1},
      {1, 0, 1, 1},      {N, M - 1, 1, 0}, {N, 1, N - 1, 0}, {N, 1 - M, 1, 0}, {N, 0, 1, 0},          {N, 3, 3, 0},
  };
  for (int at = 0; at < 12; at++) {
    fill(pool, sizeof pool);
    RUNS(cases[at][3], update(cases[at][0], M, cases[at][1], cases[at][2], pool + 4 * N * M));
    show("pool", pool, sizeof pool);
  }
}
