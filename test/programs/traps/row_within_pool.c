// An assertion compares an address in a row with the end of a pool; the last row lies outside it.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
#include "traps/harness.h"
enum { N = 256 };
NOINLINE _Noreturn void fail(void) { puts("outside the pool"), exit(0); }
NOINLINE void gather(long n, float **rows, const float *pool, long size, float *restrict out) {
  // MISSED: left alone
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) {
      const float *cell = rows[i] + j;
      if (cell >= pool + size) fail();
      out[i * n + j] += *cell;
    }
}
int main(void) {
  static float all[N + 1][N], out[N * N], *rows[N];
  for (int i = 0; i < N; i++) rows[i] = all[i + 1];
  gather(opaque(N), opaque(rows), opaque(all[0]), opaque(N * N), opaque(out));
  puts("all inside");
}
