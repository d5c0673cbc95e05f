// Signal handlers interrupt the product and run it again, each inside the last, until the pool has no slot left.
// Then the original loops run. Afterwards every slot is free again.
// TARGETS: x86-64-v3 neon
// OPTIONS: --count-runs
// OPTIONS: --force --count-runs
// IR: @polynest.pool
// IR-NOT: @malloc
#include "guard/runs.h"
#include <signal.h>
#include <sys/mman.h>

enum { N = 64, LEVELS = 150, PAGE = 1 << 16 };
static float a[N * N], b[N * N];
static _Alignas(PAGE) float results[LEVELS][PAGE / sizeof(float)];
static volatile int size = N, level;

KERNEL void product(int n, float *z, const float *x, const float *y) {
  // REMARK: packed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) z[i * n + j] += x[i * n + k] * y[j * n + k];
}

// Each level's result is protected, so that its product stops halfway.
HELPER void on_fault(int number) {
  int own = level++;
  if (level < LEVELS) product(size, results[level], level % 2 ? a : b, level % 3 ? a : b);
  mprotect(results[own], PAGE, PROT_READ | PROT_WRITE);
}

HELPER uint64_t nested_runs(void) {
  uint64_t before = runs();
  level = 0;
  mprotect(results, sizeof results, PROT_NONE);
  product(size, results[0], a, b);
  show("results", results, sizeof results);
  return runs() - before;
}

MAIN {
  for (int at = 0; at < N * N; at++) a[at] = at % 7, b[at] = at % 11;
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_NODEFER}, 0);
  uint64_t first = nested_runs(), second = nested_runs();
  if (&polynest_runs && (first < 8 || first >= LEVELS || second != first)) printf("%d and %d runs\n", (int)first, (int)second);
}
