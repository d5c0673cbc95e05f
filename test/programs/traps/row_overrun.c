// The column index runs outside the row, so a[i * lda + j] is not a two-dimensional access.
#include "traps/harness.h"
enum { N = 200 };
static uint32_t pool[(N + 4) * N];

NOINLINE void kernel(long n, long first, long m, long lda, uint32_t *a) {
  // REMARK: transformed
  for (long j = first; j < m; j++)
    for (long i = 0; i < n; i++) a[i * lda + j] = a[i * lda + j] * 5 + (uint32_t)(i + 2 * j);
}

int main(void) {
  static const long cases[][3] = {{0, N, N}, {0, N + 1, N}, {-1, N, N}, {0, N, 7}, {0, 2 * N, N}};
  for (size_t c = 0; c < COUNT(cases); c++) {
    fill(pool, sizeof pool, c);
    kernel(opaque(N), cases[c][0], cases[c][1], cases[c][2], pool + N);
    show("shape", hash(pool, sizeof pool));
  }
}
