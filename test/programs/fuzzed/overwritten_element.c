// An element that is kept in a register, and only ever overwritten by the loop, ends up with the last value.
#include "guard/runs.h"

static int from[50], to[1];

KERNEL void last(int n, int *a, const int *b) {
  // REMARK: transformed
  for (int i = 0; i < n; i++) a[0] = b[i];
}

int main(void) {
  fill(from, sizeof from);
  for (volatile int n = 1; n < 50; n += 7) last(n, to, from), show("last", to, sizeof to);
}
