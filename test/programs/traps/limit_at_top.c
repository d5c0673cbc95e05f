// An address is compared, as an integer, with a limit at the top of the address space; their distance wraps to a small number.
// RUNS: unchecked
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
// FLAGS: -O3 -fno-pic -no-pie
#include "traps/harness.h"
enum { N = 256 };
NOINLINE void add_beyond(int n, float (*restrict out)[N], float (*restrict in)[N], const void *limit) {
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      in[i][j] = in[i][j] * 3 + 1;
      if ((uintptr_t)in[i] >= (uintptr_t)limit) out[i][j] += in[i][j];
    }
}
int main(void) {
  static float in[N][N], out[N][N];
  add_beyond(opaque(N), opaque(out), opaque(in), opaque((char *)UINTPTR_MAX));
  show("out", hash(out, sizeof out));
}
