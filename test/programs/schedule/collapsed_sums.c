// The sums of a collapsed loop live in their results, in partial rows too, so they need no scratch of the problem's size.
// OPTIONS: --count-runs
// TARGETS: x86-64-v3
#include "guard/runs.h"

KERNEL void product(long first, long end, long n, long depth, const unsigned *a, const unsigned *b, unsigned *c) {
  // REMARK: jammed
  for (long at = first; at < end; at++) {
    unsigned sum = 0;
    for (long k = 0; k < depth; k++) sum = 3 * sum + a[at / n * depth + k] * b[k * n + at % n];
    c[at] = sum;
  }
}

// The result's pointer is bumped, and either side of a test for null has a loop.
KERNEL void gradient(long count, long n, long depth, const unsigned *a, unsigned *c, unsigned *totals) {
  // REMARK: vectorized
  for (long at = 0; at < count; at++, c++) {
    if (totals) totals[at] += 1;
    for (long k = 0; k < depth; k++) *c = 3 * *c + a[at / n * depth + k] * a[k * n + at % n];
  }
}

static unsigned totals[100000];

enum { N = 1100, DEPTH = 25 };
static unsigned a[N * DEPTH], b[DEPTH * N], c[N * N];

MAIN {
  fill(a, sizeof a), fill(b, sizeof b);
  RUNS(1, product(7, N * N - 9, N, DEPTH, a, b, c));
  show("partial rows", c, sizeof c);
  RUNS(0, product(0, N * 100, N, DEPTH, c, b, c));
  show("in place", c, sizeof c);
  RUNS(1, gradient(100000, 300, DEPTH, a, c, 0));
  RUNS(1, gradient(100000, 300, DEPTH, a, c, totals));
  show("gradient", c, sizeof c), show("totals", totals, sizeof totals);
}
