// What LLVM has made of the source before the pass runs.
// OPTIONS: --force --count-runs
#include "guard/runs.h"

enum { N = 21 };

KERNEL void block_operations(int n, unsigned *restrict a, unsigned *restrict b, unsigned *restrict c) {
  // REMARK: transformed
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++) c[i * n + j] = 0;
    for (int j = 0; j < n; j++) b[i * n + j] = a[i * n + j];
    for (int j = n - 1; j > 0; j--) a[i * n + j] = a[i * n + j - 1];
    for (int j = 0; j < n; j++) c[i * n + j] += a[i * n + j] * b[i * n + j];
  }
}

KERNEL void carried_loads(int n, unsigned a[restrict][N]) {
  // REMARK: reordered
  for (int j = 0; j < n; j++)
    for (int i = 1; i < n - 1; i++) a[i][j] = a[i - 1][j] + 3 * a[i][j] + a[i + 1][j];
}

KERNEL void unswitched(int n, int is_transposed, const unsigned *a, unsigned *b) {
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      if (is_transposed) b[i * n + j] += a[j * n + i];
      else b[i * n + j] ^= a[i * n + j];
}

KERNEL void scaled(int n, float beta, const unsigned *a, unsigned *b) {
  // REMARK: transformed
  for (int j = 0; j < n; j++) {
    if (beta == 0) memset(b + j * n, 0, n * sizeof *b);
    else if (beta != 1)
      for (int i = 0; i < n; i++) b[j * n + i] *= 5;
    for (int k = 0; k < n; k++)
      for (int i = 0; i < n; i++) b[j * n + i] += a[j * n + k] * a[k * n + i];
  }
}

KERNEL void unrolled(int n, const unsigned *a, unsigned *b) {
  // REMARK: reordered
  for (int j = 1; j < n - 1; j++)
    for (int i = 1; i < n - 1; i++)
      for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++) b[i * n + j] = b[i * n + j] * 3 + a[(i + y) * n + j + x];
}

static unsigned a[N][N], b[N * N], c[N * N];

MAIN {
  fill(a, sizeof a);
  RUNS(1, block_operations(N, *a, b, c));
  RUNS(1, carried_loads(N, a));
  RUNS(1, unswitched(N, 0, *a, b));
  RUNS(1, unswitched(N, 1, *a, b));
  for (int beta = 0; beta < 3; beta++) RUNS(1, scaled(N, beta, *a, b));
  RUNS(1, unrolled(N, b, c));
  show("a", a, sizeof a), show("b", b, sizeof b), show("c", c, sizeof c);
}
