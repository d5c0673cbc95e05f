// Unsigned bounds, guards and subscripts pass through zero or have their top bit set.
#include "traps/harness.h"
enum { N = 200 };
static uint32_t a[N][N], b[N][N];

NOINLINE void kernel_span(uint32_t from, uint32_t to) {
  // REMARK: transformed
  for (uint32_t j = 0; j < N; j++)
    for (uint32_t i = from; i != to; i++) a[i - from][j] += b[j][i - from] + i;
}
NOINLINE void kernel_guard(size_t n, size_t low, size_t width) {
  // REMARK: transformed
  for (size_t j = 0; j < n; j++)
    for (size_t i = n - 1; i < n; i--)
      if (i - low < width) a[i][j] = a[i][j] * 3 + b[i][j];
}

int main(void) {
  static const uint32_t froms[] = {0, 0x7fffffb0u, 0xffffffb0u, 0xffffffffu};
  static const size_t guards[][2] = {{0, N}, {50, 60}, {SIZE_MAX - 9, 40}, {70, SIZE_MAX - 20}};
  fill(b, sizeof b, 1);
  for (size_t c = 0; c < COUNT(froms); c++) {
    kernel_span(opaque(froms[c]), opaque(froms[c] + N));
    kernel_guard(opaque(N), guards[c][0], guards[c][1]);
    show("wrap", hash(a, sizeof a));
  }
}
