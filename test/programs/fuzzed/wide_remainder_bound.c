// The inner bound is a remainder by 2^30, and jammed rows must not scan that far.
// OPTIONS:
// OPTIONS: --force
// FLAGS: -O3 -fno-math-errno
#include "traps/harness.h"
enum { N = 200 };

NOINLINE void sums(long n, double *out) {
  // MISSED: a large remainder
  for (long i = 0; i < n; i++) {
    double sum = 0;
    for (long j = 0; j < (i & 0x3fffffff); j++) sum += __builtin_sqrt(j);
    out[i] = sum;
  }
}

int main(void) {
  static double out[N];
  sums(opaque(N), out);
  show("sums", hash_f64(out, N));
}
