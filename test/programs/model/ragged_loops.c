// A table gives the innermost loop its length. No tap past that is read, even next to an unmapped page.
// TARGETS: native x86-64-v3
// OPTIONS: --count-runs
#include "guard/runs.h"
#include <sys/mman.h>

enum { ROWS = 64, WIDE = 256, NARROW = 100, MOST = 12, PAGE = 4096 };
typedef struct { int first, count; } Span;
static Span spans[NARROW];
static float weights[NARROW * MOST], out[ROWS * NARROW];

KERNEL void resample(int rows, int wide, int narrow, int most, const float *in, float *out, const Span *spans,
                     const float *weights) {
  // REMARK: transformed
  for (int y = 0; y < rows; y++)
    for (int x = 0; x < narrow; x++) {
      float total = 0;
      for (int t = 0; t < spans[x].count; t++) total += weights[x * most + t] * in[y * wide + spans[x].first + t];
      out[y * narrow + x] = total;
    }
}

#define CASE(runs, rows, to, table) \
  RUNS(runs, resample(rows, WIDE, NARROW, MOST, in, to, table, weights)); \
  show(#to, to, sizeof out)

MAIN {
  char *pages = mmap(0, sizeof(float) * ROWS * WIDE + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  float *in = (float *)pages;
  mprotect(in, sizeof(float) * ROWS * WIDE, PROT_READ | PROT_WRITE);
  for (int i = 0; i < ROWS * WIDE; i++) in[i] = i * 37 % 101 / 7.f;
  for (int i = 0; i < NARROW * MOST; i++) weights[i] = i * 13 % 29 / 31.f;
  for (int x = 0; x < NARROW; x++) spans[x] = (Span){2 * x, MOST - x % 3};
  spans[NARROW - 1] = (Span){WIDE - 1, 1};
  CASE(1, ROWS, out, spans);
  CASE(0, 0, out, 0);
  CASE(0, ROWS, in, spans);
  spans[5].count = 0;
  CASE(0, ROWS, out, spans);
  // One long span would hold up all others.
  for (int x = 0; x < NARROW - 1; x++) spans[x].count = x ? 2 : MOST;
  CASE(0, ROWS, out, spans);
}
