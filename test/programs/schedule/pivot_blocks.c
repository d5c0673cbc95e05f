// Later pivots overwrite the rows that earlier ones are read from. A pivot's own step changes its
// row and column too, so each copy has to be from the right moment.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force --tile-size=4
// PLAN: .pivot
#include "data.h"

KERNEL void relax(int n, float *path) {
  // REMARK: jammed
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        path[i * n + j] = 0.5f * path[i * n + j] + 0.25f * (path[i * n + k] - path[k * n + j]) + 0.01f;
}

KERNEL void invert(int n, double *a) {
  // REMARK: transformed
  for (int k = 0; k < n; k++) {
    double scale = 1 / a[k * n + k];
    a[k * n + k] = 1;
    for (int j = 0; j < n; j++)
      a[k * n + j] *= scale;
    for (int i = 0; i < n; i++) {
      if (i == k)
        continue;
      double factor = a[i * n + k];
      a[i * n + k] = 0;
      for (int j = 0; j < n; j++)
        a[i * n + j] -= factor * a[k * n + j];
    }
  }
}

HELPER void both(int n) {
  float *path = floats(n * n);
  double *a = dominant(n);
  relax(n, path);
  invert(n, a);
  SHOW(path, n * n);
  SHOW(a, n * n);
}

int main(void) {
  EACH_SIZE(n) both(n);
  both(531);
}
