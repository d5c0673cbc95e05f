// New code runs where a callback is absent, and the original loops where it is set.
// TARGETS: x86-64-v3
// OPTIONS: --count-runs
#include "guard/runs.h"

enum { N = 64 };
static unsigned a[N * N], b[N * N], c[N * N], calls;

struct layer {
  int n;
  unsigned (*activation)(unsigned);
};

KERNEL void forward(const struct layer *layer, unsigned *c, const unsigned *a, const unsigned *b) {
  // REMARK: vectorized
  for (int i = 0, n = layer->n; i < n; i++)
    for (int j = 0; j < n; j++) {
      unsigned sum = 0;
      for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = layer->activation ? layer->activation(sum) : sum;
    }
}

HELPER unsigned numbered(unsigned sum) { return sum ^ calls++; }

MAIN {
  fill(a, sizeof a), fill(b, sizeof b - 1);
  RUNS(1, forward(&(struct layer){N, NULL}, c, a, b));
  show("without", c, sizeof c);
  forward(&(struct layer){N, numbered}, c, a, b);
  show("with", c, sizeof c);
}
