// Workers have the instructions and the rounding of their version.
// TARGETS: portable
// OPTIONS: --parallel
// THREADS: 2
#include <stdio.h>

constexpr int N = 190;
static float a[N * N], c[N * N];
static volatile int size = N;

template <class T> __attribute__((noinline)) void square(int n, const T *a, T *c) {
  // REMARK: for AVX-512, AVX2 and the base instructions
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * a[k * n + j];
}

__attribute__((annotate("no_polynest"))) int main() {
  for (int i = 0; i < N * N; i++) a[i] = (i % 29 - 14) / 13.f;
  square(size, a, c);
  for (int i = 0; i < N * N; i += 97) printf("%a\n", c[i]);
}
