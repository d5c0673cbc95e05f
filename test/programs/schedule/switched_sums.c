// An update that data switch on and off may be reordered like any other, unless the switch looks at the total.
// OPTIONS:
// OPTIONS: --force
// OPTIONS: --force --parallel
#include "data.h"

KERNEL unsigned columns(int n, const int *keep, const int *value) {
  unsigned sum = 1;
  // REMARK: vectorized
  for (int x = 0; x < n; x++)
    for (int y = 0; y < n; y++) {
      unsigned factor = value[y * n + x] | 1;
      sum = keep[y * n + x] ? sum * factor : sum;
    }
  return sum;
}

KERNEL unsigned capped(int n, const int *value) {
  unsigned sum = 0;
  for (int x = 0; x < n; x++)
    for (int y = 0; y < n; y++) {
      unsigned term = value[y * n + x];
      sum = sum & 4 ? sum + term : sum + 3;
    }
  return sum;
}

int main(void) {
  EACH_SIZE(n) printf("%u %u\n", columns(3 * n, ints(9 * n * n, 2), ints(9 * n * n, 999)), capped(n, ints(n * n, 99)));
}
