// Entries of a row-pointer table name the same row or rows that overlap.
#include "traps/harness.h"
enum { N = 128 };
static uint32_t pool[3 * N * N];
static uint32_t *rows[3 * N];

NOINLINE void kernel(int n, uint32_t **c, uint32_t **a, uint32_t **b) {
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      for (int k = 0; k < n; k++) c[i][j] = c[i][j] * 3 + a[i][k] * b[k][j];
}

int main(void) {
  for (int mode = 0; mode < 4; mode++) {
    fill(pool, sizeof pool, 1);
    for (int i = 0; i < 3 * N; i++) rows[i] = pool + i * N;
    if (mode == 1) rows[77] = rows[76];
    if (mode == 2) rows[77] = rows[76] + 1;
    if (mode == 3) rows[77] = rows[2 * N + 9];
    kernel(opaque(N), rows, rows + N, rows + 2 * N);
    show("rows", hash(pool, sizeof pool));
  }
}
