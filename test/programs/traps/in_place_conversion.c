// Turns integer samples into calibrated floats in one allocated buffer; each sample is read before its cell is reused.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
// RUNS: unchecked
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) void calibrate(int n, int terms, const double *weights, const int *raw, float *out) {
  // REMARK: transformed
  for (int i = 0; i < n; i++) {
    float x = raw[i], value = 0;
    for (int k = 0; k < terms; k++) value = value * x + (float)weights[k];
    out[i] = value;
  }
}

__attribute__((noinline)) void mix(int n, int terms, const double *weights, const int *raw, float *out) {
  for (int i = 0; i < n; i++) {
    float value = 0;
    for (int k = 0; k < terms; k++) value += raw[i] * (float)weights[k * n + i];
    out[i] = value;
  }
}

int main(void) {
  volatile int size = 1000, count = 40;
  int n = size, terms = count;
  double *weights = malloc(sizeof *weights * n * terms);
  void *buffer = malloc(sizeof(int) * n);
  for (int i = 0; i < n * terms; i++) weights[i] = 1 + i % 3;
  for (int which = 0; which < 2; which++) {
    for (int i = 0; i < n; i++) ((int *)buffer)[i] = i % 3 - 1;
    (which ? mix : calibrate)(n, terms, weights, buffer, buffer);
    printf("%g %g %g\n", ((float *)buffer)[0], ((float *)buffer)[2], ((float *)buffer)[n - 2]);
  }
  free(weights), free(buffer);
}
