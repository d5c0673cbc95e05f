// Gauss-Jordan elimination of an augmented matrix in a vector of vectors, with checked subscripts, one of which throws.
// OPTIONS:
// OPTIONS: --force --tile-size=5 --parallel
#include "../guard/runs.h"
#include <cmath>
#include <stdexcept>
#include <vector>

using Matrix = std::vector<std::vector<double>>;

KERNEL bool reduce(Matrix &a, size_t n) {
  // REMARK: deferred the row updates
  for (size_t k = 0; k < n; k++) {
    size_t best = k;
    for (size_t i = k + 1; i < n; i++)
      if (std::abs(a[i][k]) > std::abs(a[best][k])) best = i;
    if (std::abs(a[best][k]) < 1e-12) return false;
    std::swap(a[k], a[best]);
    double pivot = a[k][k];
    for (size_t j = k; j < n + 1; j++) a[k][j] /= pivot;
    for (size_t i = 0; i < n; i++) {
      if (i == k) continue;
      double times = a[i][k];
      for (size_t j = k; j < n + 1; j++) a[i].at(j) -= times * a[k][j];
    }
  }
  return true;
}

MAIN {
  for (int trial = 0; trial < 3; trial++) {
    size_t n = 260;
    Matrix a(n, std::vector<double>(n + 1));
    uint64_t state = trial;
    for (auto &row : a)
      for (double &cell : row) cell = (double)((state = state * 6364136223846793005u + 1) >> 40) / (1 << 23) - 1;
    if (trial == 1)
      for (auto &row : a) row[47] = 0;
    if (trial == 2) a[100].pop_back();
    try {
      printf("%d\n", reduce(a, n));
    } catch (const std::out_of_range &) {
      puts("out of range");
    }
    uint64_t hash = 0;
    for (auto &row : a)
      for (double cell : row) hash = hash * 31 + __builtin_bit_cast(uint64_t, cell);
    printf("%llx\n", (unsigned long long)hash);
  }
}
