// Pseudo-random fills: asking whether the seed comes back after two steps overflows.
// TARGETS: x86-64-v3
#include "traps/harness.h"
NOINLINE void quadratic(int n, uint64_t *out) {
  uint64_t x = 0x123456789u;
  // REMARK: transformed
  for (int i = 0; i < n; i++) out[i] = x, x = x * x + 1;
}
NOINLINE void masked(int n, uint64_t seed, float *table, float *out) {
  for (int i = 0; i < n; i++) seed = (seed * 1103515245 + 12345) & 0x3fffffff, out[i] = seed;
}
NOINLINE void constant(int n, float *out) {
  uint64_t seed = 987654321;
  for (int i = 0; i < n; i++) seed = (seed * 25214903917 + 11) & 0x3fffffff, out[i] = seed;
}
int main(void) { static uint64_t a[64]; quadratic(opaque(64), a); show("a", hash(a, sizeof a)); }
