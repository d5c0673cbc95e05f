// Without --force, a nest too small to gain takes the original loops.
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

// The order stays, but finding the winner among the lanes takes time.
KERNEL int largest(int n, const unsigned *x) {
  int at = 0;
  unsigned best = 0;
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    if (x[i] > best) best = x[i], at = i;
  return at;
}

int main(void) {
  fill(a, sizeof a);
  fill(b, sizeof b);
  RUNS(0, product(2, c, a, b));
  RUNS(1, product(N, c, a, b));
  show("c", c, sizeof c);
  RUNS(0, printf("%d\n", largest(20, a)));
  RUNS(1, printf("%d\n", largest(N * N, a)));
}
