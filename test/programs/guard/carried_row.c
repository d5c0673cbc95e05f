// LLVM carries a row's pointer to the next iteration, and loads the first before the nest. It is still a row of its table.
// TARGETS: x86-64-v3
// OPTIONS: --force --count-runs
// RUNS: listed
#include "guard/runs.h"

enum { N = 40 };
static unsigned cells[N + 1][N], *rows[N];

#define RELAX(row) \
  for (int x = 1; x < N - 1; x++) (row)[x] = above[x] + 2 * below[x] + 3 * (row)[x - 1] + (row)[x + 1]

KERNEL void relax(int sweeps, unsigned **grid) {
  // REMARK: transformed
  for (int sweep = 0; sweep < sweeps; sweep++)
    for (int y = 1; y < N - 1; y++) {
      unsigned *above = grid[y - 1], *row = grid[y], *below = grid[y + 1];
      RELAX(row);
    }
}

// The entry may have changed since the first row was loaded.
KERNEL void relax_stale(unsigned **grid, unsigned **entry, unsigned *other) {
  unsigned *row = grid[1];
  *entry = other;
  // REMARK: transformed
  for (int y = 1; y < N - 1; y++) {
    unsigned *above = grid[y - 1], *below = grid[y + 1];
    RELAX(row);
    row = below;
  }
}

MAIN {
  fill(cells, sizeof cells);
  for (int y = 0; y < N; y++) rows[y] = cells[y];
  RUNS(1, relax(3, rows));
  RUNS(1, relax_stale(rows, rows + 1, cells[N]));
  rows[1] = rows[7];
  RUNS(0, relax(3, rows));
  show("cells", cells, sizeof cells);
}
