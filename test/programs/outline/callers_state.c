// Workers use the caller's thread-local array, and hand back errno only if they set it.
// OPTIONS: --force --count-runs --parallel
// IR: @GOMP_parallel
#include "guard/runs.h"
#include <errno.h>
#include <math.h>

enum { N = 150 };
static _Thread_local unsigned mine[N][N];
static double in[N][N], out[N][N];

KERNEL void local(int n) {
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) mine[i][j] = mine[i][j] * 3 + i + j;
}

KERNEL void roots(int n) {
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) out[i][j] = sqrt(in[i][j]);
}

int main(void) {
  volatile int n = N, *error = &errno;
  *error = EINTR;
  RUNS(1, local(n));
  printf("%d\n", *error);
  show("mine", mine, sizeof mine);
  for (int row = 0; row < N; row += 7) {
    in[row][N - 1 - row] = row % 2 ? -1 : 4;
    *error = EINTR;
    RUNS(1, roots(n));
    printf("%d\n", *error);
    in[row][N - 1 - row] = 9;
  }
}
