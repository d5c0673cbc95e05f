// Factorizations and solves are blocked around their pivots.
// TARGETS: native x86-64-v3
// OPTIONS: --force
// OPTIONS: --force --tile-size=12 --parallel
#include "data.h"

KERNEL void eliminate(int n, double *a) {
  // REMARK: around a pivot
  for (int p = 0; p < n; p++)
    for (int r = p + 1; r < n; r++) {
      a[r * n + p] /= a[p * n + p];
      for (int c = p + 1; c < n; c++)
        a[r * n + c] -= a[r * n + p] * a[p * n + c];
    }
}

KERNEL void root_by_columns(int n, double *a) {
  // REMARK: around a pivot
  for (int c = 0; c < n; c++) {
    for (int r = c; r < n; r++)
      for (int p = 0; p < c; p++)
        a[r * n + c] -= a[r * n + p] * a[c * n + p];
    a[c * n + c] = sqrt(a[c * n + c]);
    for (int r = c + 1; r < n; r++)
      a[r * n + c] /= a[c * n + c];
  }
}

KERNEL void solve_many(int n, int sides, const double *l, double *x) {
  // REMARK: around a pivot
  for (int s = 0; s < sides; s++)
    for (int r = 0; r < n; r++) {
      double rest = x[r * sides + s];
      for (int c = 0; c < r; c++)
        rest -= l[r * n + c] * x[c * sides + s];
      x[r * sides + s] = rest / l[r * n + r];
    }
}

KERNEL void solve_one(int n, const double *l, double *x) {
  // REMARK: around a pivot
  for (int r = 0; r < n; r++) {
    for (int c = 0; c < r; c++)
      x[r] -= l[r * n + c] * x[c];
    x[r] /= l[r * n + r];
  }
}

KERNEL void all_pairs(int n, int *d) {
  // REMARK: around a pivot
  for (int via = 0; via < n; via++)
    for (int from = 0; from < n; from++)
      for (int to = 0; to < n; to++) {
        int detour = d[from * n + via] + d[via * n + to];
        d[from * n + to] = detour < d[from * n + to] ? detour : d[from * n + to];
      }
}

static void run(int n) {
  double *a = dominant(n), *b = dominant(n), *x = doubles(n * 29), *y = doubles(n);
  int *d = ints(n * n, 500);
  eliminate(n, a);
  root_by_columns(n, b);
  solve_many(n, 29, dominant(n), x);
  solve_one(n, dominant(n), y);
  all_pairs(n, d);
  SHOW(a, n * n), SHOW(b, n * n), SHOW(x, n * 29), SHOW(y, n), SHOW(d, n * n);
}

int main(void) {
  EACH_SIZE(n) run(n);
  run(403);
}
