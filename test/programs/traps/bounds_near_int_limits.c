// A short stencil sits at the ends of the int range, where 32-bit tile bounds overflow.
#include "traps/harness.h"
#include <limits.h>
enum { N = 203 };
static uint32_t a[N + 1][N + 1];

NOINLINE void kernel(int lo, int hi) {
  for (int t = hi - 5; t < hi; t++)
  // REMARK: transformed
    for (int j = lo + 1; j < hi; j++)
      for (int i = lo + 1; i < hi; i++)
        a[i - lo][j - lo] += a[i - lo - 1][j - lo] * 3 + a[i - lo][j - lo + 1] + (uint32_t)t;
}

int main(void) {
  static const int starts[] = {0, INT_MAX - N, INT_MIN, INT_MAX / 2 - 100, -100};
  for (size_t c = 0; c < COUNT(starts); c++) {
    fill(a, sizeof a, c);
    kernel(opaque(starts[c]), opaque(starts[c] + N));
    show("window", hash(a, sizeof a));
  }
}
