// Strict sums whose terms have conditions keep their order, their zeros' signs and their subnormal starts.
// OPTIONS:
// OPTIONS: --force
// TARGETS: native x86-64-v3
// PLAN: (ordered reduction)
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <xmmintrin.h>

#define SUM(name, statement)                                                                                           \
  __attribute__((noinline)) float name(int n, float sum, const float *x, const float *y, const int *tags) {            \
    for (int i = 0; i < n; i++) statement;                                                                             \
    return sum;                                                                                                        \
  }

// REMARK: vectorized
SUM(speeds, if (tags[i]) sum += sqrtf(x[i] * x[i] + y[i] * y[i]) / y[i])
SUM(taken, if (tags[i]) sum -= x[i] / y[i])
SUM(fused, if (tags[i]) sum += x[i] * (x[i] / y[i]))
SUM(either, if (tags[i] == 1) sum += x[i] * y[i]; else if (tags[i] == 2) sum -= x[i] / y[i])
SUM(nested, if (tags[i]) { sum += x[i] / y[i]; if (y[i] > 1.5f) sum += x[i]; })

enum { N = 50021 };
static float x[N], y[N];
static int tags[N];

static void all(int n, float start) {
  float (*sums[])(int, float, const float *, const float *, const int *) = {speeds, taken, fused, either, nested};
  for (int at = 0; at < 5; at++) {
    feclearexcept(FE_ALL_EXCEPT);
    union { float real; unsigned bits; } sum = {sums[at](n, start, x, y, tags)};
    printf(" %08x:%d", sum.bits, fetestexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW));
  }
  puts("");
}

int main(void) {
  for (int share = 0; share <= 8; share += 4)
    for (int scale = 0; scale < 2; scale++) {
      for (int i = 0; i < N; i++) {
        unsigned random = (i * 2654435761u) >> 12;
        tags[i] = (int)(random % 8) < share ? 1 + random / 8 % 3 : 0;
        x[i] = scale * (random % 1000 - 500.f) / 7, y[i] = tags[i] ? 1 + random % 97 / 97.f : 0;
      }
      for (int mode = 0; mode < 2; mode++) {
        fesetround(mode ? FE_DOWNWARD : FE_TONEAREST);
        all(N, 0.f), all(N, -0.f), all(37, 0.f);
      }
      fesetround(FE_TONEAREST);
      _MM_SET_FLUSH_ZERO_MODE(share ? _MM_FLUSH_ZERO_OFF : _MM_FLUSH_ZERO_ON);
      all(N, 1e-41f);
      _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_OFF);
    }
}
