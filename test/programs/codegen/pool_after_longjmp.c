// A handler leaves the product by longjmp, more often than the pool has slots. The new code still gets its scratch.
// TARGETS: x86-64-v3 neon
// OPTIONS: --count-runs
// IR: @polynest.pool
#include "guard/runs.h"
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

enum { N = 64, PAGE = 1 << 16 };
static float a[N * N], b[N * N], c[N * N];
static _Alignas(PAGE) float forbidden[PAGE / sizeof(float)];
static volatile int size = N, escapes;
static sigjmp_buf start;

KERNEL void product(int n, float *z, const float *x, const float *y) {
  // REMARK: packed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) z[i * n + j] += x[i * n + k] * y[j * n + k];
}

HELPER void on_fault(int number) { siglongjmp(start, 1); }

MAIN {
  for (int at = 0; at < N * N; at++) a[at] = at % 7, b[at] = at % 11;
  signal(SIGSEGV, on_fault);
  mprotect(forbidden, PAGE, PROT_NONE);
  sigsetjmp(start, 1);
  if (escapes++ < 300) product(size, forbidden, a, b);
  RUNS(1, product(size, c, a, b));
  show("c", c, sizeof c);
}
