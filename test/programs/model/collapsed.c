// Single loops that find a row and a column by dividing their counter, from any first position to any last.
// OPTIONS: --force --count-runs
#include "guard/runs.h"

// One thread's share of a product under `collapse(2)`.
KERNEL void share(long first, long last, int n, const unsigned *a, const unsigned *b, unsigned *c) {
  // REMARK: vectorized
  for (long at = first; at <= last; at++) {
    int i = at / n, j = at - at / n * n;
    for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
  }
}

KERNEL void transposed(int m, int n, const unsigned *in, unsigned *out) {
  // REMARK: transformed
  for (int at = 0; at < m * n; at++) out[at % n * m + at / n] = in[at] + at / n;
}

// Each cell needs the old value of the next, also across the end of a row.
KERNEL void running(unsigned count, unsigned n, const unsigned *in, unsigned *out) {
  // REMARK: transformed
  for (unsigned at = 1; at < count; at++) out[at] = out[at + 1] * in[at / n] + in[at % n];
}

KERNEL void stretched(int first, int end, int by, const unsigned *in, unsigned *out) {
  // REMARK: transformed
  for (int at = first; at < end; at++) out[at] += in[at / by];
}

// As flang counts: from zero, and from the last digit.
KERNEL void planes(unsigned first, unsigned count, unsigned m, unsigned n, const unsigned *in, unsigned *out) {
  // REMARK: transformed
  for (unsigned done = 0; done < count; done++) {
    unsigned at = first + done, x = at % n, y = at / n % m, z = at / n / m;
    out[(z * n + x) * m + y] += in[done] * y;
  }
}

static unsigned a[100 * 100], b[100 * 100], c[100 * 100];

MAIN {
  fill(a, sizeof a), fill(b, sizeof b - 4);
  for (int n = 1; n < 20; n += 6)
    for (int first = 0; first < n * n; first += 1 + n * n / 7)
      for (int last = first; last < n * n; last += 1 + n * n / 9) {
        RUNS(1, share(first, last, n, a, b, c));
        RUNS(1, stretched(first, last + 1, n, a, c));
        RUNS(1, planes(first, last - first + 1, 3, n / 3 + 1, a, c));
        running(last, n, a, c);
        show("c", c, sizeof *c * n * n);
      }
  for (int n = 1; n < 24; n += 5) RUNS(1, transposed(24 - n, n, a, c));
  RUNS(1, share(17, 9950, 100, a, b, c));
  // Division rounds towards zero, so negative positions are no rows.
  RUNS(0, stretched(-9, 30, 4, a + 9, c + 9));
  RUNS(0, stretched(0, 30, -4, a + 9, c));
  transposed(-3, -5, a, c + 100);
  RUNS(0, share(0, 80, 9, a, c, c));
  show("c", c, sizeof c);
}
