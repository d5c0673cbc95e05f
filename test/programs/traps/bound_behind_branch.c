// The outer loop's bound is loaded through a pointer that a later branch picks; the guard loads it before it checks that branch.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
// FLAGS: -O2
#include "traps/harness.h"
enum { N = 256 };
struct shape { int rows; };
NOINLINE void run(int n, int keeps, const struct shape *kept, const struct shape *plain, float *restrict history, float *restrict out) {
  const struct shape *shape;
  int i = 0;
  // MISSED: left alone
  do {
    shape = plain;
    if (keeps) {
      for (int j = 0; j < n; j++) history[j * n + i] += 1;
      shape = kept;
    }
    for (int j = 0; j < n; j++) out[j * n + i] += 2;
  } while (++i < shape->rows);
}
int main(void) {
  static float history[N * N], out[N * N];
  struct shape plain = {N};
  run(opaque(N), opaque(0), opaque((struct shape *)0), opaque(&plain), opaque(history), opaque(out));
  show("out", hash(out, sizeof out));
}
