// A scalar that is passed between distributed loops needs a tile's worth of copies, so the new loops still run where
// one copy for each iteration would be far more than the scratch that they may use.
// TARGETS: native x86-64-v3
// OPTIONS:
// OPTIONS: --force
// OPTIONS: --force --parallel
#include "data.h"

// The sum fixes the order of the pairs, so only the rows can be tiled.
KERNEL double energy(int m, int n, int d, const double *x) {
  double total = 0;
  // REMARK: tiled
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      double square = 1;
      for (int k = 0; k < d; k++) square += (x[i * d + k] - x[j * d + k]) * (x[i * d + k] - x[j * d + k]);
      total += 1 / square;
    }
  return total;
}

int main(void) {
  volatile int m = 203, n = 6001, d = 19;
  printf("%a\n", energy(m, n, d, doubles(n * d)));
}
