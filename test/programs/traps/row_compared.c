// Two loads of one pointer entry, with a store between that may change it, are taken for equal without any check.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
#include "traps/harness.h"
enum { N = 256 };
NOINLINE void retarget(int n, char **watched, char **slots, char *fresh, int *restrict changed) {
  // MISSED: left alone
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      char *old = watched[i * n + j];
      slots[i * n + j] = fresh;
      if (watched[i * n + j] != old) changed[i * n + j] = 1;
    }
}
int main(void) {
  static char *table[N * N], text[2];
  static int changed[N * N];
  retarget(opaque(N), opaque(table), opaque(table), opaque(text), opaque(changed));
  show("changed", hash(changed, sizeof changed));
}
