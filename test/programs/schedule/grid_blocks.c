// A part of a grid, as a thread or a block has, with tests for the whole grid's corners and edges.
// OPTIONS: --count-runs
// TARGETS: x86-64-v3
#include "guard/runs.h"

KERNEL void block(int top, int left, int rows, int columns, const float *in, float *out) {
  // REMARK: vectorized
  for (int y = top; y < top + 40; y++)
    for (int x = left; x < left + 40; x++) {
      const float *at = in + y * columns + x;
      float sum;
      if (y == 0 && x == 0) sum = at[1] + at[columns];
      else if (y == 0 || y == rows - 1) sum = 2 * at[0];
      else if (x == 0) sum = at[1] - at[-columns];
      else if (x == columns - 1) sum = at[-1] * at[columns];
      else sum = at[-1] + at[1] + at[-columns] + at[columns];
      out[y * columns + x] = sum;
    }
}

enum { SIDE = 120, PAD = 20 * SIDE };
static float in[SIDE * SIDE + 2 * PAD], out[SIDE * SIDE + 2 * PAD];

MAIN {
  for (int at = 0; at < SIDE * SIDE + 2 * PAD; at++) in[at] = at % 37;
  for (int top = 0; top < SIDE; top += 40)
    for (int left = 0; left < SIDE; left += 40) RUNS(1, block(top, left, SIDE, SIDE, in + PAD, out + PAD));
  show("inside", out, sizeof out);
  RUNS(0, block(-3, 0, SIDE, SIDE, in + PAD, out + PAD));
  RUNS(0, block(SIDE - 35, 0, SIDE, SIDE, in + PAD, out + PAD));
  show("beyond", out, sizeof out);
}
