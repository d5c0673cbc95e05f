// Reads lines of FUNCTION ELEMENT M N K, and prints for each the cycles of one call, as the best of a few rounds.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define ELEMENTS 5000000
#define ROUNDS 3
#define ROUND_SECONDS 3e-4

typedef void Nest(int m, int n, int k, void *c, void *a, void *b);

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

// A chain of additions takes a cycle for each.
static double cycles_per_second(void) {
  double best = INFINITY;
  for (int round = 0; round < 20; round++) {
    long sum = 1, step = round;
    double start = now();
#pragma clang loop unroll_count(8)
    for (long i = 0; i < 4000000; i++) {
      sum += step;
      __asm__ volatile("" : "+r"(sum), "+r"(step));
    }
    best = fmin(best, now() - start);
  }
  return 4000000 / best;
}

// Reals are from 1 to 2, so that no sum of them becomes subnormal.
static void fill(void *array, const char *element, unsigned long state) {
  char kind = element[0];
  for (long i = 0; i < ELEMENTS; i++) {
    state = state * 6364136223846793005 + 1442695040888963407;
    int number = state >> 48;
    if (kind == 'f') ((float *)array)[i] = 1 + number / 65536.0f;
    if (kind == 'd') ((double *)array)[i] = 1 + number / 65536.0;
    if (kind == 'i') ((int *)array)[i] = number % 26;
    if (kind == 's') ((short *)array)[i] = number % 256;
  }
}

static double seconds_per_call(Nest *nest, int m, int n, int k, char **arrays) {
  double best = INFINITY;
  long calls = 1;
  for (int round = 0; round < ROUNDS;) {
    double start = now();
    for (long call = 0; call < calls; call++) nest(m, n, k, arrays[0], arrays[1], arrays[2]);
    double seconds = now() - start;
    if (seconds < ROUND_SECONDS) calls *= 3;
    else best = fmin(best, seconds / calls), round++;
  }
  return best;
}

int main(void) {
  char name[100], element[16], filled[16] = "", *arrays[3];
  // Arrays that start alike in their pages would fight for the same sets of the cache.
  for (int at = 0; at < 3; at++) arrays[at] = (char *)malloc(ELEMENTS * sizeof(double) + 4096) + 1296 * at;
  double rate = cycles_per_second();
  for (int m, n, k; scanf("%99s %15s %d %d %d", name, element, &m, &n, &k) == 5;) {
    for (int at = 0; at < 3 && strcmp(element, filled); at++) fill(arrays[at], element, at + 1);
    strcpy(filled, element);
    printf("%f\n", rate * seconds_per_call((Nest *)dlsym(RTLD_DEFAULT, name), m, n, k, arrays));
  }
}
