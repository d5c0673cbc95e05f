// One nest's result is the next one's size and operand, and both sit in a loop that cannot be modelled.
// FLAGS: -O3
// FLAGS: -O2 -g
// OPTIONS: --force --count-runs
#include "guard/runs.h"

enum { N = 24 };
static unsigned a[N * N], b[N * N];

KERNEL unsigned rounds(int n, unsigned *x, unsigned *y) {
  unsigned total = 1;
  for (int round = 0; round < 3; round++) {
    // REMARK: transformed
    for (int j = 0; j < n; j++)
      for (int i = 0; i < n; i++) total += (y[i * n + j] ^= x[i * n + j]) + round;
    int rows = total % n + 1;
    // REMARK: transformed
    for (int j = 0; j < n; j++)
      for (int i = 0; i < rows; i++) x[i * n + j] = x[i * n + j] * total + 1;
    printf("%u\n", total);
  }
  return total;
}

int main(void) {
  fill(a, sizeof a);
  RUNS(6, printf("%u\n", rounds(N, a, b)));
  RUNS(3, printf("%u\n", rounds(N - 1, a, a + 1)));
  show("a", a, sizeof a);
  show("b", b, sizeof b);
}
