// With a stride of zero the pointer meets its end after one step, not after n.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
// RUNS: unchecked
#include "traps/harness.h"
enum { N = 256 };
NOINLINE void columns(long m, long n, long stride, const float *in, float *restrict out) {
  // REMARK: transformed
  for (long j = 0; j < m; j++) {
    const float *p = in + j, *end = p + n * stride;
    float sum = 0;
    do sum += *p, p += stride; while (p != end);
    out[j] = sum;
  }
}
int main(void) {
  static float in[N * N], out[N];
  for (int i = 0; i < N * N; i++) in[i] = i % 7;
  columns(opaque(N), opaque(N), opaque(0), opaque(in), opaque(out));
  show("out", hash(out, sizeof out));
}
