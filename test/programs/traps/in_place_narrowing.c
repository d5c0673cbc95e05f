// Smooths rows of doubles into floats in the same allocated block; each store lands on bytes that were already read.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
// RUNS: unchecked
#include <stdio.h>
#include <stdlib.h>
static volatile int size = 200;

__attribute__((noinline)) void kernel_smooth(int n, const double *in, float *out) {
  // REMARK: transformed
  for (int i = 0; i < n; i++) {
    double level = 0;
    for (int j = 0; j < n; j++) {
      level = 0.5 * level + in[i * n + j];
      out[i * n + j] = (float)level;
    }
  }
}

int main(void) {
  int n = size;
  void *volatile block = malloc(sizeof(double) * n * n);
  for (int i = 0; i < n * n; i++) ((double *)block)[i] = i % 17;
  kernel_smooth(n, block, block);
  double total = 0;
  for (int i = 0; i < n * n; i++) total += ((float *)block)[i];
  printf("%.3f\n", total);
  free(block);
}
