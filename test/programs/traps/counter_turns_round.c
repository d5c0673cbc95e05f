// A cursor steps down on one side of a branch and up on the other; the model takes its start from the side that it assumes away.
// TARGETS: x86-64-v3
#include "traps/harness.h"
long notes, mode, a[400][64], b[400];
NOINLINE void note(long at) { notes += at; }
NOINLINE void sweep(long (*a)[64], long *b, long j, long end, long m) {
  // REMARK: transformed
  do {
    if (mode <= 5) {
      j--;
      note(j);
    } else {
      j++;
      for (long k = 0; k < m; k++) b[j] += a[k][j];
    }
  } while (j != end);
}
int main(void) {
  mode = opaque(9);
  for (int i = 0; i < 400; i++) for (int k = 0; k < 64; k++) a[i][k] = opaque(i + k);
  sweep(opaque(a + 100), opaque(b + 100), opaque(10), opaque(60), opaque(200));
  int first = 0;
  while (!b[first]) first++;
  printf("first written %d\n", first - 100);
  show("b", hash(b, sizeof b));
}
