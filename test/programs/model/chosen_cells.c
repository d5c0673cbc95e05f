// A condition on data chooses among regular cells. Only the chosen one is read, even next to an unmapped page.
// TARGETS: native x86-64-v3
// OPTIONS: --count-runs
// PLAN: masked consecutive load
#include "guard/runs.h"
#include <sys/mman.h>

enum { ROWS = 40, N = 256, PAGE = 4096 };

KERNEL void along(int rows, int n, const float *flow, const float *amount, float *flux) {
  // REMARK: vectorized
  for (int j = 0; j < rows; j++)
    for (int i = 0; i < n; i++) {
      int far = i + 1, giver = i, taker = i - 1;
      if (flow[j * n + i] > 0) far = i - 2, giver = i - 1, taker = i;
      float behind = amount[j * n + giver] - amount[j * n + far], ahead = amount[j * n + taker] - amount[j * n + giver];
      flux[j * n + i] = flow[j * n + i] * (amount[j * n + giver] + behind * ahead / (5 + behind + ahead));
    }
}

KERNEL void corner(int rows, int n, const float *u, const float *v, const float *amount, float *out) {
  // REMARK: vectorized
  for (long j = 1; j < rows - 1; j++)
    for (long i = 1; i < n - 1; i++)
      out[j * n + i] = amount[(j - (v[j * n + i] > 0)) * n + i + (u[j * n + i] < 0)] / (3 + u[j * n + i]) / (3 + v[j * n + i]);
}

KERNEL void either(int n, const float *flow, const float *left, const float *right, float *out) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) out[i] = (flow[i] > 0 ? left[i] : right[i]) / (3 + flow[i]);
}

HELPER void fill_reals(float *cells, int step) {
  for (int i = 0; i < ROWS * N; i++) cells[i] = (i * i / 3 * step % 201 - 100) / 101.f;
}

MAIN {
  static float flow[ROWS * N], across[ROWS * N], out[ROWS * N];
  char *pages = mmap(0, sizeof flow + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  float *amount = (float *)(pages + PAGE);
  mprotect(amount, sizeof flow, PROT_READ | PROT_WRITE);
  fill_reals(flow, 7), fill_reals(across, 11), fill_reals(amount, 13);
  flow[0] = flow[1] = -1, flow[ROWS * N - 1] = 1;
  RUNS(1, along(ROWS - 1, N, flow, amount + 1, out));
  show("along", out, sizeof out);
  RUNS(1, along(ROWS - 1, N, flow + N, amount + N, out));
  show("along", out, sizeof out);
  RUNS(1, corner(ROWS, N, flow, across, amount, out));
  show("corner", out, sizeof out);
  RUNS(1, either(ROWS * N, flow, amount - 2, amount + 1 - (flow[ROWS * N - 2] > 0 ? 0 : 1), out));
  show("either", out, sizeof out);
  RUNS(0, along(ROWS - 1, N, flow, amount + 2, amount + 2));
  show("in place", amount, sizeof flow);
}
