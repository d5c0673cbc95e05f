// A periodic stencil with a copy back is worth transforming as a whole, and its wrapped subscripts stay in their rows.
// TARGETS: x86-64-v3
// OPTIONS: --count-runs
#include "guard/runs.h"

KERNEL void wrap(int height, int width, int steps, unsigned *now, unsigned *next) {
  // REMARK: vectorized
  for (int t = 0; t < steps; t++) {
    for (int y = 0; y < height; y++)
      for (int x = 0; x < width; x++)
        next[y * width + x] = now[y * width + (x + 1) % width] + 3 * now[y * width + (x + width - 1) % width];
    memcpy(now, next, sizeof *now * height * width);
  }
}

static unsigned a[150 * 170], b[150 * 170];

MAIN {
  fill(a, sizeof a);
  RUNS(1, wrap(150, 170, 50, a, b));
  for (volatile int width = 1; width < 40; width += 3) wrap(600, width, 50, a, b);
  show("a", a, sizeof a);
}
