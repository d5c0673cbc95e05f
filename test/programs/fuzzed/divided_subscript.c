// The dependences of this nest have fractional corners, which must not reach isl's scheduler.
#include "guard/runs.h"

KERNEL void spread(unsigned n, short (*out)[130][9], short (*table)[131], short (*in)[130][2]) {
  // REMARK: transformed
  for (unsigned i = 0; i <= n - 1; i++)
    for (unsigned j = 0; j < i + 2; j++) {
      out[i][j][8] = in[j + 1][i][0] - table[i + 1][j];
      table[i + 1][j + 1] = table[i][j / 3];
    }
}

static short out[100][130][9], table[101][131], in[102][130][2];

MAIN {
  fill(table, sizeof table), fill(in, sizeof in);
  spread(100, out, table, in);
  show("out", out, sizeof out), show("table", table, sizeof table);
}
