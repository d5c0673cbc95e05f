// A load is licensed by a counter that advances only behind a later branch, which the guard has not checked yet.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
// FLAGS: -O2
#include "traps/harness.h"
enum { N = 256 };
struct filter { int taps; float *weights; };
NOINLINE void run(int n, int keeps, const struct filter *filter, float *restrict history, float *restrict out) {
  int saved = 0;
  // MISSED: left alone
  for (int i = 0; i < n; i++) {
    if (saved > 2)
      for (int j = 0; j < filter->taps; j++) out[j * n + i] += filter->weights[j];
    if (keeps) {
      for (int j = 0; j < n; j++) history[j * n + i] += 1;
      saved++;
    }
  }
}
int main(void) {
  static float history[N * N], out[N * N];
  run(opaque(N), opaque(0), opaque((struct filter *)0), opaque(history), opaque(out));
  show("out", hash(out, sizeof out));
}
