// A dense layer: y = bias + x times the transpose of w. `rows` is a multiple of 8.
#include "spellings.h"

#define LAYER float *y, const float *x, const float *w, const float *bias, int rows, int depth, int units

KERNEL local_sum(LAYER) {
  for (int r = 0; r < rows; r++)
    for (int u = 0; u < units; u++) {
      float sum = bias[u];
      for (int k = 0; k < depth; k++) sum += x[r * depth + k] * w[u * depth + k];
      y[r * units + u] = sum;
    }
}

KERNEL unsigned_counters(LAYER) {
  unsigned m = rows, d = depth, n = units;
  for (unsigned r = 0; r < m; r++)
    for (unsigned u = 0; u < n; u++) {
      y[r * n + u] = bias[u];
      for (unsigned k = 0; k < d; k++) y[r * n + u] += x[r * d + k] * w[u * d + k];
    }
}

KERNEL bumped_pointers(LAYER) {
  for (size_t left = rows; left--; x += depth) {
    const float *weight = w, *offset = bias;
    for (float *end = y + units; y != end;) {
      float sum = *offset++;
      const float *in = x;
      int k = depth;
      while (k-- > 0) sum += *in++ * *weight++;
      *y++ = sum;
    }
  }
}

KERNEL optional_bias(LAYER) {
  for (int r = 0; r < rows; r++)
    for (int u = 0; u < units; u++) {
      float sum = bias ? bias[u] : 0;
      for (int k = 0; k < depth; k++) sum += x[r * depth + k] * w[u * depth + k];
      y[r * units + u] = sum;
    }
}

KERNEL block_of_variable_length(LAYER) {
  const int block = 8;
  for (int first = 0; first < rows; first += block)
    for (int u = 0; u < units; u++) {
      float sums[block];
      for (int r = 0; r < block; r++) sums[r] = bias ? bias[u] : 0;
      for (int k = 0; k < depth; k++)
        for (int r = 0; r < block; r++) sums[r] += x[(first + r) * depth + k] * w[u * depth + k];
      for (int r = 0; r < block; r++) y[(first + r) * units + u] = sums[r];
    }
}

KERNEL unrolled_by_hand(LAYER) {
  for (int r = 0; r < rows; r += 4)
    for (int u = 0; u < units; u++) {
      float s0 = bias[u], s1 = s0, s2 = s0, s3 = s0;
      for (int k = 0; k < depth; k++) {
        float weight = w[u * depth + k];
        s0 += x[r * depth + k] * weight;
        s1 += x[(r + 1) * depth + k] * weight;
        s2 += x[(r + 2) * depth + k] * weight;
        s3 += x[(r + 3) * depth + k] * weight;
      }
      y[r * units + u] = s0, y[(r + 1) * units + u] = s1, y[(r + 2) * units + u] = s2, y[(r + 3) * units + u] = s3;
    }
}

KERNEL row_on_the_stack(LAYER) {
  for (int r = 0; r < rows; r++) {
    float sums[units];
    for (int u = 0; u < units; u++) sums[u] = bias[u];
    for (int k = 0; k < depth; k++)
      for (int u = 0; u < units; u++) sums[u] += x[r * depth + k] * w[u * depth + k];
    for (int u = 0; u < units; u++) y[r * units + u] = sums[u];
  }
}

KERNEL tiled_by_hand(LAYER) {
  for (int top = 0; top < rows; top += 32)
    for (int left = 0; left < units; left += 32)
      for (int r = top; r < top + 32 && r < rows; r++)
        for (int u = left; u < left + 32 && u < units; u++) {
          float sum = bias[u];
          for (int k = 0; k < depth; k++) sum += x[r * depth + k] * w[u * depth + k];
          y[r * units + u] = sum;
        }
}

KERNEL omp_rows(LAYER) {
#pragma omp parallel for
  for (int r = 0; r < rows; r++)
    for (int u = 0; u < units; u++) {
      float sum = bias ? bias[u] : 0;
      for (int k = 0; k < depth; k++) sum += x[r * depth + k] * w[u * depth + k];
      y[r * units + u] = sum;
    }
}

KERNEL omp_collapsed(LAYER) {
#pragma omp parallel for collapse(2)
  for (int r = 0; r < rows; r++)
    for (int u = 0; u < units; u++) {
      float sum = bias ? bias[u] : 0;
      for (int k = 0; k < depth; k++) sum += x[r * depth + k] * w[u * depth + k];
      y[r * units + u] = sum;
    }
}

KERNEL omp_blocks(LAYER) {
  const int block = 8;
#pragma omp parallel for
  for (int first = 0; first < rows; first += block)
    for (int u = 0; u < units; u++) {
      float sums[block];
      for (int r = 0; r < block; r++) sums[r] = bias ? bias[u] : 0;
      for (int k = 0; k < depth; k++)
        for (int r = 0; r < block; r++) sums[r] += x[(first + r) * depth + k] * w[u * depth + k];
      for (int r = 0; r < block; r++) y[(first + r) * units + u] = sums[r];
    }
}

int main(int argc, char **argv) {
  int small = is_small(argc, argv), rows = pick(small, 24, 256), depth = pick(small, 37, 300), units = pick(small, 29, 480);
  float *x = NEW(float, rows * depth), *w = NEW(float, units * depth), *bias = NEW(float, units), *y = NEW(float, rows * units);
  fill_f32(x, rows * depth, 1), fill_f32(w, units * depth, 2), fill_f32(bias, units, 3);
#define TRY(spelling) MEASURE("dense", spelling, y, sizeof *y * rows * units, y, x, w, bias, rows, depth, units)
  TRY(local_sum);
  TRY(unsigned_counters);
  TRY(bumped_pointers);
  TRY(optional_bias);
  TRY(block_of_variable_length);
  TRY(unrolled_by_hand);
  TRY(row_on_the_stack);
  TRY(tiled_by_hand);
  TRY(omp_rows);
  TRY(omp_collapsed);
  TRY(omp_blocks);
}
