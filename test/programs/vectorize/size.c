// At -Os a loop gets one version, unless a pragma asks for more.
// TARGETS: x86-64 neon
// FLAGS: -Os -fno-vectorize -fno-slp-vectorize
// PLAN: its remainder would need a second version
#include "vectorize/lengths.h"

KERNEL void unasked(int n, float *restrict out, const float *in) {
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    out[i] += in[i];
}

KERNEL void multiple(float *restrict out, const float *in) {
  // REMARK: vectorized
  for (int i = 0; i < 256; i++)
    out[i] += in[i];
}

KERNEL void asked(int n, float *restrict out, const float *in) {
  // REMARK: vectorized
#pragma clang loop vectorize(enable)
  for (int i = 0; i < n; i++)
    out[i] += in[i];
}

MAIN {
  CHECK(unasked(n, floats(n), floats(n)));
  CHECK(multiple(floats(256), floats(256)));
  CHECK(asked(n, floats(n), floats(n)));
}
