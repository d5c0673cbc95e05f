// Inputs that use the whole mantissa, and a hash of every bit of a result.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define KERNEL __attribute__((noinline))
#define HELPER static __attribute__((noinline, optnone, unused))

// Around the edges of vectors, register tiles and small cache tiles.
static const int SIZES[] = {0, 1, 2, 7, 8, 9, 23, 24, 25, 50, 67};
#define EACH_SIZE(n) for (int at_ = 0, n; at_ < 11 && (n = SIZES[at_], 1); at_++)

HELPER uint32_t next_bits(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return state >> 33;
}

HELPER double *doubles(int count) {
  double *values = malloc(sizeof *values * count + 1);
  for (int at = 0; at < count; at++)
    values[at] = (next_bits() - 1073741823.5) / 1073741827.0;
  return values;
}

HELPER float *floats(int count) {
  float *values = malloc(sizeof *values * count + 1);
  for (int at = 0; at < count; at++)
    values[at] = (next_bits() - 1073741823.5) / 1073741827.0;
  return values;
}

HELPER int *ints(int count, int limit) {
  int *values = malloc(sizeof *values * count + 1);
  for (int at = 0; at < count; at++)
    values[at] = next_bits() % limit;
  return values;
}

// A square matrix whose diagonal is large enough for any factorization.
HELPER double *dominant(int n) {
  double *values = doubles(n * n);
  for (int at = 0; at < n; at++)
    values[at * n + at] = n + 1;
  return values;
}

HELPER void show(const void *bytes, size_t count) {
  uint64_t hash = 14695981039346656037u;
  for (size_t at = 0; at < count; at++)
    hash = (hash ^ ((const unsigned char *)bytes)[at]) * 1099511628211u;
  printf("%016llx\n", (unsigned long long)hash);
}
#define SHOW(values, count) show(values, sizeof *(values) * (count))
