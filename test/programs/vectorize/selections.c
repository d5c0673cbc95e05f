// Searches keep the scalar loop's choice among ties, signed zeros and NaNs.
// TARGETS: native x86-64-v3 x86-64 neon sve
// FLAGS: -O3 -fno-vectorize -fno-slp-vectorize
// PLAN: (selection)
#include "vectorize/lengths.h"

static const float specials[] = {-1, -2, -3, -0.0f, 0.0f, __builtin_nanf("")};
FILLED(awkward(int count), float, specials[random_below(6)])

KERNEL float greatest(int n, const float *a, float best) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    if (a[i] > best)
      best = a[i];
  return best;
}

KERNEL int last_greatest_at(int n, const float *a, float *restrict found) {
  float best = -5;
  int at = -1;
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    if (a[i] >= best) {
      best = a[i];
      at = i;
    }
  *found = best;
  return at;
}

KERNEL int first_least_at(int n, const int *a) {
  int best = -18, at = -1;
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    if (a[i] < best) {
      best = a[i];
      at = i;
    }
  return at;
}

KERNEL float last_match(int n, const int *restrict keys, const float *restrict values) {
  float found = 0.5f;
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    if (keys[i] == 3)
      found = values[i];
  return found;
}

MAIN {
  CHECK(KEEP(greatest(n, awkward(n), -5)));
  CHECK(KEEP(greatest(n, awkward(n), __builtin_nanf(""))));
  CHECK(KEEP(greatest(n, floats(n), 14)));
  CHECK(KEEP(last_greatest_at(n, awkward(n), floats(1))));
  CHECK(KEEP(first_least_at(n, ints(n))));
  CHECK(KEEP(last_match(n, ints(n), floats(n))));
}
