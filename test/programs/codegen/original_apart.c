// A function that is only a nest sends small sizes, failed guards and its other paths to a copy of its original code.
// TARGETS: x86-64-v3 neon
// OPTIONS: --count-runs
// IR: @product.original(
// IR-NOT: @logged.original(
#include "guard/runs.h"

enum { N = 150 };
static unsigned a[N * N], b[N * N], c[N * N], calls;

// Some arguments are on the stack, and without a depth LLVM has other loops.
KERNEL unsigned product(int m, int n, int depth, unsigned *z, const unsigned *x, const unsigned *y, unsigned scale,
                        unsigned first, short last) {
  // REMARK: transformed
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      unsigned sum = first;
      for (int k = 0; k < depth; k++) sum += x[i * depth + k] * y[k * n + j];
      z[i * n + j] = sum * scale;
    }
  return z[0] + last;
}

// Starting over would count the call twice.
KERNEL void logged(int n, unsigned *z, const unsigned *x, const unsigned *y) {
  calls++;
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) z[i * n + j] += x[i * n + k] * y[k * n + j];
}

MAIN {
  fill(a, sizeof a);
  fill(b, sizeof b);
  RUNS(0, printf("%u\n", product(2, 2, 2, c, a, b, 3, 5, -7)));
  RUNS(0, printf("%u\n", product(0, N, N, c, a, b, 3, 5, -7)));
  RUNS(0, printf("%u\n", product(2, 2, 0, c, a, b, 3, 5, -7)));
  RUNS(1, printf("%u\n", product(N, N, N, c, a, b, 3, 5, -7)));
  RUNS(0, printf("%u\n", product(N, N, N, c, c, b, 3, 5, -7)));
  RUNS(0, logged(2, c, a, b));
  RUNS(1, logged(N, c, a, b));
  show("c", c, sizeof c);
  printf("%u\n", calls);
}
