// Overwrites a word that straddles two others in each record, then puts the first word back.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
#include "traps/harness.h"
enum { N = 900 };

NOINLINE void stamp(int n, unsigned char *p) {
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      unsigned char *r = p + 8 * ((long)i * n + j);
      uint32_t head, mark = i + j;
      memcpy(&head, r, 4);
      memcpy(r + 3, &mark, 4);
      memcpy(r, &head, 4);
    }
}

int main(void) {
  static unsigned char p[8 * N * N];
  fill(p, sizeof p, 1);
  stamp(opaque(N), opaque(p));
  show("records", hash(p, sizeof p));
}
