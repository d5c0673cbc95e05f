// In a new order, a quotient that a branch or an empty loop protects stays protected, in scalar code too.
// TARGETS: native x86-64 neon
// FLAGS: -O3 -fno-vectorize -fno-slp-vectorize
// OPTIONS:
// OPTIONS: --force
// OPTIONS: --force --vector-width=1
#include "vectorize/flags.h"

KERNEL void scaled_rows(int n, double out[restrict n][n], double in[n][n], const double *scale) {
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      double by = scale[i];
      out[i][j] = by != 0 ? in[i][j] * (3 / by) : 1;
    }
}

// The first row has no iteration.
KERNEL void below_diagonal(int n, double out[restrict n][n], double in[n][n]) {
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = j + 1; i < n; i++)
      out[i][j] += in[i][j] * (1.0 / i);
}

KERNEL void off_diagonal(int n, float *restrict out, float in[n][n], const float *at) {
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      if (i != j)
        out[i] += in[j][i] / (at[i] - at[j]);
}

// The root of a quiet NaN raises nothing, and leaves `errno` alone.
KERNEL void roots(int n, float out[restrict n][n], float in[n][n]) {
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      out[i][j] = sqrtf(in[i][j]);
}

FILLED(whole_doubles(int count), double, random_below(3))
FILLED(ascending(int count), float, i)
FILLED(partly_missing(int count), float, random_below(5) ? random_below(99) : NAN)

MAIN {
  QUIET(129, scaled_rows(n, (void *)doubles(n * n), (void *)doubles(n * n), whole_doubles(n)));
  QUIET(129, below_diagonal(n, (void *)doubles(n * n), (void *)doubles(n * n)));
  QUIET(255, off_diagonal(n, floats(n), (void *)floats(n * n), ascending(n)));
  QUIET(255, roots(n, (void *)floats(n * n), (void *)partly_missing(n * n)));
}
