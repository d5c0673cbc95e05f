// Two sums into transposed cells may swap, but tiles that share such a cell may not run at once.
// TARGETS: x86-64-v3
// OPTIONS: --force --parallel --tile-size=8 --l1-size=1K --l2-size=4K
// FLAGS: -O2
// RUNS: listed
#include "traps/harness.h"
enum { N = 48, PITCH = 64 };
static unsigned char sums[PITCH * PITCH], cells[PITCH * PITCH];

NOINLINE void kernel(size_t n, size_t pitch, size_t step, unsigned char *sums, unsigned char *cells) {
  // REMARK: transformed
  for (size_t i = 0; i < n; i++)
    for (size_t j = 0; j < n; j++) {
      cells[i * pitch + j * step] = cells[j * pitch + i * step] * cells[(i + 3) * pitch + (j + 1) * step];
      sums[(i + 1) * pitch + j * step] += cells[i * pitch + j * step] - cells[j * pitch + i * step];
      sums[j * pitch + i * step] += 2 * cells[i * pitch + j * step];
    }
}

int main(void) {
  fill(cells, sizeof cells, 1);
  kernel(opaque(N), opaque(PITCH), opaque(1), opaque(sums), opaque(cells));
  show("sums", hash(sums, sizeof sums));
}
