// Times `product`: ROWS COLUMNS DEPTH RUNS in, the best time in seconds and a hash of the result out.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// A run of seconds averages out its own noise, so slow builds are not repeated past this.
static const double ENOUGH_SECONDS = 2;

void product(int rows, int columns, int depth, const REAL *a, const REAL *b, REAL *c);

static REAL *random_matrix(size_t rows, size_t columns) {
  REAL *matrix = malloc(sizeof *matrix * rows * columns);
  if (!matrix) {
    perror("malloc");
    exit(1);
  }
  for (size_t i = 0; i < rows * columns; i++)
    matrix[i] = drand48() - 0.5;
  return matrix;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(int argc, char **argv) {
  if (argc != 5) {
    fprintf(stderr, "usage: %s ROWS COLUMNS DEPTH RUNS\n", argv[0]);
    return 2;
  }
  int rows = atoi(argv[1]), columns = atoi(argv[2]), depth = atoi(argv[3]), runs = atoi(argv[4]);
  REAL *a = random_matrix(rows, depth), *b = random_matrix(depth, columns), *c = random_matrix(rows, columns);
  size_t bytes = sizeof *c * rows * columns;

  double best = INFINITY, total = 0;
  for (int run = 0; run < runs && total < ENOUGH_SECONDS; run++) {
    memset(c, 0, bytes);
    double start = now();
    product(rows, columns, depth, a, b, c);
    double seconds = now() - start;
    best = seconds < best ? seconds : best;
    total += seconds;
  }

  uint64_t hash = 0;
  for (size_t i = 0; i < bytes; i++)
    hash = hash * 1099511628211u + ((unsigned char *)c)[i];
  printf("%.9f %016llx\n", best, (unsigned long long)hash);
}
