// Searches that a NaN starts anew, that a condition thins out, or that keep their best in memory.
// OPTIONS:
// TARGETS: x86-64-v3 sve
// PLAN: (selection)
#include "vectorize/lengths.h"

static const float specials[] = {-1, -2, -3, -0.0f, 0.0f, __builtin_nanf(""), __builtin_nansf("")};
FILLED(awkward(int count, int rarity), float, specials[random_below(random_below(rarity) ? 5 : 7)])

KERNEL float restarting(int n, const float *a, float best) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) best = best > a[i] ? best : a[i];
  return best == best ? best : 9;
}

KERNEL float restarting_first_wins(int n, const float *a, float best) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) best = best >= a[i] ? best : a[i];
  return best == best ? best : 9;
}

KERNEL void in_memory(int n, const float *a, float *best, int *place) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    if (a[i] > *best) *best = a[i], *place = i;
}

KERNEL int thinned(int n, const float *a, const int *wanted) {
  float best = -5;
  int at = -1;
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    if ((wanted[i] > 0) & (a[i] > best)) best = a[i], at = i;
  return at;
}

KERNEL void down_columns(int n, const float *a, float *best, int *place) {
  // REMARK: vectorized
  for (int j = 0; j < n; j++) {
    best[j] = -2;
    for (int i = 0; i < 40; i++)
      if (a[i * n + j] > best[j]) best[j] = a[i * n + j], place[j] = i;
  }
}

MAIN {
  CHECK(down_columns(n, awkward(40 * n, 1), floats(n), ints(n)));
  for (int rarity = 1; rarity < 500; rarity *= 7) {
    CHECK(KEEP(restarting(n, awkward(n, rarity), -5)));
    CHECK(KEEP(restarting(n, awkward(n, rarity), 5)));
    CHECK(KEEP(restarting_first_wins(n, awkward(n, rarity), __builtin_nanf(""))));
  }
  CHECK(in_memory(n, awkward(n, 1), awkward(1, 1), ints(1)));
  CHECK(float *a = floats(n + 1); in_memory(n, a, a + n / 2, ints(1)));
  // Nothing is better, so neither cell may be written.
  static const float unbeaten = 99;
  CHECK(in_memory(n, floats(n), (float *)&unbeaten, 0));
  CHECK(KEEP(thinned(n, awkward(n, 1), ints(n))));
}
