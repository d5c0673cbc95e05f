// A matrix product whose innermost loop walks down a column.
#include "harness.h"

enum { N = 1000 };
double A[N][N], B[N][N], C[N][N];

KERNEL void product(long n) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++)
        C[i][j] += A[i][k] * B[k][j];
}

int main(int argc, char **argv) {
  fill(*A, N * N);
  fill(*B, N * N);
  TIMED(product(size_of(argc, argv, N)));
  show(C, sizeof C);
}
