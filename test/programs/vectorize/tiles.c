// Register tiles at sizes that leave every kind of remainder, with guards across lanes and transposed operands.
// TARGETS: native x86-64-v3 x86-64 neon sve
// FLAGS: -O3
// PLAN: (transpose)
#include "vectorize/lengths.h"

KERNEL void product(int n, int m, double c[restrict n][m], double a[n][n], double b[n][m]) {
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}

KERNEL void lower_gram(int n, float c[restrict n][n], float a[n][n]) {
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++)
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * a[j][k];
}

KERNEL void triangles(int n, double c[restrict n][n], double a[n][n], double b[n][n]) {
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = j; k <= i; k++)
        c[i][j] += a[i][k] * b[k][j];
}

KERNEL void bytes_product(int n, int c[restrict n][n], int8_t a[n][n], uint8_t b[n][n]) {
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[j][k];
}

KERNEL void row_sums(int n, double *restrict y, double a[n][n], const double *x) {
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      y[i] += a[i][j] * x[j];
}

KERNEL void row_sweeps(int n, double p[restrict n][n], double a[n][n]) {
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 1; j < n; j++)
      p[i][j] = a[i][j] / (p[i][j - 1] * p[i][j - 1] + 1);
}

KERNEL void relax(int n, double a[n][n]) {
  // REMARK: transformed
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++)
      a[i][j] = (a[i - 1][j + 1] + a[i][j - 1] + a[i][j + 1] + a[i + 1][j]) / 4.1;
}

MAIN {
  CHECK_UP_TO(99, product(n, n + 2, (void *)doubles(n * (n + 2)), (void *)doubles(n * n), (void *)doubles(n * (n + 2))));
  CHECK_UP_TO(99, lower_gram(n, (void *)floats(n * n), (void *)floats(n * n)));
  CHECK_UP_TO(99, triangles(n, (void *)doubles(n * n), (void *)doubles(n * n), (void *)doubles(n * n)));
  CHECK_UP_TO(99, bytes_product(n, (void *)ints(n * n), bytes(n * n), bytes(n * n)));
  CHECK_UP_TO(99, row_sums(n, doubles(n), (void *)doubles(n * n), doubles(n)));
  CHECK_UP_TO(99, row_sweeps(n, (void *)doubles(n * n), (void *)doubles(n * n)));
  CHECK_UP_TO(99, relax(n, (void *)doubles(n * n)));
}
