// As bound_behind_branch.c, at -O3: the option is loaded in the loop, so LLVM does not unswitch on it.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
#include "traps/harness.h"
enum { N = 256 };
struct shape { long rows; };
NOINLINE void run(long n, const _Bool *keeps, const struct shape *kept, const struct shape *plain, unsigned char *history, unsigned char *out) {
  const struct shape *shape;
  long i = 0;
  // MISSED: left alone
  do {
    shape = plain;
    if (*keeps) {
      for (long j = 0; j < n; j++) history[j * n + i] += 1;
      shape = kept;
    }
    for (long j = 0; j < n; j++) out[j * n + i] += 2;
  } while (++i < shape->rows);
}
int main(void) {
  static unsigned char history[N * N], out[N * N];
  struct shape plain = {N};
  _Bool keeps = 0;
  run(opaque(N), opaque(&keeps), opaque((struct shape *)0), opaque(&plain), opaque(history), opaque(out));
  show("out", hash(out, sizeof out));
}
