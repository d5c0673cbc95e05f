// Eliminations with pivoting, whose row updates wait for a block of pivots: on regular, singular and overlapping matrices.
// TARGETS: native x86-64-v3
// OPTIONS:
#include "../guard/runs.h"
#include <math.h>

// Row pointers trade places, and a zero pivot ends it.
KERNEL int factor(int rows, int columns, double **a, int *order) {
  int steps = rows < columns ? rows : columns;
  // REMARK: deferred the row updates of each 32 pivots to one product, in register tiles
  for (int k = 0; k < steps; k++) {
    int best = k;
    for (int i = k + 1; i < rows; i++)
      if (fabs(a[i][k]) > fabs(a[best][k])) best = i;
    order[k] = best;
    if (a[best][k] == 0) return k + 1;
    double *kept = a[k];
    a[k] = a[best], a[best] = kept;
    for (int i = k + 1; i < rows; i++) {
      a[i][k] /= a[k][k];
      for (int j = k + 1; j < columns; j++) a[i][j] -= a[i][k] * a[k][j];
    }
  }
  return 0;
}

// Elements trade places, rows with nothing to eliminate are skipped, and the right-hand side may be a column of the matrix.
KERNEL float solve(int n, int pitch, float *a, float *b, int stride) {
  float determinant = 1;
  // REMARK: deferred the row updates
  for (int k = 0; k < n; k++) {
    int best = k;
    for (int i = k + 1; i < n; i++)
      if (fabsf(a[i * pitch + k]) > fabsf(a[best * pitch + k])) best = i;
    for (int j = k; j < n; j++) {
      float kept = a[k * pitch + j];
      a[k * pitch + j] = a[best * pitch + j], a[best * pitch + j] = kept;
    }
    float kept = b[k * stride];
    b[k * stride] = b[best * stride], b[best * stride] = kept;
    determinant = determinant * 0.5f + a[k * pitch + k];
    for (int i = k + 1; i < n; i++) {
      float times = a[i * pitch + k] / a[k * pitch + k];
      if (times == 0) continue;
      for (int j = k; j < n; j++) a[i * pitch + j] -= times * a[k * pitch + j];
      b[i * stride] -= times * b[k * stride];
    }
  }
  return determinant;
}

enum { N = 480, WIDE = N + 7 };
static double cells[N * WIDE], *table[N];
static float singles[N * WIDE], side[N];
static int order[N];

HELPER void reset(int pitch) {
  uint64_t state = pitch;
  for (int at = 0; at < N * WIDE; at++) {
    state = state * 6364136223846793005u + 1;
    singles[at] = cells[at] = (double)(state >> 40) / (1 << 23) - 1;
  }
  for (int i = 0; i < N; i++) table[i] = cells + i * 7 % N * pitch, side[i] = i % 5;
}

// Whether a block went to the product is part of the output only where that is not as expected.
#define BLOCKED(is_expected, call) \
  do { \
    uint64_t before = runs(); \
    printf("%a\n", (double)call); \
    if (&polynest_runs && (runs() > before) != is_expected) printf("wrong way: %s at line %d\n", #call, __LINE__); \
    show("cells", cells, sizeof cells), show("order", order, sizeof order); \
    show("singles", singles, sizeof singles), show("side", side, sizeof side); \
  } while (0)

MAIN {
  reset(WIDE);
  BLOCKED(1, factor(N, N, table, order));
  reset(WIDE);
  BLOCKED(1, factor(N - 60, WIDE, table, order));
  reset(WIDE);
  BLOCKED(0, factor(40, 40, table, order));
  // A column of zeros ends it in the first block, at the end of one, and in the middle of a later one.
  for (int column = 0; column < 80; column += column < 30 ? 15 : column < 34 ? 1 : 41) {
    reset(WIDE);
    for (int i = 0; i < N; i++) table[i][column] = 0;
    BLOCKED(column > 32, factor(N, N, table, order));
  }
  // Two rows share half of their elements. Then two are one, which gets each update twice until it is the pivot's.
  reset(WIDE);
  table[N - 3] = table[5] + N / 2;
  BLOCKED(0, factor(N, N, table, order));
  reset(WIDE);
  for (int j = 0; j < N; j++) table[9][j] *= 1e-3;
  table[200] = table[9];
  BLOCKED(1, factor(N, N, table, order));

  reset(WIDE);
  BLOCKED(1, solve(N, WIDE, singles, side, 1));
  reset(N);
  for (int i = 3; i < N; i += 50) singles[i * N] = singles[i * N + 1] = 0;
  BLOCKED(1, solve(N, N, singles, side, 1));
  // The right-hand side lies in the part of one row that waits, and then in that of every row.
  reset(WIDE);
  for (int j = 0; j < N; j++) singles[300 * WIDE + j] *= 1e-3f;
  BLOCKED(1, solve(N, WIDE, singles, singles + 300 * WIDE + N - 1, 0));
  reset(WIDE);
  BLOCKED(0, solve(N, WIDE, singles, singles + N - 9, WIDE));
  // A band leaves too few rows to each pivot.
  reset(N);
  for (int at = 0; at < N * N; at++) singles[at] *= abs(at / N - at % N) < 4;
  BLOCKED(0, solve(N, N, singles, side, 1));
}
