// No iteration raises an exception, so no lane may: not past a loop's end, outside a guard, or where a branch is not taken.
// TARGETS: native x86-64-v3 x86-64 neon sve
// FLAGS: -O3 -fno-vectorize -fno-slp-vectorize -fno-math-errno
// OPTIONS: --force
// OPTIONS: --force --vector-width=2
// PLAN: (idle lanes)
#include "vectorize/flags.h"

KERNEL void quotients(int n, double c[restrict n][n], double a[n][n], double b[n][n]) {
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] / b[k][j];
}

// An infinity times the zero of a masked load is invalid.
KERNEL void triangle(int n, float c[restrict n][n], float a[n][n], float b[n][n]) {
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++)
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}

KERNEL void by_distance(int n, float *restrict out, const float *in) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    out[i] = in[i] / (n - i) + sqrtf(n - 1 - i);
}

KERNEL void where_nonzero(int n, float *restrict out, const float *restrict a, const float *restrict b) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    if (b[i] != 0)
      out[i] = a[i] / b[i] + 1 / b[i];
}

KERNEL void either_side(int n, double *restrict out, int *restrict whole, const float *restrict in) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    double x = in[i];
    if (x > 0)
      out[i] = log(x) + sqrt(x);
    else if (x < 0)
      whole[i] = 100 / x;
  }
}

KERNEL void known_cells(int n, float *restrict out, const float *restrict in, const int *restrict known, float *restrict copy) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    float x = copy[i] = in[i];
    if (known[i])
      out[i] = x < 1 ? out[i] * x : x - 2;
  }
}

KERNEL float harmonic(int n, const float *restrict in, const float *restrict weights) {
  float sum = 0;
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    if (in[i] != 0)
      sum += weights[i] / in[i];
  return sum;
}

KERNEL void to_unsigned(int n, unsigned *restrict out, const float *restrict in) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    out[i] = in[i] * 3e8f;
}

KERNEL void halves(int n, _Float16 *restrict out, const _Float16 *restrict in) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    if (in[i] != 0)
      out[i] /= in[i];
}

FILLED(whole_halves(int count), _Float16, random_below(5))

HARNESS void *unknown_as_signalling(int n, int *known) {
  uint32_t *cells = (uint32_t *)floats(n);
  for (int i = 0; i < n; i++)
    if (!(known[i] &= 1))
      cells[i] = 0x7fa00000;
  return cells;
}

HARNESS void *infinite(int count) {
  float *cells = floats(count);
  for (int i = 0; i < count; i++)
    cells[i] = INFINITY;
  return cells;
}

MAIN {
  QUIET(33, quotients(n, (void *)doubles(n * n), (void *)doubles(n * n), (void *)positive_doubles(n * n)));
  QUIET(33, triangle(n, (void *)floats(n * n), infinite(n * n), (void *)positive_floats(n * n)));
  QUIET(129, by_distance(n, floats(n), floats(n)));
  QUIET(129, where_nonzero(n, floats(n), floats(n), whole_floats(n)));
  QUIET(129, either_side(n, doubles(n), ints(n), whole_floats(n)));
  QUIET(129, int *known = ints(n); known_cells(n, floats(n), unknown_as_signalling(n, known), known, floats(n)));
  QUIET(129, to_unsigned(n, bytes(4 * n), positive_floats(n)));
  QUIET(129, halves(n, whole_halves(n), whole_halves(n)));
  QUIET(129, KEEP(harmonic(n, whole_floats(n), floats(n))));
}
