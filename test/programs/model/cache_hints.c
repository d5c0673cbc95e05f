// A prefetch or a non-temporal access says how the loops as written use the caches, so they stay as they are.
// OPTIONS:
// OPTIONS: --force
// IR: !nontemporal
// IR: @llvm.prefetch
#include "guard/runs.h"

enum { N = 128 };

KERNEL void stream(int n, unsigned *out, const unsigned *in) {
  // MISSED: non-temporal
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) __builtin_nontemporal_store(in[i * n + j] * 3, &out[i * n + j]);
}

KERNEL void fetch(int n, unsigned *out, const unsigned *in) {
  // MISSED: prefetch
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      __builtin_prefetch(&in[i * n + j + 16]);
      out[i * n + j] += in[i * n + j];
    }
}

MAIN {
  static unsigned in[N * N + 16], out[N * N];
  fill(in, sizeof in);
  stream(N, out, in);
  fetch(N, out, in);
  show("out", out, sizeof out);
}
