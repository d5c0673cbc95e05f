// Rings in their usual spellings are laid out in a line. The original loops run where the cursor or a tap is out of turn.
// TARGETS: x86-64-v3
// OPTIONS: --count-runs
// RUNS: listed
#include "guard/runs.h"

enum { N = 200, L = 32 };
static unsigned in[N], out[N], taps[2 * L], ring[L];

KERNEL int remainders(int n, int length, int reach, int head, unsigned *y, const unsigned *x, const unsigned *w, unsigned *r) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    r[head] = x[i];
    unsigned sum = 0;
    for (int k = 0; k < reach; k++) sum += w[k] * r[(head + 2 * length - k) % length];
    y[i] = sum;
    head = (head + 1) % length;
  }
  return head;
}

KERNEL int tests(int n, int length, int head, unsigned *y, const unsigned *x, const unsigned *w, unsigned *r) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    r[head] = x[i];
    unsigned sum = 0;
    for (int k = 0; k < length; k++) {
      int at = head - k;
      if (at < 0) at += length;
      sum += w[k] * r[at];
    }
    y[i] = sum;
    if (++head == length) head = 0;
  }
  return head;
}

// It goes round the other way, reads before it writes, and has a second cursor.
KERNEL int backwards(int n, int length, int head, unsigned *y, const unsigned *x, const unsigned *w, unsigned *r) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    unsigned sum = 0;
    for (int k = 0, at = head; k < length; k++) {
      sum += w[k] * r[at];
      at = at + 1 >= length ? 0 : at + 1;
    }
    y[i] = sum;
    head = head == 0 ? length - 1 : head - 1;
    r[head] = x[i];
  }
  return head;
}

KERNEL unsigned masks(int n, unsigned mask, int reach, unsigned time, unsigned *y, const unsigned *x, const unsigned *w, unsigned *r) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++, time++) {
    r[time & mask] = x[i];
    unsigned sum = 0;
    for (int k = 0; k < reach; k++) sum += w[k] * r[(time - k) & mask];
    y[i] = sum;
  }
  return time;
}

// The inner loop slides with the outer one, and so gets another counter.
KERNEL void window(int n, int mask, int reach, unsigned *y, const unsigned *x, const unsigned *w, unsigned *r) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    r[i & mask] = x[i];
    unsigned sum = 0;
    for (int j = i - reach + 1; j <= i; j++) sum += w[i - j] * r[j & mask];
    y[i] = sum;
  }
}

// Two arrays start at the same place, and the first is not the ring.
KERNEL int beside(int n, int length, int head, long start, unsigned *y, const unsigned *w, unsigned *state) {
  unsigned *r = state + start;
  // REMARK: vectorized
  for (long i = 0; i < n; i++) {
    r[head] = r[L + i];
    unsigned sum = 0;
    for (int k = 0; k < length; k++) sum += w[k] * r[(head + length - k) % length];
    y[i] = sum;
    head = (head + 1) % length;
  }
  return head;
}

HELPER void show_all(int head) {
  printf("%d\n", head);
  show("out", out, sizeof out);
  show("ring", ring, sizeof ring);
}

MAIN {
  fill(in, sizeof in);
  fill(taps, sizeof taps);
  fill(ring, sizeof ring);
  for (int head = 0; head < 31; head += 10) {
    int n = head == 20 ? 24 : N - head;
    RUNS(1, show_all(remainders(n, 31, 31, head, out, in, taps, ring)));
    RUNS(1, show_all(remainders(n, 31, 17, head, out, in, taps, ring)));
    RUNS(1, show_all(tests(n, 31, head, out, in, taps, ring)));
    RUNS(1, show_all(backwards(n, 31, head, out, in, taps, ring)));
    RUNS(1, show_all(masks(n, L - 1, 29, 5 - head, out, in, taps, ring)));
  }
  RUNS(1, window(N, L - 1, 29, out, in, taps, ring));
  show_all(0);
  RUNS(1, show_all(beside(N - 2 * L, 31, 4, 3, out, taps, in)));
  show("in", in, sizeof in);
  // Inner loops may have new code of their own, so only the results count here.
  show_all(remainders(N, 31, 32, 0, out, in, taps, ring));
  show_all(remainders(N, 30, 30, 31, out, in, taps, ring));
  show_all(remainders(N, 31, 31, 3, in, in, taps, ring));
  show_all(tests(N, 31, 3, out, in, ring, ring));
  show_all(masks(N, 23, 20, 0, out, in, taps, ring));
}
