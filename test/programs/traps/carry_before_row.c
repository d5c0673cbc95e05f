// Rescales the first rows, then takes differences along the next, starting from the old last cell of the row before it.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
#include "traps/harness.h"
enum { N = 256 };
double grid[N][N], out[N][N];

NOINLINE void differences(long k, int rounds) {
  double before = grid[k - 1][N - 1];
  // REMARK: transformed
  for (int t = 0; t < rounds; t++) {
    for (int j = 0; j < N; j++) grid[k - 1][j] += 1;
    double previous = before;
    for (int j = 0; j < N; j++) {
      double value = grid[k][j];
      out[j][t] = value - previous;
      previous = value;
    }
  }
}

int main(void) {
  fill_f64(grid[0], N * N, 1);
  differences(opaque(5), opaque(N));
  show("differences", hash_f64(out[0], N * N));
}
