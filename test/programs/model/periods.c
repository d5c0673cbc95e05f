// Periodic borders by a constant, a mask and a double remainder, and borders that a switch picks.
// OPTIONS: --count-runs
// TARGETS: x86-64-v3
#include "guard/runs.h"

#define TORUS(name, n, WRAP) \
  KERNEL void name(int size, const unsigned *in, unsigned *out) { \
    for (int y = 0; y < n; y++) \
      for (int x = 0; x < n; x++) \
        out[y * n + x] = in[y * n + WRAP(x - 1)] + 3 * in[y * n + WRAP(x + 1)] + 5 * in[WRAP(y - 1) * n + x]; \
  }
#define BY_CONSTANT(at) ((at + 256) % 256)
#define BY_MASK(at) ((at) & (size - 1))
#define TWICE(at) (((at) % size + size) % size)

// REMARK: vectorized
TORUS(constant, 256, BY_CONSTANT)
// REMARK: vectorized
TORUS(masked, size, BY_MASK)
// REMARK: vectorized
TORUS(twice, size, TWICE)

KERNEL void switched(int n, const unsigned *in, unsigned *out) {
  // REMARK: vectorized
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++) {
      int far;
      switch (x) {
      case 0: far = 2; break;
      case 1: far = n - 1; break;
      default: far = x - 2;
      }
      out[y * n + x] = in[y * n + x] - 3 * in[y * n + far];
    }
}

static unsigned in[256 * 256], out[256 * 256];

MAIN {
  fill(in, sizeof in);
  RUNS(1, constant(0, in, out));
  show("constant", out, sizeof out);
  RUNS(1, masked(128, in, out));
  show("power of two", out, sizeof out);
  RUNS(0, masked(200, in, out));
  show("other mask", out, sizeof out);
  RUNS(1, twice(201, in, out));
  twice(1, in + 9, out);
  show("twice", out, sizeof out);
  RUNS(1, switched(203, in, out));
  show("switch", out, sizeof out);
}
