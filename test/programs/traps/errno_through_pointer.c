// Records, through a pointer to errno, which square roots failed, and clears it before each.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
// RUNS: unchecked
#include "traps/harness.h"
#include <errno.h>
#include <math.h>
enum { N = 300 };

NOINLINE void roots(int n, const double *in, double *out, short *failed, int *status) {
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      *status = 0;
      out[i * n + j] = sqrt(in[i * n + j]);
      failed[i * n + j] = *status;
    }
}

int main(void) {
  static double in[N * N], out[N * N];
  static short failed[N * N];
  fill_f64(in, COUNT(in), 1);
  roots(opaque(N), opaque(in), opaque(out), opaque(failed), opaque(&errno));
  show("roots", hash_f64(out, COUNT(out)));
  show("failures", hash(failed, sizeof failed));
}
