// Switches that pick among inner loops, as LLVM makes of a chain of tests of one counter.
// OPTIONS: --force --count-runs
// RUNS: listed
#include "guard/runs.h"

KERNEL void first_rows(int n, int m, unsigned *r, const unsigned *u) {
  // REMARK: transformed
  for (int j = 1; j < n; j++) {
    if (j == 1)
      for (int i = 0; i < m; i++) r[j * m + i] -= 5 * u[j * m + i] - 4 * u[(j + 1) * m + i];
    else if (j == 2)
      for (int i = 0; i < m; i++) r[j * m + i] -= 6 * r[(j - 1) * m + i];
    else
      for (int i = 0; i < m; i++) r[j * m + i] -= r[(j - 2) * m + i] + u[(j + 2) * m + i];
  }
}

KERNEL void in_turns(int n, int m, unsigned *r, const unsigned *u) {
  // REMARK: transformed
  for (int j = 0; j < n; j++) switch (j & 3) {
    case 0:
      for (int i = 0; i < m; i++) r[i] += u[j * m + i];
      break;
    case 1:
      for (int i = 0; i < m; i++) r[i] *= u[j * m + i] | 1;
      // Falls through.
    case 3:
      for (int i = 0; i < m; i++) r[i] ^= j;
    }
}

KERNEL void by_data(int n, int m, unsigned *r, const unsigned *u) {
  // MISSED: runs depends on data
  for (int j = 0; j < n; j++) switch (u[j] & 7) {
    case 0:
      for (int i = 0; i < m; i++) r[i] += u[j * m + i];
      break;
    case 5:
      for (int i = 0; i < m; i++) r[i] *= 3;
    }
}

static unsigned r[24 * 24], u[26 * 24];

MAIN {
  fill(r, sizeof r), fill(u, sizeof u);
  for (int n = 0; n < 10; n++) {
    first_rows(n, 2 * n + 1, r, u), in_turns(n, 2 * n + 1, r, u), by_data(n, 2 * n + 1, r, u);
    show("r", r, sizeof r);
  }
  RUNS(1, first_rows(23, 21, r, u));
  RUNS(1, in_turns(23, 21, r, u));
  show("r", r, sizeof r);
}
