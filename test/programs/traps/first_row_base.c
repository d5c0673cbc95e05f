// Subtracts a base from each row after the first; a call makes the first row the base if there is none yet.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
// RUNS: unchecked
#include "traps/harness.h"
enum { N = 600 };
struct row { const double *cells; int width; };
struct state { struct row *base; int has_base; };

NOINLINE void adopt(struct state *s, const double *cells, int width) {
  static struct row row;
  row = (struct row){cells, width};
  s->base = &row, s->has_base = 1;
}

NOINLINE void subtract(int n, struct state *s, double *out, const double *in) {
  // MISSED: left alone
  for (int i = 0; i < n; i++) {
    if (i > 0)
      for (int j = 0; j < s->base->width; j++) out[j * n + i] = in[j * n + i] - s->base->cells[j];
    if (!s->has_base) adopt(s, in + i * n, n);
  }
}

int main(void) {
  static double in[N * N], out[N * N];
  struct state s = {0};
  fill_f64(in, COUNT(in), 1);
  subtract(opaque(N), &s, opaque(out), opaque(in));
  show("differences", hash_f64(out, COUNT(out)));
}
