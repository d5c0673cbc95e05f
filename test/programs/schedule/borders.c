// Filters with clamped subscripts run their interior without the clamps.
// TARGETS: native x86-64-v3
#include "data.h"

static int clamp(int at, int last) { return at < 0 ? 0 : at > last ? last : at; }

KERNEL void filter(int m, int n, int reach, const float *taps, const float *in, float *out) {
  // REMARK: split
  for (int y = 0; y < m; y++)
    for (int x = 0; x < n; x++) {
      float sum = 0;
      for (int dy = -reach; dy <= reach; dy++)
        for (int dx = -reach; dx <= reach; dx++)
          sum += taps[dy + reach] * in[clamp(y + dy, m - 1) * n + clamp(x + dx, n - 1)];
      out[y * n + x] = sum / 3;
    }
}

int main(void) {
  EACH_SIZE(n) {
    int m = SIZES[(n + 3) % 11], reach = n % 4;
    float *out = floats(m * n);
    filter(m, n, reach, floats(2 * reach + 1), floats(m * n), out);
    SHOW(out, m * n);
  }
}
