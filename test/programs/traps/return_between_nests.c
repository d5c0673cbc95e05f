// The first nest clears the count that decides whether the second runs; the second's size is behind a null pointer.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
#include "traps/harness.h"
enum { N = 256 };
NOINLINE void step(int n, int *state, const int *pending, const int *width, int *restrict out) {
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) state[i * n + j] -= 1;
  if (*pending <= 0) return;
  int w = *width;
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) out[i * w + j] += state[i * n + j];
}
int main(void) {
  static int state[N * N], out[N * N];
  state[0] = 1;
  step(opaque(N), opaque(state), opaque(state), opaque((int *)0), opaque(out));
  show("state", hash(state, sizeof state));
}
