// Matrix products in several loop orders and shapes become packed register tiles.
// TARGETS: native x86-64-v3
// OPTIONS: --force
// OPTIONS: --force --l1-size=8K --l2-size=64K
// OPTIONS: --force --parallel
#include "data.h"

KERNEL void dot_order(int m, int n, int depth, const float *a, const float *b, float *c) {
  // REMARK: packed
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int k = 0; k < depth; k++)
        sum += a[i * depth + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}

KERNEL void scaled_columns(int m, int n, int depth, double scale, const double *a, const double *b, double *c) {
  // REMARK: jammed
  for (int k = 0; k < depth; k++)
    for (int j = 0; j < n; j++)
      for (int i = 0; i < m; i++)
        c[i * n + j] += scale * a[k * m + i] * b[j * depth + k];
}

KERNEL void lower_gram(int n, int depth, const double *a, double *c) {
  // REMARK: jammed
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++)
      for (int k = 0; k < depth; k++)
        c[i * n + j] -= a[i * depth + k] * a[j * depth + k];
}

KERNEL void shortest_hop(int n, const int *a, const int *b, int *c) {
  // REMARK: jammed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i * n + j] = a[i * n + k] + b[k * n + j] < c[i * n + j] ? a[i * n + k] + b[k * n + j] : c[i * n + j];
}

int main(void) {
  EACH_SIZE(m) {
    int n = SIZES[(m * 3 + 4) % 11], depth = SIZES[(m + 5) % 11];
    float *c = floats(m * n);
    dot_order(m, n, depth, floats(m * depth), floats(depth * n), c);
    SHOW(c, m * n);
    double *d = doubles(m * n), *e = doubles(m * m);
    scaled_columns(m, n, depth, 1.1, doubles(m * depth), doubles(n * depth), d);
    SHOW(d, m * n);
    lower_gram(m, depth, doubles(m * depth), e);
    SHOW(e, m * m);
    int *hops = ints(m * m, 900);
    shortest_hop(m, ints(m * m, 999), ints(m * m, 999), hops);
    SHOW(hops, m * m);
  }
}
