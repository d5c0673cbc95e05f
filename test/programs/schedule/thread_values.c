// A function that touches no memory may still tell threads apart, so its calls stay on the caller's thread.
// OPTIONS: --parallel
// OPTIONS: --force --parallel
#include "data.h"
#include <pthread.h>

static _Thread_local int tag;

__attribute__((const, noinline)) uintptr_t own_place(int offset) { return (uintptr_t)&tag + offset; }

KERNEL void claim(int n, const double *a, const double *b, pthread_t *owner) {
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      if (sum > 0) owner[i * n + j] = pthread_self();
    }
}

KERNEL void places(int n, uintptr_t *out) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) out[j * n + i] = own_place(i ^ j);
}

KERNEL void angles(int n, double *restrict out, const double *in) {
  // REMARK: parallel
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) out[j * n + i] = atan(in[j * n + i]);
}

int main(void) {
  volatile int n = 400;
  pthread_t *owner = calloc(n * n, sizeof *owner);
  uintptr_t *place = calloc(n * n, sizeof *place);
  double *a = doubles(n * n), *b = doubles(n * n);
  claim(n, a, b, owner);
  places(n, place);
  angles(n, a, b);
  int owned = 0, placed = 0;
  for (int at = 0; at < n * n; at++) {
    owned += owner[at] == pthread_self();
    placed += place[at] == own_place(at / n ^ at % n);
  }
  printf("%d %d\n", owned, placed);
  SHOW(a, n * n);
}
