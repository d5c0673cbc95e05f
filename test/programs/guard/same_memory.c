// Types, a store that changes nothing and the name of a pointer prove nothing about where it points.
// TARGETS: x86-64-v3
// OPTIONS: --count-runs
// OPTIONS: --force --count-runs
#include "guard/runs.h"
#include <errno.h>
#include <math.h>

enum { N = 200 };

KERNEL void narrow(int n, const double *in, float *out) {
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) out[i * n + j] = in[i * n + j] * 2;
}

KERNEL void restore(int n, double *keep, double *out, const double *in) {
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      double saved = keep[i * n + j];
      out[i * n + j] = 2 * in[i * n + j];
      keep[i * n + j] = saved;
    }
}

KERNEL void roots(int n, const double *in, double *out, short *failed, int *status) {
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      *status = 0;
      out[i * n + j] = sqrt(in[i * n + j]);
      failed[i * n + j] = *status;
    }
}

// The guard reads the offset, which the first root of a negative number would change.
KERNEL void shifted_roots(int n, const double *in, double *out, const int *offset) {
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) out[i * n + j] = sqrt(in[i * n + j + *offset]);
}

HELPER void drop_nans(double *values) {
  for (int at = 0; at < N * N; at++) values[at] = values[at] == values[at] ? values[at] : -1;
}

MAIN {
  static double in[N * N + N], out[N * N], other[N * N];
  static float narrowed[N * N];
  static short failed[N * N];
  for (int at = 0; at < N * N + N; at++) in[at] = at % 23 - 3;

  RUNS(1, narrow(N, in, narrowed));
  show("apart", narrowed, sizeof narrowed);
  // The last two cells of the output lie on the first of the input, which has been read by then.
  char *block = malloc(sizeof in + sizeof narrowed);
  memcpy(block + sizeof narrowed - 8, in, sizeof in);
  RUNS(0, narrow(N, (double *)(block + sizeof narrowed - 8), (float *)block));
  show("in place", block, sizeof narrowed);

  RUNS(1, restore(N, other, out, in));
  RUNS(0, restore(N, other, other, in));
  show("restored", other, sizeof other);

  int status = 0;
  for (int is_errno = 0; is_errno < 2; is_errno++) {
    int *volatile place = is_errno ? &errno : &status;
    RUNS(!is_errno, roots(N, in, out, failed, place));
    show("failed", failed, sizeof failed);
    *place = 0;
    RUNS(!is_errno, shifted_roots(N, in, out, place));
    drop_nans(out);
    show("shifted", out, sizeof out);
  }
}
