// With a zero or negative trip count the pointers are null, so no load may be hoisted.
#include "traps/harness.h"
enum { N = 200 };
struct view { long stride; double *data; };
static double a[N * N], b[N * N];

NOINLINE void kernel(int n, int m, double *restrict out, const struct view *in, const double *scale) {
  // REMARK: transformed
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) out[(long)i * m + j] += *scale * in->data[i * in->stride + j];
}

int main(void) {
  static const int empty[][2] = {{0, N}, {N, 0}, {-1, N}, {N, -7}, {-3, -3}, {INT32_MIN, N}};
  struct view in = {N, b};
  double scale = 1.25;
  fill_f64(b, N * N, 1);
  kernel(opaque(N), opaque(N), a, opaque(&in), opaque(&scale));
  show("full", hash_f64(a, N * N));
  for (size_t c = 0; c < COUNT(empty); c++)
    kernel(empty[c][0], empty[c][1], opaque((double *)0), opaque((struct view *)0), opaque((double *)0));
  show("empty", hash_f64(a, N * N));
}
