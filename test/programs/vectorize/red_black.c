// A store of every second cell has its gaps in front, where the next iteration's loads do not reach.
// TARGETS: x86-64-v3 native
#include "guard/runs.h"

KERNEL void colour(int n, int first, double *row, const double *above, const double *below) {
  // REMARK: vectorized
  for (int x = first; x < n - 1; x += 2) row[x] = 0.25 * (row[x - 1] + row[x + 1] + above[x] + below[x]);
}

enum { N = 700 };
static double grid[3][N];

MAIN {
  for (int at = 0; at < 3 * N; at++) grid[at / N][at % N] = at * 37 % 101;
  for (int n = N - 20; n <= N; n++) colour(n, 1 + n % 3 % 2, grid[1], grid[0], grid[2]);
  show("grid", grid, sizeof grid);
}
