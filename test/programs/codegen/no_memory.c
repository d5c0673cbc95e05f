// When the heap has no room for scratch or for a list of rows, the original loops run. Nothing leaks, and errno stays.
// TARGETS: x86-64-v3
// FLAGS: -Wl,--wrap=malloc,--wrap=free
// OPTIONS: --force --count-runs
// OPTIONS: --force --count-runs --parallel
// IR: @malloc
#include "guard/runs.h"
#include <errno.h>

enum { N = 70 };
static unsigned a[N * N], b[N * N], c[N * N], *rows[3 * N];
static volatile int allowed, live;

void *__real_malloc(size_t), __real_free(void *);
void *__wrap_malloc(size_t bytes) {
  errno = ENOMEM;
  return allowed-- > 0 ? (live++, __real_malloc(bytes)) : 0;
}
void __wrap_free(void *memory) { errno = EINVAL, live--, __real_free(memory); }

KERNEL void product(int n, unsigned **z, unsigned **x, unsigned **y) {
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) z[i][j] += x[i][k] * y[j][k];
}

int main(void) {
  fill(a, sizeof a);
  fill(b, sizeof b);
  for (int i = 0; i < N; i++) rows[i] = c + i * N, rows[N + i] = a + i * N, rows[2 * N + i] = b + i * N;
  for (int limit = 0; limit < 6; limit++) {
    allowed = limit, *(volatile int *)&errno = EINTR;
    RUNS(allowed >= 0, product(N, rows, rows + N, rows + 2 * N));
    printf("%d %d\n", *(volatile int *)&errno, live);
    show("c", c, sizeof c);
  }
}
