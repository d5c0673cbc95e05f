// The assignment step of k-means: a distance inside a search for the least.
#include "harness.h"

__attribute__((noinline)) void assign(int points, int centres, int dims, const float *x, const float *centre, int *label) {
  for (int p = 0; p < points; p++) {
    float best = 1e30f;
    int nearest = 0;
    for (int c = 0; c < centres; c++) {
      float distance = 0;
      for (int d = 0; d < dims; d++) {
        float delta = x[p * dims + d] - centre[c * dims + d];
        distance += delta * delta;
      }
      if (distance < best) best = distance, nearest = c;
    }
    label[p] = nearest;
  }
}

int main(int argc, char **argv) {
  int small = is_small(argc, argv);
  int points = pick(small, 77, 30000), centres = pick(small, 9, 100), dims = pick(small, 13, 60), *label = NEW(int, points);
  float *x = NEW(float, points * dims), *centre = NEW(float, centres * dims);
  fill_f32(x, points * dims, 1), fill_f32(centre, centres * dims, 2);
  double start = now();
  assign(points, centres, dims, x, centre, label);
  double seconds = now() - start;
  report(hash_bytes(HASH_INIT, label, sizeof *label * points), seconds);
}
