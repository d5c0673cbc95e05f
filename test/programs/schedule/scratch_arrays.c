// An array that each iteration refills gets a copy for each, and still ends up with the last iteration's values.
// TARGETS: native x86-64-v3
// OPTIONS: --force
// OPTIONS: --force --parallel
#include "data.h"

KERNEL void transform_rows(int m, int n, double *a, const double *by, double *row) {
  // REMARK: jammed
  for (int y = 0; y < m; y++) {
    for (int x = 0; x < n; x++) {
      row[x] = 0;
      for (int k = 0; k < n; k++) row[x] += a[y * n + k] * by[k * n + x];
    }
    for (int x = 0; x < n; x++) a[y * n + x] = row[x] * 0.5;
  }
}

KERNEL void solve_rows(int m, int n, float *u, float *ratio) {
  // REMARK: jammed
  for (int y = 0; y < m; y++) {
    ratio[0] = u[y * n];
    for (int x = 1; x < n; x++) ratio[x] = u[y * n + x] / (3 + ratio[x - 1]);
    for (int x = n - 2; x >= 0; x--) u[y * n + x] -= ratio[x] * u[y * n + x + 1];
  }
}

// The first element comes from the row before, so the rows cannot have copies.
KERNEL void carry_over(int m, int n, float *u, float *row) {
  // REMARK: transformed
  for (int y = 0; y < m; y++) {
    for (int x = 1; x < n; x++) row[x] = u[y * n + x] * 3;
    for (int x = 0; x < n; x++) u[y * n + x] += row[x];
    row[0] = u[y * n + n - 1];
  }
}

// Each row fills less than the one before, so the last does not leave all that the array must hold.
KERNEL void shrinking(int n, float *u, float *row) {
  // REMARK: transformed
  for (int y = 0; y < n; y++) {
    for (int x = y; x < n; x++) row[x] = u[y * n + x] * 3;
    for (int x = y; x < n; x++) u[y * n + x] = row[n - 1 + y - x];
  }
}

int main(void) {
  EACH_SIZE(m) {
    int n = SIZES[(m + 3) % 11] + 1;
    double *a = doubles(m * n), *row = doubles(n);
    transform_rows(m, n, a, doubles(n * n), row);
    SHOW(a, m * n), SHOW(row, n);
    float *u = floats(m * n), *square = floats(n * n), *work = floats(n);
    solve_rows(m, n, u, work);
    SHOW(u, m * n), SHOW(work, n);
    carry_over(m, n, u, work);
    SHOW(u, m * n), SHOW(work, n);
    shrinking(n, square, work);
    SHOW(square, n * n), SHOW(work, n);
  }
}
