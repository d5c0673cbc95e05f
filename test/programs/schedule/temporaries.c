// A temporary between two sweeps shrinks to a few rows, unless something else may read it.
// OPTIONS: --count-runs
// TARGETS: x86-64-v3
#include <setjmp.h>

#include "guard/runs.h"

#define ACROSS(first) \
  for (long y = first; y < h; y++) \
    for (long x = 1; x < w - 1; x++) mid[y * pitch + x] = in[y * w + x - 1] + 3 * in[y * w + x + 1]
#define DOWN \
  for (long y = 1; y < h - 1; y++) \
    for (long x = 1; x < w - 1; x++) out[y * w + x] = mid[(y - 1) * pitch + x] + 5 * mid[(y + 1) * pitch + x]

KERNEL void dead(long h, long w, long pitch, const unsigned *in, unsigned *out) {
  unsigned *mid = malloc(sizeof *mid * h * w);
  // REMARK: fused
  // PLAN: temporary
  ACROSS(0);
  DOWN;
  free(mid);
}

KERNEL unsigned read_later(long h, long w, long pitch, const unsigned *in, unsigned *out) {
  unsigned *mid = malloc(sizeof *mid * h * w);
  ACROSS(0);
  DOWN;
  unsigned last = mid[pitch + 2];
  free(mid);
  return last;
}

KERNEL void partly_written(long h, long w, long pitch, const unsigned *in, unsigned *out) {
  unsigned *mid = calloc(h * w, sizeof *mid);
  ACROSS(1);
  DOWN;
  free(mid);
}

// The distance from another array leads to it as well.
static volatile uintptr_t distance;
HELPER unsigned peek(const unsigned *in, long at) { return ((unsigned *)((uintptr_t)in + distance))[at]; }

KERNEL unsigned found_again(long h, long w, long pitch, const unsigned *in, unsigned *out) {
  unsigned *mid = malloc(sizeof *mid * h * w);
  distance = (uintptr_t)mid - (uintptr_t)in;
  ACROSS(0);
  DOWN;
  unsigned last = peek(in, pitch + 2);
  free(mid);
  return last;
}

// No branch leads from the sweeps to the read.
static jmp_buf handler;
HELPER void fail(void) { longjmp(handler, 1); }

KERNEL unsigned read_after_jump(long h, long w, long pitch, const unsigned *in, unsigned *out) {
  unsigned *mid = malloc(sizeof *mid * h * w);
  if (setjmp(handler)) return mid[pitch + 2];
  ACROSS(0);
  DOWN;
  fail();
  return 0;
}

enum { H = 1201, W = 1003 };
static unsigned in[H * W], out[H * W];

MAIN {
  fill(in, sizeof in);
  RUNS(1, dead(H, W, W, in, out));
  show("dead", out, sizeof out);
  RUNS(0, dead(H, W, W - 9, in, out));
  show("overlapping rows", out, sizeof out);
  RUNS(0, dead(H, W, W, in, in));
  printf("%u\n", read_later(H, W, W, in, out));
  printf("%u\n", found_again(H, W - 1, W - 1, in, out));
  printf("%u\n", read_after_jump(H, W - 2, W - 2, in, out));
  partly_written(H, W, W, in, out);
  show("partly written", out, sizeof out);
}
