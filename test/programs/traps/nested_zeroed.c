// Floats zero a header's pointer, so the second loop is skipped; the guard follows the stale pointer.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
// FLAGS: -O3 -fno-strict-aliasing
#include "traps/harness.h"
enum { N = 256 };
struct grid { long width; };
NOINLINE void wipe(long n, double *arena, struct grid **current, double *restrict out) {
  // REMARK: transformed
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) arena[i * n + j] = 0.5 * (i * j);
  if (*current)
    for (long j = 0; j < (*current)->width; j++)
      for (long i = 0; i < n; i++) out[i * n + j] += arena[i * n + j];
}
int main(void) {
  double *arena = malloc(N * N * sizeof(double)), *out = calloc(N * N, sizeof(double));
  memset(arena, 0x41, 8);
  wipe(opaque(N), opaque(arena), opaque((struct grid **)arena), opaque(out));
  show("arena", hash(arena, N * N * 8));
}
