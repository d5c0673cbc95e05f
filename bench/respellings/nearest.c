// For each point, the distance to the nearest centre and which one that is.
#include "spellings.h"

#define SEARCH float *best, int *label, const float *x, const float *centre, int points, int centres, int dims

KERNEL best_in_a_local(SEARCH) {
  for (int p = 0; p < points; p++) {
    float least = 1e30f;
    int nearest = 0;
    for (int c = 0; c < centres; c++) {
      float sum = 0;
      for (int d = 0; d < dims; d++) sum += (x[p * dims + d] - centre[c * dims + d]) * (x[p * dims + d] - centre[c * dims + d]);
      if (sum < least) least = sum, nearest = c;
    }
    best[p] = least, label[p] = nearest;
  }
}

static inline float distance(const float *a, const float *b, int dims) {
  float sum = 0;
  for (int d = 0; d < dims; d++) sum += (a[d] - b[d]) * (a[d] - b[d]);
  return sum;
}

KERNEL best_in_memory(SEARCH) {
  for (int p = 0; p < points; p++) {
    best[p] = 1e30f, label[p] = 0;
    for (int c = 0; c < centres; c++) {
      float sum = distance(x + p * dims, centre + c * dims, dims);
      if (sum < best[p]) best[p] = sum, label[p] = c;
    }
  }
}

KERNEL centres_outermost(SEARCH) {
  for (int p = 0; p < points; p++) best[p] = 1e30f, label[p] = 0;
  for (int c = 0; c < centres; c++)
    for (int p = 0; p < points; p++) {
      float sum = distance(x + p * dims, centre + c * dims, dims);
      if (sum < best[p]) best[p] = sum, label[p] = c;
    }
}

KERNEL first_centre_apart(SEARCH) {
  for (int p = 0; p < points; p++) {
    float least = distance(x + p * dims, centre, dims);
    int nearest = 0;
    for (int c = 1; c < centres; c++) {
      float sum = distance(x + p * dims, centre + c * dims, dims);
      if (sum < least) least = sum, nearest = c;
    }
    best[p] = least, label[p] = nearest;
  }
}

KERNEL distances_on_the_stack(SEARCH) {
  for (int p = 0; p < points; p++) {
    float all[centres], least = 1e30f;
    int nearest = 0;
    for (int c = 0; c < centres; c++) all[c] = distance(x + p * dims, centre + c * dims, dims);
    for (int c = 0; c < centres; c++)
      if (all[c] < least) least = all[c], nearest = c;
    best[p] = least, label[p] = nearest;
  }
}

KERNEL omp_points(SEARCH) {
#pragma omp parallel for schedule(static)
  for (int p = 0; p < points; p++) {
    float least = 1e30f;
    int nearest = 0;
    for (int c = 0; c < centres; c++) {
      float sum = distance(x + p * dims, centre + c * dims, dims);
      if (sum < least) least = sum, nearest = c;
    }
    best[p] = least, label[p] = nearest;
  }
}

int main(int argc, char **argv) {
  int small = is_small(argc, argv), points = pick(small, 77, 6000), centres = pick(small, 9, 100), dims = pick(small, 13, 60);
  float *x = NEW(float, points * dims), *centre = NEW(float, centres * dims);
  char *out = NEW(char, 8 * points);
  fill_f32(x, points * dims, 1), fill_f32(centre, centres * dims, 2);
#define TRY(spelling) \
  MEASURE("nearest", spelling, out, 8 * points, (float *)out, (int *)out + points, x, centre, points, centres, dims)
  TRY(best_in_a_local);
  TRY(best_in_memory);
  TRY(centres_outermost);
  TRY(first_centre_apart);
  TRY(distances_on_the_stack);
  TRY(omp_points);
}
