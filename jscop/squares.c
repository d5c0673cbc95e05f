// Squares a matrix's elements into a temporary, which a product then reads across its rows.
#include "harness.h"

enum { N = 512 };
double A[N][N], B[N][N], C[N][N];

KERNEL void weigh(long n) {
  double squares[N][N];
  for (long j = 0; j < N; j++)
    for (long k = 0; k < N; k++)
      squares[j][k] = B[j][k] * B[j][k];
  for (long i = 0; i < n; i++)
    for (long k = 0; k < N; k++)
      for (long j = 0; j < N; j++)
        C[i][j] += A[i][k] * squares[j][k];
}

int main(int argc, char **argv) {
  fill(*A, N * N);
  fill(*B, N * N);
  TIMED(weigh(size_of(argc, argv, N)));
  show(C, sizeof C);
}
