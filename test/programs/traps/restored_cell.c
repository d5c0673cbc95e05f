// Writes a table column by column and puts back each cell of a second table, which here is the same one.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
// RUNS: unchecked
#include "traps/harness.h"
enum { N = 300 };

NOINLINE void paint(int n, double *keep, double *out, const double *in) {
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      double saved = keep[i * n + j];
      out[i * n + j] = 2 * in[i * n + j];
      keep[i * n + j] = saved;
    }
}

int main(void) {
  static double a[N * N], b[N * N];
  fill_f64(a, COUNT(a), 1), fill_f64(b, COUNT(b), 2);
  paint(opaque(N), opaque(a), opaque(a), opaque(b));
  show("same table", hash_f64(a, COUNT(a)));
}
