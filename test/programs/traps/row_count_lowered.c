// The count of rows lies in the first row and starts too high; the nest's first store lowers it to the table's size.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
// RUNS: unchecked
#include "traps/harness.h"
enum { N = 300 };

NOINLINE void transpose(int n, const int *count, int **rows, const int *in) {
  // REMARK: transformed
  for (int i = 0; i < *count; i++)
    for (int j = 0; j < n; j++) rows[i][j] = in[j * n + i];
}

int main(void) {
  static int cells[N][N], in[N * N], *rows[N];
  for (int i = 0; i < N; i++) rows[i] = cells[i];
  for (int i = 0; i < N * N; i++) in[i] = N - i % 7;
  cells[0][0] = 1 << 20;
  transpose(opaque(N), opaque(cells[0]), opaque(rows), opaque(in));
  show("cells", hash(cells, sizeof cells));
}
