// Fusing these sweeps would make each vector load wait for a store that it partly overlaps.
// TARGETS: x86-64-v3
// OPTIONS:
#include "guard/runs.h"

enum { N = 100 };
static double a[N], b[N];

KERNEL void smooth(void) {
  // MISSED: no other order
  for (int t = 0; t < 50; t++) {
    for (int i = 1; i < N - 1; i++) b[i] = (a[i - 1] + a[i] + a[i + 1]) * 0.3;
    for (int i = 1; i < N - 1; i++) a[i] = (b[i - 1] + b[i] + b[i + 1]) * 0.3;
  }
}

MAIN {
  for (int i = 0; i < N; i++) a[i] = i % 7;
  smooth();
  show("a", a, sizeof a);
}
