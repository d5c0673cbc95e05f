// Any number of threads gives the same bits, also for uneven work, packed operands and loops shorter than the team.
// TARGETS: native x86-64
// OPTIONS: --force --count-runs --parallel
// OPTIONS: --force --count-runs --parallel --tile-size=4
// THREADS: 1 2 7 40
// IR: @GOMP_parallel
#include "guard/runs.h"

enum { N = 101 };
static unsigned a[N * N], b[N * N], c[N * N];

KERNEL void triangle(int n, unsigned *z, const unsigned *x, const unsigned *y) {
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++)
      for (int k = 0; k < n; k++) z[i * n + j] = z[i * n + j] * 3 + x[i * n + k] * y[j * n + k];
}

int main(void) {
  fill(a, sizeof a);
  fill(b, sizeof b);
  static const int sizes[] = {N, 2, 3, 33, 64};
  for (int at = 0; at < 5; at++) {
    RUNS(1, triangle(sizes[at], c, a, b));
    show("c", c, sizeof c);
  }
}
