// Smooths a grid in place, so that each point waits for its neighbour on the left.
#include "harness.h"

enum { N = 1000 };
double grid[N][N];

KERNEL void relax(long steps, long n) {
  for (long t = 0; t < steps; t++)
    for (long i = 1; i < n - 1; i++)
      for (long j = 1; j < n - 1; j++)
        grid[i][j] = (grid[i - 1][j] + grid[i][j - 1] + grid[i][j + 1] + grid[i + 1][j]) / 4;
}

int main(int argc, char **argv) {
  long n = size_of(argc, argv, N);
  fill(*grid, N * N);
  TIMED(relax(n / 50 + 3, n));
  show(grid, sizeof grid);
}
