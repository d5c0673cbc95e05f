// A pragma limits the search or tells it what LLVM will do. It neither ends the search nor forces a plan.
// TARGETS: x86-64-v3
// FLAGS: -O3 -fopenmp-simd -fno-math-errno -fno-slp-vectorize -Wno-pass-failed
// OPTIONS:
#include "data.h"

#define PRODUCT c[i * n + j] += a[i * n + k] * b[k * n + j]

KERNEL void hinted(int n, const float *a, const float *b, float *c) {
  // REMARK: jammed
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
#pragma omp simd
      for (int j = 0; j < n; j++) PRODUCT;
}

KERNEL void narrow(int n, const float *a, const float *b, float *c) {
  // PLAN: vectors of 2
#pragma clang loop vectorize_width(2)
  for (int i = 0; i < n; i++)
#pragma clang loop vectorize_width(2)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) PRODUCT;
}

KERNEL void scalar(int n, double *restrict out, const double *in) {
  // REMARK: reordered
  // IR-NOT: x double>
#pragma clang loop vectorize(disable)
  for (int i = 0; i < n; i++)
#pragma clang loop vectorize(disable)
    for (int j = 0; j < n; j++) out[j * n + i] += in[j * n + i];
}

KERNEL void row_sums(int m, int n, const float *matrix, const float *in, float *out) {
  // MISSED: a pragma lets LLVM vectorize it
  for (int i = 0; i < m; i++) {
    float total = 0;
#pragma omp simd reduction(+ : total)
    for (int j = 0; j < n; j++) total += matrix[i * n + j] * in[j];
    out[i] = total;
  }
}

KERNEL void scatter(int n, const float *in, const int *cell, float *out) {
  // MISSED: a pragma lets LLVM vectorize it
  _Pragma("omp simd") for (int i = 0; i < n; i++) out[cell[i] & 127] += sqrtf(in[i] * in[i] + 1);
}

KERNEL void plain(int n, float *restrict out, const float *in) {
#pragma clang loop vectorize(enable)
  // MISSED: no other order or vector plan
  for (int i = 0; i < n; i++) out[i] += in[i];
}

int main(void) {
  EACH_SIZE(n) {
    float *a = floats(n * n), *b = floats(n * n), *c = floats(n * n + 128);
    int *cell = ints(n, 1);
    for (int at = 0; at < n; at++) cell[at] = at * 5;
    hinted(n, a, b, c);
    narrow(n, a, b, c);
    SHOW(c, n * n);
    double *wide = doubles(n * n);
    scalar(n, wide, doubles(n * n));
    SHOW(wide, n * n);
    row_sums(n, n, a, b, c);
    scatter(n, a, cell, c);
    plain(n, c, b);
    SHOW(c, n * n + 128);
  }
}
