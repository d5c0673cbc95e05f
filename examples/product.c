// A matrix product as a textbook writes it. Prints the time that it took and a hash of every bit of the result.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noinline)) void multiply(int rows, int columns, int depth, const float *a, const float *b, float *c) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) {
      float sum = 0;
      for (int k = 0; k < depth; k++)
        sum += a[i * depth + k] * b[k * columns + j];
      c[i * columns + j] = sum;
    }
}

static float *random_matrix(int size) {
  float *matrix = malloc(sizeof *matrix * size * size);
  if (!matrix) {
    perror("malloc");
    exit(1);
  }
  for (int i = 0; i < size * size; i++)
    matrix[i] = (float)drand48() - 0.5f;
  return matrix;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(int argc, char **argv) {
  int size = argc > 1 ? atoi(argv[1]) : 1201;
  float *a = random_matrix(size), *b = random_matrix(size), *c = random_matrix(size);

  double start = now();
  multiply(size, size, size, a, b, c);
  double seconds = now() - start;

  uint64_t hash = 0;
  for (size_t i = 0; i < sizeof *c * size * size; i++)
    hash = hash * 1099511628211u + ((unsigned char *)c)[i];
  printf("%.4f s, result %016llx\n", seconds, (unsigned long long)hash);
}
