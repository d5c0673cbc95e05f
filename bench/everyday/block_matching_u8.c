// Template matching by the sum of absolute differences, over images in structs.
#include "harness.h"

struct image { int width, height, stride; uint8_t *pixels; };

__attribute__((noinline)) void match(const struct image *scene, const struct image *patch, uint32_t *score) {
  int columns = scene->width - patch->width + 1;
  for (int y = 0; y + patch->height <= scene->height; y++)
    for (int x = 0; x < columns; x++) {
      uint32_t sum = 0;
      for (int v = 0; v < patch->height; v++)
        for (int u = 0; u < patch->width; u++)
          sum += abs(scene->pixels[(y + v) * scene->stride + x + u] - patch->pixels[v * patch->stride + u]);
      score[y * columns + x] = sum;
    }
}

int main(int argc, char **argv) {
  int small = is_small(argc, argv);
  int n = pick(small, 50, 900), m = pick(small, 7, 21);
  struct image scene = {n, n, n + 4, NEW(uint8_t, n * (n + 4))}, patch = {m, m, m, NEW(uint8_t, m * m)};
  uint32_t *score = NEW(uint32_t, n * n);
  fill_bytes(scene.pixels, n * (n + 4), 1), fill_bytes(patch.pixels, m * m, 2);
  double start = now();
  match(&scene, &patch, score);
  double seconds = now() - start;
  report(hash_bytes(HASH_INIT, score, sizeof *score * n * n), seconds);
}
