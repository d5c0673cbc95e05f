// A loop-invariant division would trap, but the iterations that contain it never run.
#include "traps/harness.h"
enum { N = 200 };
static uint32_t a[N][N];

NOINLINE void kernel_signed(int n, int start, int total, int parts) {
  // REMARK: transformed
  for (int j = 0; j < n; j++) {
    a[0][j] += 1;
    if (j >= start)
      for (int i = 0; i < total / parts; i++) a[i][j] = a[i][j] * 3 + (uint32_t)(total % parts);
  }
}
NOINLINE void kernel_unsigned(long n, long m, unsigned long total, unsigned long parts) {
  // REMARK: transformed
  for (long j = 0; j < n; j++)
    for (long i = 0; i < m; i++) a[i][j] += a[i + total / parts][j];
}

int main(void) {
  static const int cases[][3] = {{0, 3 * N + 1, 3}, {N, 5, 0}, {N, INT32_MIN, -1}, {N / 2, -N, -2}};
  for (size_t c = 0; c < COUNT(cases); c++) {
    fill(a, sizeof a, c);
    kernel_signed(opaque(N), cases[c][0], cases[c][1], cases[c][2]);
    kernel_unsigned(opaque(N), opaque(N - 5), opaque(10), opaque(2));
    kernel_unsigned(opaque(N), opaque(0), opaque(10), opaque(0));
    show("divisor", hash(a, sizeof a));
  }
}
