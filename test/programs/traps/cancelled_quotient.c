// A shifted product is assumed to divide evenly, but the quotient cancels out of the address, so the guard never checks it.
// RUNS: unchecked
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
#include "traps/harness.h"
enum { N = 256 };
NOINLINE void halves(long n, long step, const float *restrict weights, float *restrict out) {
  // REMARK: transformed
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) {
      long total = i * step, lower = total >> 1, upper = total - lower;
      const float *end = weights + upper;
      out[i * n + j] += end[-lower];
    }
}
int main(void) {
  static float weights[N * N] = {1, 2}, out[N * N];
  halves(opaque(N), opaque(3), opaque(weights), opaque(out));
  show("out", hash(out, sizeof out));
}
