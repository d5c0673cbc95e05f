// Lanes make constants of counters and of elements of tables. The new code must still round as the program does.
// TARGETS: native x86-64-v3 x86-64 neon
// OPTIONS:
// OPTIONS: --force
#include "vectorize/lengths.h"
#include <fenv.h>
#include <math.h>

enum { COLUMNS = 64 };

#define WEIGHTED(name, type, weight)                                                                                   \
  KERNEL void name(int n, type origin, const type *x, type *restrict out) {                                            \
    for (int j = 0; j < COLUMNS; j++) {                                                                                \
      type sum = 0;                                                                                                    \
      for (int i = 0; i < n; i++)                                                                                      \
        sum += x[i * COLUMNS + j] * (weight);                                                                          \
      out[j] = sum;                                                                                                    \
    }                                                                                                                  \
  }

#define EIGHT(x) x + 0.1f, x + 0.2f, x + 0.3f, x + 0.4f, x + 0.5f, 2, 0.5f, -1
static const float table[COLUMNS] = {EIGHT(0), EIGHT(1), EIGHT(2), EIGHT(3), EIGHT(4), EIGHT(5), EIGHT(6), EIGHT(7)};

// REMARK: transformed
WEIGHTED(fused, float, origin + j * 0.1f)
// REMARK: transformed
WEIGHTED(all_constant, float, 0.7f + j * 0.1f)
// REMARK: transformed
WEIGHTED(from_table, float, origin + table[j] * 0.3f)
// REMARK: transformed
WEIGHTED(sine, float, sinf(j * 0.37f))
WEIGHTED(power, float, powf(x[i * COLUMNS + j], table[j]))
// REMARK: transformed
WEIGHTED(whole_power, float, __builtin_powif(1.1f, j))
// REMARK: transformed
WEIGHTED(thirds, float, j / 3.0f)

FILLED(positive(int count), float, (random_below(100) + 1) / 7.0f)

#define RUN(name) CHECK_UP_TO(600, name(n, 0.3f, positive(n * COLUMNS), floats(COLUMNS)))

MAIN {
  RUN(fused);
  RUN(all_constant);
  RUN(from_table);
  RUN(sine);
  RUN(power);
  RUN(whole_power);
  fesetround(FE_UPWARD);
  RUN(thirds);
}
