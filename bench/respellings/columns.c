// Two passes down the columns of a table: each one's peak with its row, and a total whose kind an enum picks.
#include "spellings.h"

#define PEAKS float *best, int *place, const float *a, int rows, int n

KERNEL peak_in_a_local(PEAKS) {
  for (int j = 0; j < n; j++) {
    float peak = -1e30f;
    int at = 0;
    for (int i = 0; i < rows; i++)
      if (a[i * n + j] > peak) peak = a[i * n + j], at = i;
    best[j] = peak, place[j] = at;
  }
}

KERNEL peak_in_memory(PEAKS) {
  for (int j = 0; j < n; j++) {
    best[j] = -1e30f, place[j] = 0;
    for (int i = 0; i < rows; i++)
      if (a[i * n + j] > best[j]) best[j] = a[i * n + j], place[j] = i;
  }
}

KERNEL peak_row_by_row(PEAKS) {
  for (int j = 0; j < n; j++) best[j] = -1e30f, place[j] = 0;
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < n; j++)
      if (a[i * n + j] > best[j]) best[j] = a[i * n + j], place[j] = i;
}

KERNEL peak_by_position(PEAKS) {
  for (int j = 0; j < n; j++) {
    int at = 0;
    for (int i = 1; i < rows; i++)
      if (a[i * n + j] > a[at * n + j]) at = i;
    best[j] = a[at * n + j], place[j] = at;
  }
}

typedef enum { SUM, PRODUCT, GAP, SQUARE, LARGER } Kind;
typedef struct { Kind kind; int rows, n; } Job;
#define TOTALS float *out, const float *a, const float *b, const Job *job

KERNEL loads_before_the_switch(TOTALS) {
  for (int j = 0; j < job->n; j++) {
    float total = 0;
    for (int i = 0; i < job->rows; i++) {
      float p = a[i * job->n + j], q = b[i * job->n + j], term;
      switch (job->kind) {
      case SUM: term = p + q; break;
      case PRODUCT: term = p * q; break;
      case GAP: term = p - q; break;
      case SQUARE: term = p * p; break;
      default: term = p > q ? p : q;
      }
      total += term;
    }
    out[j] = total;
  }
}

KERNEL loads_in_the_arms(TOTALS) {
  for (int j = 0; j < job->n; j++) {
    float total = 0;
    for (int i = 0; i < job->rows; i++) {
      int at = i * job->n + j;
      float term;
      switch (job->kind) {
      case SUM: term = a[at] + b[at]; break;
      case PRODUCT: term = a[at] * b[at]; break;
      case GAP: term = a[at] - b[at]; break;
      case SQUARE: term = a[at] * a[at]; break;
      default: term = a[at] > b[at] ? a[at] : b[at];
      }
      total += term;
    }
    out[j] = total;
  }
}

KERNEL stores_in_the_arms(TOTALS) {
  for (int j = 0; j < job->n; j++)
    for (int i = 0; i < job->rows; i++) {
      int at = i * job->n + j;
      if (job->kind == SUM) out[j] += a[at] + b[at];
      else if (job->kind == GAP) out[j] += a[at] - b[at];
      else if (job->kind == LARGER) out[j] += a[at] > b[at] ? a[at] : b[at];
      else out[j] += a[at];
    }
}

// Each cell names its own operation.
#define CELLS float *out, const float *a, const float *b, const unsigned char *kind, int count

KERNEL cell_loads_before(CELLS) {
  for (int i = 0; i < count; i++) {
    float p = a[i], q = b[i], value;
    switch (kind[i]) {
    case SUM: value = p + q; break;
    case PRODUCT: value = p * q; break;
    case GAP: value = p - q; break;
    default: value = p;
    }
    out[i] = value;
  }
}

KERNEL cell_loads_in_the_arms(CELLS) {
  for (int i = 0; i < count; i++)
    switch (kind[i]) {
    case SUM: out[i] = a[i] + b[i]; break;
    case PRODUCT: out[i] = a[i] * b[i]; break;
    case GAP: out[i] = a[i] - b[i]; break;
    default: out[i] = a[i];
    }
}

int main(int argc, char **argv) {
  int small = is_small(argc, argv), rows = pick(small, 37, 900), n = pick(small, 29, 1100);
  float *a = NEW(float, rows * n), *b = NEW(float, rows * n), *out = NEW(float, rows * n);
  unsigned char *kind = NEW(unsigned char, rows * n);
  Job job = {pick(small, GAP, GAP), rows, n};
  fill_f32(a, rows * n, 1), fill_f32(b, rows * n, 2), fill_bytes(kind, rows * n, 3);
  for (int i = 0; i < rows * n; i++) kind[i] %= 4;
#define PEAK(spelling) MEASURE("peaks", spelling, out, 8 * n, out, (int *)out + n, a, rows, n)
  PEAK(peak_in_a_local);
  PEAK(peak_in_memory);
  PEAK(peak_row_by_row);
  PEAK(peak_by_position);
#define TOTAL(spelling) MEASURE("totals", spelling, out, 4 * n, out, a, b, &job)
  TOTAL(loads_before_the_switch);
  TOTAL(loads_in_the_arms);
  TOTAL(stores_in_the_arms);
#define CELL(spelling) MEASURE("cells", spelling, out, 4 * rows * n, out, a, b, kind, rows * n)
  CELL(cell_loads_before);
  CELL(cell_loads_in_the_arms);
}
