// Two passes over large arrays, the second of which reads one row ahead of where it writes.
#include "harness.h"

enum { N = 2000 };
double in[N][N], scaled[N][N], out[N][N];

KERNEL void passes(long n, double factor) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < N; j++)
      scaled[i][j] = in[i][j] * factor;
  for (long i = 0; i < n - 1; i++)
    for (long j = 0; j < N; j++)
      out[i][j] = scaled[i + 1][j] - scaled[i][j] + in[i][j];
}

int main(int argc, char **argv) {
  fill(*in, N * N);
  fill(*scaled, N * N);
  fill(*out, N * N);
  TIMED(passes(size_of(argc, argv, N), argc + 0.5));
  show(scaled, sizeof scaled);
  show(out, sizeof out);
}
