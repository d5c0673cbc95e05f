// Lines that share a scratch band run side by side, and the band ends up as the last line leaves it.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --parallel
#include "data.h"
#include "guard/counts.h"

typedef struct {
  double below, pivot, above;
} Row;

// The ends of the band are set by the caller, and only read here.
KERNEL void solve_columns(int lines, int n, int filled, double *u, const double *speed, Row *band) {
  // REMARK: vectorized
  for (int i = 0; i < lines; i++) {
    for (int j = 1; j < filled; j++) {
      band[j].below = -0.2 - speed[(j - 1) * lines + i] * 0.05;
      band[j].pivot = 1.4 + speed[j * lines + i] * 0.01;
      band[j].above = -0.2 + speed[j * lines + i] * 0.05;
    }
    for (int j = 1; j < n; j++) {
      double scale = 1 / (band[j].pivot - band[j].below * band[j - 1].above);
      band[j].above *= scale;
      u[j * lines + i] = (u[j * lines + i] - band[j].below * u[(j - 1) * lines + i]) * scale;
    }
    for (int j = n - 2; j >= 0; j--) u[j * lines + i] -= band[j].above * u[(j + 1) * lines + i];
  }
}

// Both directions use the same rows of factors in each step. They must end up as the last sweep leaves them.
KERNEL void alternate(int steps, int n, double (*u)[n], double (*p)[n]) {
  // REMARK: vectorized
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < n; i++) {
      for (int j = 1; j < n; j++) p[i][j] = u[j][i] / (3 + p[i][j - 1]);
      for (int j = n - 2; j >= 0; j--) u[j][i] = p[i][j] * u[j + 1][i] + 0.5;
    }
    for (int i = 0; i < n; i++) {
      for (int j = 1; j < n; j++) p[i][j] = u[i][j] / (4 + p[i][j - 1]);
      for (int j = n - 2; j >= 0; j--) u[i][j] = p[i][j] * u[i][j + 1] - 0.5;
    }
  }
}

HELPER void run_steps(int steps, int n) {
  double *u = doubles(n * n), *p = doubles(n * n);
  alternate(steps, n, (void *)u, (void *)p);
  SHOW(u, n * n), SHOW(p, n * n);
}

HELPER void run(int lines, int n, int filled, int overlaps) {
  double *u = doubles(lines * n + 3 * n), *speed = doubles(lines * n);
  Row *band = overlaps ? (Row *)(u + lines) : (Row *)doubles(3 * n);
  solve_columns(lines, n, filled, u, speed, band);
  SHOW(u, lines * n), SHOW(band, n);
}

int main(void) {
  EACH_SIZE(lines) run(lines, SIZES[(lines + 3) % 11], SIZES[(lines + 3) % 11], 0);
  EACH_SIZE(n) run_steps(n % 3, n);
  RUNS(1, run_steps(20, 203));
  RUNS(1, run(203, 60, 60, 0));
  // Each line then scales what the line before has left in the last rows.
  RUNS(0, run(203, 60, 58, 0));
  RUNS(0, run(203, 60, 60, 1));
}
