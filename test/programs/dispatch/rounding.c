// Versions for AVX2 and AVX-512 have fused multiply-adds at hand, and must round as SSE2 does.
// TARGETS: portable
// FLAGS: -fno-math-errno
// FLAGS: -fno-math-errno -ffp-contract=fast
// OPTIONS:
#include "guard/runs.h"
#include <math.h>

enum { N = 67 };
static float a[N * N], b[N * N], c[N * N];
static volatile int size = N;

KERNEL void product(int n, const float *a, const float *b, float *c) {
  // REMARK: for AVX-512, AVX2 and the base instructions
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

// Each of these is a call with SSE2, and only the one that asks for it may fuse.
KERNEL void steps(int n, const float *a, const float *b, float *c) {
  // REMARK: AVX2
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      float x = a[i * n + j], y = b[j];
      c[i * n + j] = fmaf(x, y, -1) + floorf(x * 9) * y + rintf(y * 7) * fminf(x, y);
    }
}

MAIN {
  for (int i = 0; i < N * N; i++) a[i] = (i % 29 - 14) / 13.f, b[i] = (i % 31 - 15) / 11.f;
  product(size, a, b, c);
  show("apart", c, sizeof c);
  product(size, a, c, c);
  show("overlapping", c, sizeof c);
  product(2, a, b, c);
  show("small", c, sizeof c);
  steps(size, a, b, c);
  show("steps", c, sizeof c);
}
