// Matrix product over std::complex.
#include "harness.h"
#include <complex>
#include <vector>

using Matrix = std::vector<std::complex<float>>;

__attribute__((noinline)) void multiply(const Matrix &a, const Matrix &b, Matrix &c, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      std::complex<float> sum = 0;
      for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}

int main(int argc, char **argv) {
  int small = is_small(argc, argv);
  int n = pick(small, 31, 500);
  Matrix a(n * n), b(n * n), c(n * n);
  fill_f32((float *)a.data(), 2 * n * n, 1), fill_f32((float *)b.data(), 2 * n * n, 2);
  double start = now();
  multiply(a, b, c, n);
  double seconds = now() - start;
  report(hash_bytes(HASH_INIT, c.data(), sizeof c[0] * n * n), seconds);
}
