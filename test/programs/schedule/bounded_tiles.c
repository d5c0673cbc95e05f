// Where both loops around an expanded scalar can be tiled, its scratch has one size for every problem.
// TARGETS: native x86-64-v3
// OPTIONS:
// OPTIONS: --force
// OPTIONS: --force --parallel
#include "data.h"

KERNEL void nearest(int m, int n, int d, const float *query, const float *point, int *found) {
  // REMARK: tiled
  for (int i = 0; i < m; i++) {
    float best = 1e30f;
    int at = 0;
    for (int j = 0; j < n; j++) {
      float square = 0;
      for (int k = 0; k < d; k++) square += (query[i * d + k] - point[j * d + k]) * (query[i * d + k] - point[j * d + k]);
      if (square < best) best = square, at = j;
    }
    found[i] = at;
  }
}

int main(void) {
  volatile int m = 201, n = 140001, d = 9;
  int *found = ints(m, 1);
  nearest(m, n, d, floats(m * d), floats(n * d), found);
  SHOW(found, m);
}
