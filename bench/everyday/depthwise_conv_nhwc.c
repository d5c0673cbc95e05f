// A depthwise convolution with zero padding and ReLU, channels last.
#include "harness.h"

__attribute__((noinline)) void convolve(int height, int width, int channels, int size, const float *in, const float *weights, float *out) {
  int pad = size / 2;
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++)
      for (int c = 0; c < channels; c++) {
        float sum = 0;
        for (int v = 0; v < size; v++)
          for (int u = 0; u < size; u++) {
            int row = y + v - pad, column = x + u - pad;
            if (row < 0 || row >= height || column < 0 || column >= width) continue;
            sum += in[(row * width + column) * channels + c] * weights[(v * size + u) * channels + c];
          }
        out[(y * width + x) * channels + c] = sum > 0 ? sum : 0;
      }
}

int main(int argc, char **argv) {
  int small = is_small(argc, argv);
  int n = pick(small, 13, 200), channels = pick(small, 19, 96), size = pick(small, 3, 5);
  float *in = NEW(float, n * n * channels), *out = NEW(float, n * n * channels), *weights = NEW(float, size * size * channels);
  fill_f32(in, n * n * channels, 1), fill_f32(weights, size * size * channels, 2);
  double start = now();
  convolve(n, n, channels, size, in, weights, out);
  double seconds = now() - start;
  report(hash_bytes(HASH_INIT, out, sizeof *out * n * n * channels), seconds);
}
