// The wave equation, with three buffers that rotate in each time step.
#include "harness.h"

__attribute__((noinline)) void advance(int n, int steps, float *before, float *at, float *after) {
  for (int t = 0; t < steps; t++) {
    for (int y = 1; y < n - 1; y++)
      for (int x = 1; x < n - 1; x++) {
        int i = y * n + x;
        after[i] = 2 * at[i] - before[i] + 0.1f * (at[i - 1] + at[i + 1] + at[i - n] + at[i + n] - 4 * at[i]);
      }
    float *oldest = before;
    before = at, at = after, after = oldest;
  }
}

int main(int argc, char **argv) {
  int small = is_small(argc, argv);
  int n = pick(small, 39, 2400), steps = pick(small, 7, 60);
  float *u = NEW(float, 3 * n * n);
  fill_f32(u, 3 * n * n, 1);
  double start = now();
  advance(n, steps, u, u + n * n, u + 2 * n * n);
  double seconds = now() - start;
  report(hash_bytes(HASH_INIT, u, sizeof *u * 3 * n * n), seconds);
}
