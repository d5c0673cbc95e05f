// The game of life on a torus, copied back after each generation.
#include "harness.h"

__attribute__((noinline)) void evolve(int height, int width, int generations, uint8_t *cells, uint8_t *next) {
  for (int g = 0; g < generations; g++) {
    for (int y = 0; y < height; y++)
      for (int x = 0; x < width; x++) {
        int count = 0;
        for (int v = -1; v <= 1; v++)
          for (int u = -1; u <= 1; u++)
            if (u || v) count += cells[(y + v + height) % height * width + (x + u + width) % width];
        next[y * width + x] = count == 3 || (count == 2 && cells[y * width + x]);
      }
    memcpy(cells, next, height * width);
  }
}

int main(int argc, char **argv) {
  int small = is_small(argc, argv);
  int n = pick(small, 45, 1000), generations = pick(small, 3, 30);
  uint8_t *cells = NEW(uint8_t, n * n), *next = NEW(uint8_t, n * n);
  uint64_t seed = 1;
  for (int i = 0; i < n * n; i++) cells[i] = next_random(&seed) % 2;
  double start = now();
  evolve(n, n, generations, cells, next);
  double seconds = now() - start;
  report(hash_bytes(HASH_INIT, cells, n * n), seconds);
}
