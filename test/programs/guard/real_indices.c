// The guard computes indices from reals as the new code will, and raises no exception of its own in doing so.
// TARGETS: x86-64-v3
// FLAGS: -O3
// FLAGS: -O3 -ffp-contract=fast
// OPTIONS: --force --count-runs
// OPTIONS: --count-runs
#include "guard/runs.h"
#include <fenv.h>
#include <math.h>

enum { N = 96, VIEWS = 24, WIDTH = 3 * N };
static float cells[VIEWS * WIDTH + N * N], cosines[VIEWS], sines[VIEWS];

// The index only rises or falls with each pixel's row and column, so the guard looks at the corners.
KERNEL void project(int n, int views, int width, float *image, const float *rays, const float *c, const float *s, float middle) {
  // REMARK: vectorized
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++) {
      float sum = 0;
      for (int v = 0; v < views; v++) sum += rays[v * width + (int)(c[v] * x + s[v] * y + middle)] / (2 + c[v]);
      image[y * n + x] = sum;
    }
}

// Here the greatest index is in the middle of each row.
KERNEL void arch(int n, float *image, const float *table, float middle, float top) {
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++) image[x * n + y] = table[(int)(top - (x - middle) * (x - middle))] + y;
}

// The first store replaces the place that the second iteration reads.
KERNEL void marks(int n, const float *places, const float *x, float *marked) {
  for (int i = 0; i < n; i++) {
    float r = 2 + x[i];
    marked[(int)places[i]] = 3 + 1 / r / (r + 1) / (r + 2) / (r + 3) / (r + 4) / (r + 5) / (r + 6) / (r + 7);
  }
}

#define CASE(call) \
  do { \
    for (int i = 0; i < VIEWS * WIDTH + N * N; i++) cells[i] = i * 37 % 101 / 128.f; \
    call; \
    show(#call, cells, sizeof cells); \
  } while (0)

MAIN {
  // These products and sums are exact, so fusing them changes nothing.
  for (int v = 0; v < VIEWS; v++) cosines[v] = (v - 8) / 16.f, sines[v] = (16 - v) / 16.f;
  int last = (VIEWS - 1) * WIDTH + (int)(cosines[VIEWS - 1] * (N - 1) + N);
  CASE(RUNS(1, project(N, VIEWS, WIDTH, cells + VIEWS * WIDTH, cells, cosines, sines, N)));
  CASE(RUNS(0, project(N, VIEWS, WIDTH, cells + last, cells, cosines, sines, N)));
  CASE(arch(N, cells + 1000, cells, N / 2, N * N / 4));

  static float places[N * N];
  for (int i = 0; i < N * N; i++) places[i] = i == 1 ? NAN : 1;
  feclearexcept(FE_ALL_EXCEPT);
  marks(N * N, places, cells, places);
  printf("raised %d\n", fetestexcept(FE_INVALID));
  show("marks", places, sizeof places);
}
