// A pitch of 1 and the usual strides of a window get models of their own, and a recurrence does not pin inner loops.
// TARGETS: x86-64-v3
// OPTIONS: --count-runs
// RUNS: listed
#include "guard/runs.h"

enum { N = 96 };
static float image[N * N], taps[8], out[N * N];
static int places[N * N];

KERNEL void filter(int n, int width, int pitch, float *y, const float *x, const float *w) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    float sum = 0;
    for (int k = 0; k < width; k++) sum += w[k] * x[(i + k) * pitch];
    y[i * pitch] = sum;
  }
}

KERNEL void pool(int rows, int n, int window, int step, int margin, float *peaks, int *where, const float *x) {
  // REMARK: vectorized
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < rows; j++) {
      float peak = -1;
      int place = -1;
      for (int di = 0; di < window; di++)
        for (int dj = 0; dj < window; dj++) {
          int row = i * step + di - margin, column = j * step + dj - margin;
          float value = row >= 0 && row < n && column >= 0 && column < n ? x[row * n + column] : 2;
          place = value > peak ? row * n + column : place;
          peak = value > peak ? value : peak;
        }
      peaks[i * rows + j] = peak;
      where[i * rows + j] = place;
    }
}

KERNEL void decimate(int n, int width, int step, int spread, float *y, const float *x, const float *w) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++) {
    float sum = 0;
    for (int k = 0; k < width; k++) sum += w[k] * x[i * step + k * spread];
    y[i] = sum;
  }
}

KERNEL void clamped(int rows, int n, int window, int step, int margin, float *sums, const float *x) {
  // REMARK: vectorized
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < rows; j++) {
      int top = i * step - margin, bottom = top + window < n ? top + window : n;
      int left = j * step - margin, right = left + window < n ? left + window : n;
      float sum = 0;
      for (int row = top > 0 ? top : 0; row < bottom; row++)
        for (int column = left > 0 ? left : 0; column < right; column++) sum += x[row * n + column];
      sums[i * rows + j] = sum;
    }
}

// The bounds that follow `i` are the signal's, and `k` counts the taps already.
KERNEL void mirrored(int n, int width, int pitch, float *y, const float *x, const float *w) {
  // REMARK: vectorized
  // PLAN: [2*i0 - i1 + 1]
  for (int i = 0; i < (n + width - 1) / 2; i++) {
    float sum = 0;
    for (int k = 0; k < width; k++) {
      int at = 2 * i + 1 - k;
      sum += w[k] * x[(at < 0 ? -1 - at : at >= n ? 2 * n - 1 - at : at) * pitch];
    }
    y[i] = sum;
  }
}

KERNEL void butterflies(int n, int half, float turn, float *x) {
  float twiddle = 1;
  // REMARK: reordered
  for (int a = 0; a < half; a++) {
    twiddle = twiddle * turn + 0.125f;
    for (int b = 0; b < n; b += 2 * half) {
      float scaled = twiddle * x[b + a + half];
      x[b + a + half] = x[b + a] - scaled;
      x[b + a] += scaled;
    }
  }
}

MAIN {
  for (int at = 0; at < N * N; at++) image[at] = taps[at % 8] = at * 7919 % 23 * 0.25f;
  for (int step = 1; step <= 3; step++) {
    if (step == 1) RUNS(1, filter(1001, 7, step, out, image, taps));
    else filter(1001, 7, step, out, image, taps);
    show("out", out, sizeof out);
    RUNS(step < 3, pool((N - 1) / step + 1, N, 3, step, 1, out, places, image));
    show("out", out, sizeof out);
    show("places", places, sizeof places);
    RUNS(step < 3, decimate(1001, 7, step, 1, out, image, taps));
    show("out", out, sizeof out);
    RUNS(step < 3, clamped(N / step, N, 5, step, 2, out, image));
    show("out", out, sizeof out);
  }
  RUNS(0, decimate(1001, 7, 1, 2, out, image, taps));
  show("out", out, sizeof out);
  // The first windows miss the image, and then the last ones do.
  RUNS(0, clamped(N / 2, N, 5, 2, 5, out, image));
  show("out", out, sizeof out);
  RUNS(0, clamped(N, N, 5, 2, 2, out, image));
  show("out", out, sizeof out);
  RUNS(1, mirrored(2001, 8, 1, out, image, taps));
  show("out", out, sizeof out);
  mirrored(2001, 8, 2, out, image, taps);
  show("out", out, sizeof out);
  RUNS(1, butterflies(N * N, N / 2, 0.75f, image));
  show("image", image, sizeof image);
}
