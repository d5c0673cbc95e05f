// Eight- and sixteen-bit counters and subscripts wrap around in the middle of the nest.
#include "traps/harness.h"
static uint32_t grid[256][256], ring[65536];

NOINLINE void kernel_counter(uint8_t from, uint8_t to) {
  // REMARK: transformed
  for (int j = 0; j < 256; j++)
    for (uint8_t i = from; i != to; i++) grid[i][j] += grid[(uint8_t)(i - 1)][j] * 3;
}
NOINLINE void kernel_ring(int n, int base) {
  // REMARK: transformed
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      uint16_t at = (uint16_t)(base + i * 300 + j);
      ring[at] = ring[at] * 7 + (uint32_t)i;
    }
}
NOINLINE void kernel_signed(int n, int base) {
  // REMARK: transformed
  for (int j = 0; j < 256; j++)
    for (int i = 0; i < n; i++) grid[(int8_t)(base + i) + 128][j] += (uint32_t)(i * 9 + j);
}

int main(void) {
  static const int cases[][4] = {{1, 100, 100, 0}, {200, 100, 200, 60000}, {5, 4, 300, 127}, {9, 9, 128, 1}};
  for (size_t c = 0; c < COUNT(cases); c++) {
    fill(grid, sizeof grid, c);
    fill(ring, sizeof ring, c);
    kernel_counter((uint8_t)cases[c][0], (uint8_t)cases[c][1]);
    kernel_ring(cases[c][2], cases[c][3]);
    kernel_signed(cases[c][2], cases[c][3]);
    show("wrap", mix(hash(grid, sizeof grid), hash(ring, sizeof ring)));
  }
}
