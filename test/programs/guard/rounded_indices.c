// With fast-math flags a vector takes a reciprocal's estimate, so the new code could find other indices than the guard.
// The model therefore has the quotient without them.
// TARGETS: x86-64-v3
// FLAGS: -O3 -ffast-math
// OPTIONS: --force
// RUNS: listed
// PLAN: = fdiv %0 %1 at
#include "guard/runs.h"

enum { N = 96 };
static float table[64], lengths[N * N], steps[N * N], out[N * N];

KERNEL void look_up(int n, float *out, const float *table, const float *lengths, const float *steps) {
  // REMARK: vectorized
  for (int x = 0; x < n; x++)
    for (int y = 0; y < n; y++) out[y * n + x] = table[(int)(lengths[y * n + x] / steps[y * n + x])];
}

MAIN {
  // No quotient is near a whole number, so that the plain build has these indices too.
  for (int i = 0; i < N * N; i++) table[i % 64] = i, steps[i] = 2 * (1 + i % 7), lengths[i] = (1 + i % 7) * (2 * (i % 61) + 1);
  look_up(N, out, table, lengths, steps);
  show("look_up", out, sizeof out);
}
