// Counters and temporaries are read after the nest, also when a loop or branch never ran.
// RUNS: listed
#include "traps/harness.h"
enum { N = 200 };
static uint32_t a[N][N], b[N][N];

NOINLINE uint64_t kernel(int n, int m, int diagonal) {
  int i = -5, j = -6;
  uint32_t last = 11, before = 12, picked = 13;
  // REMARK: transformed
  for (j = 0; j < m; j++)
    for (i = j; i < n; i++) {
      before = last;
      last = a[i][j] * 3 + b[i][j];
      a[i][j] = last;
      if (i - j == diagonal) picked = last;
    }
  return mix(mix(mix(mix((uint64_t)i, (uint64_t)j), last), before), picked);
}

int main(void) {
  static const int cases[][3] = {{N, N, 3}, {N, 0, 0}, {0, N, 0}, {1, 1, 0}, {90, N, 150}, {-4, -4, 0}};
  fill(b, sizeof b, 1);
  for (size_t c = 0; c < COUNT(cases); c++) {
    uint64_t scalars = kernel(cases[c][0], cases[c][1], cases[c][2]);
    show("live", mix(scalars, hash(a, sizeof a)));
  }
}
