// A freestanding build gets new code that calls neither an allocator nor a threading runtime.
// FLAGS: -ffreestanding
// OPTIONS: --force --count-runs
// OPTIONS: --force --count-runs --parallel
// IR-NOT: @malloc
// IR-NOT: @GOMP_parallel
// IR-NOT: @__errno_location
// RUNS: listed
#include "guard/runs.h"

enum { N = 230 };
static unsigned a[N * N], b[N * N], c[N * N];

KERNEL void product(int n, unsigned *z, const unsigned *x, const unsigned *y) {
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) z[i * n + j] += x[i * n + k] * y[j * n + k];
}

int main(void) {
  fill(a, sizeof a);
  fill(b, sizeof b);
  RUNS(1, product(N, c, a, b));
  show("c", c, sizeof c);
}
