// Later pivots overwrite the rows that earlier ones are read from. A pivot's own step changes its
// row and column too, so each copy has to be from the right moment.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force --tile-size=4
// PLAN: .pivot
#include "data.h"
#include <sys/mman.h>

KERNEL void relax(int n, float *path) {
  // REMARK: jammed
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        path[i * n + j] = 0.5f * path[i * n + j] + 0.25f * (path[i * n + k] - path[k * n + j]) + 0.01f;
}

// Only the cells that improve may be written.
KERNEL void shortest(int n, int *path) {
  // REMARK: jammed
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        if (path[i * n + k] + path[k * n + j] < path[i * n + j])
          path[i * n + j] = path[i * n + k] + path[k * n + j];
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

HELPER void all(int n) {
  float *path = floats(n * n);
  double *a = dominant(n);
  relax(n, path);
  invert(n, a);
  SHOW(path, n * n);
  SHOW(a, n * n);

  int *lengths = mmap(0, sizeof(int) * n * n + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int at = 0; at < n * n; at++)
    lengths[at] = next_bits() % 1000;
  shortest(n, lengths);
  mprotect(lengths, sizeof(int) * n * n, PROT_READ);
  shortest(n, lengths);
  SHOW(lengths, n * n);
}

int main(void) {
  EACH_SIZE(n) all(n);
  all(531);
}
