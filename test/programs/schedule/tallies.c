// A tally and a call stay in their order, while the work around them takes vectors.
// TARGETS: native x86-64-v3
// OPTIONS: --count-runs
#include "guard/runs.h"
#include <math.h>

enum { COUNT = 1001, GROUPS = 7, DIMS = 20 };
static float cells[(COUNT + 2 * GROUPS) * DIMS], *samples[COUNT], *centres[GROUPS];
float *totals[GROUPS];
static int members[GROUPS], labels[COUNT];

#define NEAREST(sample, centre) \
  int nearest = 0; \
  float least = 1e30f; \
  for (int g = 0; g < groups; g++) { \
    float gap = 0; \
    for (int d = 0; d < dims; d++) gap += (sample - centre) * (sample - centre); \
    if (gap < least) least = gap, nearest = g; \
  }

KERNEL void in_rows(int count, int groups, int dims, float **samples, float **centres, int *members) {
  // REMARK: transformed
  for (int s = 0; s < count; s++) {
    NEAREST(samples[s][d], centres[g][d])
    members[nearest]++;
    for (int d = 0; d < dims; d++) totals[nearest][d] += samples[s][d];
  }
}

KERNEL void flat(int count, int groups, int dims, const float *samples, const float *centres, float *totals, int *labels) {
  // REMARK: transformed
  for (int s = 0; s < count; s++) {
    NEAREST(samples[s * dims + d], centres[g * dims + d])
    labels[s] = nearest;
    for (int d = 0; d < dims; d++) totals[nearest * dims + d] += samples[s * dims + d];
  }
}

KERNEL void forces(int n, const double *x, const double *y, double *fx, double *fy) {
  // REMARK: vectorized
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double dx = x[i] - x[j], dy = y[i] - y[j], pull = exp(-(dx * dx + dy * dy) / (1 + x[j]));
      fx[i] += pull * dx, fy[i] += pull * dy;
    }
}

#define CASE(runs, call) \
  do { \
    for (int i = 0; i < sizeof cells / sizeof *cells; i++) cells[i] = i * i / 7 % 1009 / 64.f; \
    RUNS(runs, call); \
    show(#call, cells, sizeof cells), show("members", members, sizeof members), show("labels", labels, sizeof labels); \
  } while (0)

MAIN {
  float *middle = cells + COUNT * DIMS, *sums = middle + GROUPS * DIMS;
  for (int s = 0; s < COUNT; s++) samples[s] = cells + s * DIMS;
  for (int g = 0; g < GROUPS; g++) centres[g] = middle + g * DIMS, totals[g] = sums + g * DIMS;
  CASE(1, in_rows(COUNT, GROUPS, DIMS, samples, centres, members));
  CASE(1, flat(COUNT, GROUPS, DIMS, cells, middle, sums, labels));
  // Each sample moves a centre, or a later sample.
  CASE(0, flat(COUNT, GROUPS, DIMS, cells, middle, middle, labels));
  CASE(0, flat(COUNT, GROUPS, DIMS, cells, sums, middle - 1, labels));
  // The loops inside have versions of their own, whose runs are not counted here.
  in_rows(COUNT, GROUPS, DIMS, samples, totals, members);
  totals[GROUPS - 1] = samples[COUNT / 2];
  in_rows(COUNT, GROUPS, DIMS, samples, centres, members);
  show("moved", cells, sizeof cells), show("members", members, sizeof members);

  static double place[2][100], force[2][100];
  for (int i = 0; i < 200; i++) place[i % 2][i / 2] = i * 37 % 101 / 64.;
  RUNS(1, forces(100, place[0], place[1], force[0], force[1]));
  show("forces", force, sizeof force);
}
