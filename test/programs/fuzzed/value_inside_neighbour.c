// LLVM unrolls the outer loop, and a row pointer that is loaded inside one nest then serves the next.
// TARGETS: sve
// RUNS: listed
// FLAGS: -O3 -fno-strict-aliasing
#include "guard/runs.h"

struct cell {
  unsigned long first, second;
};

KERNEL void rows(unsigned n, unsigned m, unsigned long *a, struct cell **b, unsigned long **c) {
  for (unsigned i = 0; i < 3; i++)
    // REMARK: transformed
    for (unsigned j = 0; j < m - 1; j++) {
      b[i][j + 2].second = c[i][j] + a[j];
      for (unsigned k = 2 * i; k <= n - 1; k++) {
        b[i][j + 1].second += c[i + 1][j];
        b[k][i + 2].first |= b[i][j].first;
      }
    }
}

int main(void) {
  static struct cell cells[12][20], *b[12];
  static unsigned long words[12][20], *c[12];
  fill(cells, sizeof cells), fill(words, sizeof words);
  for (int i = 0; i < 12; i++) b[i] = cells[i], c[i] = words[i];
  for (volatile unsigned n = 1; n < 12; n += 3) rows(n, n + 4, words[11], b, c), show("rows", cells, sizeof cells);
}
