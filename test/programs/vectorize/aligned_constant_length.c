// A loop of a whole number of vectors has a remainder all the same, once a first iteration has aligned it.
// OPTIONS: --force
#include "guard/runs.h"

static unsigned pool[300];

KERNEL void scale(unsigned *a) {
  // REMARK: vectorized
  for (int i = 0; i < 256; i++) a[i] = a[i] * 3 + i;
}

int main(void) {
  for (int start = 0; start < 17; start++) {
    fill(pool, sizeof pool);
    scale(pool + start);
    show("pool", pool, sizeof pool);
  }
}
