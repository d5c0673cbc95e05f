// The steps between those that print are tiled in time. A call sees the grid of its step, and may change the test.
// OPTIONS: --count-runs
// TARGETS: x86-64-v3
#include "guard/runs.h"

typedef struct {
  int m, n, every;
  double *now, *next;
} State;

static inline void step(State *s) {
  int n = s->n;
  for (int y = 1; y < s->m - 1; y++)
    for (int x = 1; x < n - 1; x++) {
      const double *at = s->now + y * n + x;
      s->next[y * n + x] = 0.25 * (at[-1] + at[1] + at[-n] + at[n]);
    }
  double *spare = s->now;
  s->now = s->next, s->next = spare;
}

HELPER void report(State *s, int t) {
  printf("%d %a\n", t, s->now[9 * s->n + 9]);
  s->now[9 * s->n + 9] += t, s->every += 3;
}

KERNEL void constant(State *s, int steps) {
  // REMARK: skewed
  for (int t = 1; t <= steps; t++) {
    step(s);
    if (t % 20 == 0 || t == 1) report(s, t);
  }
}

KERNEL void loaded(State *s, int steps) {
  // REMARK: skewed
  for (int t = 1; t <= steps; t++) {
    if (s->every != 0 && t % s->every == 0) report(s, t);
    step(s);
  }
}

KERNEL void scheduled(State *s, int steps, int due) {
  // REMARK: skewed
  for (int t = 0; t < steps; t++) {
    step(s);
    if (t >= due) report(s, t), due += 19;
  }
}

enum { M = 1001, N = 1003, CELLS = M * N };
static double pool[2 * CELLS];

MAIN {
  for (int at = 0; at < 2 * CELLS; at++) pool[at] = at % 101;
  State s = {M, N, 0, pool, pool + CELLS};
  constant(&s, 40), constant(&s, 2), constant(&s, 0);
  for (int every = -17; every <= 17; every += 17) s.every = every, loaded(&s, 19);
  scheduled(&s, 21, 0), scheduled(&s, 3, -40);
  s.now = pool, s.next = pool + N;
  constant(&s, 9);
  show("grids", pool, sizeof pool);
}
