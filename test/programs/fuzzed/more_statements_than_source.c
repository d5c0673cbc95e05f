// Private copies of a cell add statements, so the best order is over another model than the source's loops are.
// OPTIONS: --force --tile-size=2 --vector-width=2
// TARGETS: x86-64-v3
// RUNS: listed
#include "guard/runs.h"

KERNEL void roots(unsigned m, unsigned n, float *root, float *status, const float *in, int *flag) {
  // REMARK: transformed
  for (unsigned i = 0; i < m; i++)
    for (unsigned j = 0; j < n; j++) {
      *flag = 0;
      root[i * n + j] = __builtin_sqrtf(in[i * n + j]);
      status[i * n + j] = *flag;
    }
}

MAIN {
  static float root[600], status[600], in[600];
  int flag = 1;
  for (int at = 0; at < 600; at++) in[at] = at;
  roots(20, 30, root, status, in, &flag);
  show("root", root, sizeof root), show("status", status, sizeof status), show("flag", &flag, sizeof flag);
}
