// Where a call keeps the loop over lines from being modelled, the steps of one line are still fused, and its next
// columns are fetched ahead.
// TARGETS: x86-64-v3
// OPTIONS:
// PLAN: prefetched
#include "data.h"

typedef struct {
  double first, second, third;
} Cell;

static int lines_begun;
HELPER void begin_line(void) { lines_begun++; }

KERNEL void solve_columns(long n, Cell *restrict u, Cell *restrict v) {
  for (long k = 0; k < n; k++)
    for (long i = 0; i < n; i++) {
      begin_line();
      Cell *a = u + k * n * n + i, *b = v + k * n * n + i;
      // REMARK: fused
      for (long j = 1; j < n; j++) a[j * n].first = a[j * n].third / (3 + a[(j - 1) * n].first);
      for (long j = 1; j < n; j++) a[j * n].second = b[j * n].first / (3 + a[(j - 1) * n].second);
      for (long j = 1; j < n; j++) b[j * n].third = a[j * n].third / (3 + b[(j - 1) * n].third);
    }
}

HELPER void run(int n) {
  Cell *u = (Cell *)doubles(3 * n * n * n), *v = (Cell *)doubles(3 * n * n * n);
  solve_columns(n, u, v);
  SHOW(u, n * n * n), SHOW(v, n * n * n);
  printf("%d\n", lines_begun);
}

int main(void) { EACH_SIZE(n) run(n); }
