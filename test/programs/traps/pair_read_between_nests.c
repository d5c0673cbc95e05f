// A struct of two floats is loaded as a vector between two nests, and taken apart after them.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
#include "traps/harness.h"
enum { N = 256 };
typedef struct { float x, y; } point;
static point at(const point *p) { return *p; }
NOINLINE float shift(point *p, int wanted) {
  // REMARK: transformed
  for (int j = 0; j < N; j++)
    for (int i = 0; i < N; i++) p[i * N + j].x += 1;
  point first = at(p);
  for (int j = 0; j < N; j++)
    for (int i = 0; i < N; i++) p[i * N + j].x *= 3;
  if (wanted) { puts("wanted"); return first.x / first.y; }
  return 0;
}
int main(void) {
  static point p[N * N];
  p[0].y = 1;
  printf("%g\n", shift(opaque(p), opaque(1)));
}
