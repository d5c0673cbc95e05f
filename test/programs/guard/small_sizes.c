// Without --force, a product too small to gain takes the original loops.
// TARGETS: x86-64-v3
// OPTIONS: --count-runs
#include "guard/runs.h"

enum { N = 150 };
static unsigned a[N * N], b[N * N], c[N * N];

KERNEL void product(int n, unsigned *z, const unsigned *x, const unsigned *y) {
  // REMARK: transformed
  // PLAN: the guard checks that there is enough work
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) z[i * n + j] += x[i * n + k] * y[k * n + j];
}

int main(void) {
  fill(a, sizeof a);
  fill(b, sizeof b);
  RUNS(0, product(2, c, a, b));
  RUNS(1, product(N, c, a, b));
  show("c", c, sizeof c);
}
