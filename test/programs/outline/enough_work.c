// Without --force, threads start only where the run-time sizes give them enough work.
// OPTIONS: --parallel
// IR: @GOMP_parallel
#include "guard/runs.h"

enum { N = 200 };
static unsigned a[N * N], b[N * N], c[N * N];

KERNEL void product(int n, unsigned *z, const unsigned *x, const unsigned *y) {
  // REMARK: in parallel
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) z[i * n + j] += x[i * n + k] * y[k * n + j];
}

int main(void) {
  fill(a, sizeof a);
  fill(b, sizeof b);
  static const int sizes[] = {N, 3, 40};
  for (int at = 0; at < 3; at++) {
    product(sizes[at], c, a, b);
    show("c", c, sizeof c);
  }
}
