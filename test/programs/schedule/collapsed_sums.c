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

enum { N = 1100, DEPTH = 25 };
static unsigned a[N * DEPTH], b[DEPTH * N], c[N * N];

MAIN {
  fill(a, sizeof a), fill(b, sizeof b);
  RUNS(1, product(7, N * N - 9, N, DEPTH, a, b, c));
  show("partial rows", c, sizeof c);
  RUNS(0, product(0, N * 100, N, DEPTH, c, b, c));
  show("in place", c, sizeof c);
}
