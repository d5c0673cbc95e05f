// Comparison-based min, max and arg-max depend on order once NaNs, signed zeros and ties appear.
#include "traps/harness.h"
enum { N = 200 };
static double a[N][N], result[N + 3];

NOINLINE void kernel_extremes(int n) {
  double low = a[0][0], high = a[0][0];
  int where = 0;
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      low = low < a[i][j] ? low : a[i][j];
      if (a[i][j] > high) high = a[i][j], where = i * N + j;
    }
  result[N] = low, result[N + 1] = high, result[N + 2] = where;
}
NOINLINE void kernel_columns(int n) {
  // REMARK: transformed
  for (int j = 0; j < n; j++) {
    result[j] = a[0][j];
    for (int i = 1; i < n; i++) result[j] = result[j] > a[i][j] ? result[j] : a[i][j];
  }
}

int main(void) {
  for (int mode = 0; mode < 4; mode++) {
    fill_f64((double *)a, N * N, 5);
    for (int i = 0; i < N; i++)
      for (int j = 0; j < N; j++) {
        if (mode == 1) a[i][j] *= 0.0;
        if (mode == 2 && a[i][j] > 0.98) a[i][j] = __builtin_nan("");
      }
    if (mode == 3) a[150][2] = a[2][150] = 9.0;
    kernel_extremes(opaque(N));
    kernel_columns(opaque(N));
    show("extremes", hash_f64(result, COUNT(result)));
  }
}
