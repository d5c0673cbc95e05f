// A search that reads its best element through its position carries that element, and so needs no gather.
// TARGETS: x86-64-v3
// OPTIONS: --count-runs
// IR-NOT: masked.gather
#include "guard/runs.h"
#include <math.h>

enum { N = 120 };
static float cells[N * N + N], best[N], *rows[N];
static int places[N];

KERNEL void peaks(int m, int n, const float *a, float *best, int *place) {
  // REMARK: vectorized
  for (int j = 0; j < n; j++) {
    int at = 0;
    for (int i = 1; i < m; i++)
      if (a[i * n + j] > a[at * n + j]) at = i;
    best[j] = a[at * n + j], place[j] = at;
  }
}

KERNEL void troughs(int m, int n, int first, float **a, int *place) {
  // REMARK: vectorized
  for (int j = 0; j < n; j++) {
    int at = first;
    for (int i = m - 1; i >= 0; i--) at = fabsf(a[at][j]) < fabsf(a[i][j]) ? at : i;
    place[j] = at;
  }
}

KERNEL int largest(int n, const float *x) {
  int at = 0;
  // REMARK: vectorized
  for (int i = 1; i < n; i++)
    if (fabsf(x[i]) > fabsf(x[at])) at = i;
  return at;
}

// The element is overwritten after the search, so the last load has to stay.
KERNEL void lowered(int n, float a[][N]) {
  for (int j = 0; j < n; j++) {
    int at = 0;
    for (int i = 1; i < n; i++)
      if (a[i][j] >= a[at][j]) at = i;
    a[at][j] -= 7;
    a[0][j] = a[at][j];
  }
}

#define CASE(call) \
  do { \
    for (int i = 0; i < N * N; i++) cells[i] = i % 97 ? i * 37 % 101 - 50 : NAN; \
    call; \
    show(#call, cells, sizeof cells), show("best", best, sizeof best), show("places", places, sizeof places); \
  } while (0)

MAIN {
  for (int i = 0; i < N; i++) rows[i] = cells + i * 7 % N * N;
  CASE(RUNS(1, peaks(N, N, cells, best, places)));
  CASE(RUNS(1, peaks(N - 3, N - 5, cells, best, places)));
  CASE(peaks(1, N, cells, best, places));
  // The results go into the first row, which only the start of each search reads.
  CASE(RUNS(0, peaks(N, N - 1, cells, cells + 1, places)));
  CASE(RUNS(1, troughs(N, N, 5, rows, places)));
  CASE(RUNS(1, troughs(N - 9, N - 1, N - 1, rows, places)));
  CASE(RUNS(1, places[0] = largest(N * N - 1, cells + 1)));
  CASE(RUNS(1, places[0] = largest(N * N, cells)));
  CASE(lowered(N, (void *)cells));
}
