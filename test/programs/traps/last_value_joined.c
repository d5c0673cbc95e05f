// A statement that joins an earlier store reads an inner loop's last values before that store.
// TARGETS: x86-64-v3
#include "traps/harness.h"
enum { N = 256 };
NOINLINE void tails(int n, int m, float *restrict a, float *restrict b) {
  if (m < 4) return;
  // REMARK: transformed
  for (int i = 0; i < n; i++) {
    float old = a[(m - 2) * n + i], before = 0, last = 0;
    a[(m - 2) * n + i] = old * 0.5f + 1;
    for (int j = 0; j < m; j++) before = last, last = a[j * n + i];
    b[i] = old - before;
  }
}
int main(void) {
  static float a[N * N], b[N * 16];
  for (int i = 0; i < N * N; i++) a[i] = i % 17;
  tails(opaque(N * 16), opaque(N / 16), opaque(a), opaque(b));
  show("b", hash(b, sizeof b));
}
