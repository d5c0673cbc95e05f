// An array that each iteration allocates is a variable, unless its address or its contents outlive the iteration.
// OPTIONS: --count-runs
// TARGETS: x86-64-v3
#include "guard/runs.h"

#define SYSTEM long sides, long n, const unsigned *l, const unsigned *b, unsigned *x
#define SOLVE(first) \
  for (long i = first; i < n; i++) { \
    unsigned sum = b[s * n + i]; \
    for (long k = 0; k < i; k++) sum = 3 * sum - l[i * n + k] * y[k]; \
    y[i] = sum; \
  } \
  for (long i = 0; i < n; i++) x[s * n + i] = y[i] + 1

KERNEL void on_the_stack(SYSTEM) {
  // REMARK: vectorized
  for (long s = 0; s < sides; s++) {
    unsigned y[n];
    SOLVE(0);
  }
}

KERNEL int on_the_heap(SYSTEM, size_t bytes) {
  // REMARK: vectorized
  for (long s = 0; s < sides; s++) {
    unsigned *y = malloc(bytes);
    if (!y) return -1;
    SOLVE(0);
    free(y);
  }
  return 0;
}

KERNEL void zeroed(SYSTEM) {
  // REMARK: vectorized
  for (long s = 0; s < sides; s++) {
    unsigned *y = calloc(n, sizeof *y);
    SOLVE(2);
    free(y);
  }
}

KERNEL void handed_out(SYSTEM, unsigned **last) {
  // MISSED: is not simply filled and then read within one iteration
  for (long s = 0; s < sides; s++) {
    unsigned *y = malloc(n * sizeof *y);
    SOLVE(0);
    if (b[s] == b[sides - 1]) *last = y;
    else free(y);
  }
}

KERNEL unsigned *handed_on(SYSTEM) {
  unsigned *before = calloc(n, sizeof *before);
  // MISSED: left alone
  for (long s = 0; s < sides; s++) {
    unsigned *y = malloc(n * sizeof *y);
    for (long i = 0; i < n; i++) y[i] = before[n - 1 - i] + b[s * n + i];
    free(before);
    before = y;
  }
  return before;
}

// Only the last sum counts, so its step is peeled off. That step's counter also picks an element.
KERNEL unsigned last_sum(SYSTEM) {
  unsigned sum = 0;
  // REMARK: vectorized
  for (long s = 0; s < n; s++) {
    unsigned y[n];
    for (long i = 0; i < n; i++) y[i] = l[i] * s;
    sum = 0;
    for (long i = 0; i < n; i++)
      for (long k = 0; k < sides; k++) {
        unsigned term = b[k] * y[i] + y[s];
        x[i * sides + k] += term, sum += term;
      }
  }
  return sum;
}

// The last line is peeled off to leave `row` as it was, and reads what earlier lines have noted.
KERNEL void across_lines(SYSTEM, unsigned *row) {
  // REMARK: vectorized
  for (long turn = 0; turn < n / 32; turn++) {
    unsigned y[sides];
    for (long s = 0; s < sides; s++) {
      for (long i = 0; i < n; i++) row[i] = b[i * sides + s] + turn;
      y[s] = l[s] * (turn + 1);
      for (long i = 0; i < n; i++) x[i * sides + s] += row[n - 1 - i] * y[s / 2];
    }
  }
}

enum { SIDES = 203, N = 71 };
static unsigned l[N * N], b[SIDES * N], x[SIDES * N], row[N], *last;

MAIN {
  fill(l, sizeof l), fill(b, sizeof b);
  RUNS(1, on_the_stack(SIDES, N, l, b, x));
  show("stack", x, sizeof x);
  RUNS(0, on_the_stack(SIDES - 1, N, l, x, x + N));
  show("overlap", x, sizeof x);
  RUNS(1, printf("%d\n", on_the_heap(SIDES, N, l, b, x, N * sizeof *x)));
  show("heap", x, sizeof x);
  RUNS(0, printf("%d\n", on_the_heap(SIDES, N, l, b, x, -1)));
  RUNS(1, zeroed(SIDES, N, l, b, x));
  show("zeroed", x, sizeof x);
  printf("%u\n", last_sum(SIDES, N, l, b, x));
  show("last sum", x, sizeof x);
  RUNS(1, across_lines(SIDES, N, l, b, x, row));
  show("across lines", x, sizeof x), show("row", row, sizeof row);
  handed_out(SIDES, N, l, b, x, &last);
  show("handed out", last, N * sizeof *last);
  show("handed on", handed_on(SIDES, N, l, b, x), N * sizeof *x);
}
