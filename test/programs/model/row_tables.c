// Tables of row pointers: read on both sides of a branch, and picked by the parity of a time step.
// OPTIONS: --force --count-runs
// RUNS: listed
#include "guard/runs.h"

enum { N = 797 };

KERNEL void subsequence(int n, const char *a, const char *b, unsigned **length) {
  // REMARK: transformed
  for (int i = 1; i < n; i++)
    for (int j = 1; j < n; j++)
      if ((a[i] & 3) == (b[j] & 3)) length[i][j] = length[i - 1][j - 1] + 1;
      else length[i][j] = length[i - 1][j] > length[i][j - 1] ? length[i - 1][j] : length[i][j - 1];
}

KERNEL void alternate(int n, int steps, unsigned *buffers[2]) {
  // REMARK: transformed
  for (int t = 0; t < steps; t++)
    for (int i = 1; i < n - 1; i++) buffers[(t + 1) & 1][i] = buffers[t & 1][i - 1] + 3 * buffers[t & 1][i + 1];
}

// The table is as long as the rows that are wanted, so the guard may not walk it.
KERNEL void sparse(int n, const char *is_wanted, unsigned **rows) {
  // MISSED: goes through a pointer
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      if (is_wanted[i]) rows[i][j] += j;
}

static unsigned cells[N][N], *rows[N];
static char a[N], b[N + 1], is_wanted[N] = {1, 0, 1};

int main(void) {
  fill(cells, sizeof cells), fill(a, sizeof a), fill(b, sizeof b);
  for (volatile int i = 0; i < N; i++) rows[i] = cells[i * 5 % N];
  RUNS(1, subsequence(N, a, b, rows));
  for (volatile int steps = 1; steps < 5; steps++) RUNS(1, alternate(N, steps, rows));
  rows[1] = rows[0];
  RUNS(0, subsequence(N, a, b, rows));
  RUNS(0, alternate(N, 4, rows));
  sparse(N, is_wanted, rows);
  show("cells", cells, sizeof cells);
}
