// Reductions whose order is free run on threads, in parts that do not depend on their number.
// OPTIONS: --force --parallel
// OPTIONS: --parallel
// RUNS: listed
// THREADS: 2 3
#include "schedule/data.h"

KERNEL unsigned checksum(int n, const unsigned *a) {
  unsigned sum = 7;
  // REMARK: in parallel
  for (int i = 0; i < n; i++) sum += a[i] * a[i];
  return sum;
}

KERNEL void least(int m, int n, const int *a, int *found) {
  // REMARK: in parallel
  for (int y = 0; y < m; y++)
    for (int x = 0; x < n; x++) *found = a[y * n + x] < *found ? a[y * n + x] : *found;
}

// The terms are small whole numbers, so every order gives the plain build's bits.
KERNEL double total(int m, int n, const int *a) {
#pragma clang fp reassociate(on)
  double sum = 0.5;
  // REMARK: in parallel
  for (int y = 0; y < m; y++)
    for (int x = 0; x < n; x++) sum += a[y * n + x];
  return sum;
}

int main(void) {
  static const int sizes[] = {0, 1, 63, 64, 65, 1000};
  for (int at = 0; at < 6; at++) {
    int n = sizes[at], *a = ints(n * n, 1 << 30), found = 1 << 28;
    least(n, n, a, &found);
    printf("%u %d %a\n", checksum(n * n, (unsigned *)a), found, total(n, n, a));
  }
}
