// Many statements in one loop count as few, with each load still getting what was stored before it.
// TARGETS: x86-64-v3
// OPTIONS:
#include "data.h"
#include "guard/counts.h"

#define FIELD(f) r[f][y][x] = (f + 0.5) * (u[f][y][x + 1] - u[f][y][x - 1]) + r[f - 1][y][x];
#define FOUR(f) FIELD(f) FIELD(f + 1) FIELD(f + 2) FIELD(f + 3)

KERNEL void sweep_fields(int n, double (*u)[n][n], double (*r)[n][n]) {
  // REMARK: reordered
  for (int x = 1; x < n - 1; x++)
    for (int y = 0; y < n; y++) {
      FOUR(1) FOUR(5) FOUR(9) FOUR(13)
      if (u[0][y][x] > 0) r[2][y][x] = 0;
      r[0][y][x] += r[2][y][x];
    }
}

typedef struct {
  float f[9];
} Site;

KERNEL void collide(int n, const Site *in, Site *out) {
  // REMARK: vectorized
  for (int x = 0; x < n; x++) {
    float mass = 0;
    for (int q = 0; q < 9; q++) mass += in[x].f[q];
    for (int q = 0; q < 9; q++) out[x].f[q] = in[x].f[8 - q] / mass + (q + 2) / (in[x].f[q] + 4);
  }
}

// The nest names three elements of each record, so its new code is for records of just those.
KERNEL void normalize(int rows, int n, long width, float *v) {
  // REMARK: vectorized
  for (int y = 0; y < rows; y++)
    for (long x = 0; x < n; x++) {
      float *own = v + ((long)y * n + x) * width, sum = 4 + own[0] + own[1] + own[2];
      own[0] /= sum, own[1] /= sum, own[2] /= sum;
    }
}

HELPER void run(int n) {
  double *r = doubles(17 * n * n);
  sweep_fields(n, (void *)doubles(17 * n * n), (void *)r);
  SHOW(r, 17 * n * n);
  Site *out = (Site *)floats(9 * n);
  collide(n, (Site *)floats(9 * n), out);
  SHOW(out, n);
}

int main(void) {
  EACH_SIZE(n) run(n);
  run(203);
  float *v = floats(4 * 50 * 203);
  RUNS(1, normalize(50, 203, 3, v));
  RUNS(0, normalize(50, 203, 4, v));
  RUNS(0, normalize(50, 203, 2, v));
  SHOW(v, 4 * 50 * 203);
}
