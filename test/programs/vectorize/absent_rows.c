// A mask does not cover the pointer to a row, which the table may not have where no lane runs.
// TARGETS: native x86-64-v3 sve
// FLAGS: -O3
// FLAGS: -Os
#include "vectorize/lengths.h"

// The last row has no cell beyond the diagonal, and no row below it.
KERNEL void add_below(int n, float **rows, float *restrict out) {
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      out[i * n + j] += 1;
      if (j > i)
        out[i * n + j] += rows[i + 1][j];
    }
}

HARNESS float **table(int n) {
  float *cells = floats(n * n), **rows = bytes(n * sizeof *rows);
  for (int i = 0; i < n; i++)
    rows[i] = cells + i * n;
  // Addresses differ between runs.
  taken_bytes[taken - 1] = 0;
  return rows;
}

MAIN { CHECK_UP_TO(129, add_below(n, table(n), floats(n * n))); }
