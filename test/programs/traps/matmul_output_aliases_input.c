// A matrix product whose output overlaps an input, fully or by a single element.
#include "traps/harness.h"
enum { N = 131, SIZE = N * N };
static double pool[3 * SIZE];

NOINLINE void kernel(long n, double c[][n], double a[][n], double b[][n]) {
  // REMARK: transformed
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}

int main(void) {
  static const long starts[] = {2 * SIZE, 0, SIZE, 2 * SIZE - 1, N};
  for (size_t s = 0; s < COUNT(starts); s++) {
    fill_f64(pool, COUNT(pool), s);
    for (size_t i = 0; i < COUNT(pool); i++) pool[i] /= 64;
    kernel(opaque(N), (void *)(pool + starts[s]), (void *)pool, (void *)(pool + SIZE));
    show("start", hash_f64(pool, COUNT(pool)));
  }
}
