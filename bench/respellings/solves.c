// Forward substitution with one lower triangular matrix, for many right-hand sides.
#include "spellings.h"

#define SYSTEM double *x, const double *l, const double *b, int n, int sides

KERNEL in_one_nest(SYSTEM) {
  for (int s = 0; s < sides; s++)
    for (int i = 0; i < n; i++) {
      double sum = b[s * n + i];
      for (int k = 0; k < i; k++) sum -= l[i * n + k] * x[s * n + k];
      x[s * n + i] = sum / l[i * n + i];
    }
}

static void solve(double *x, const double *l, const double *b, int n) {
  for (int i = 0; i < n; i++) {
    double sum = b[i];
    for (int k = 0; k < i; k++) sum -= l[i * n + k] * x[k];
    x[i] = sum / l[i * n + i];
  }
}

KERNEL in_a_helper(SYSTEM) {
  for (int s = 0; s < sides; s++) solve(x + s * n, l, b + s * n, n);
}

KERNEL in_place_after_a_copy(SYSTEM) {
  for (int s = 0; s < sides; s++) {
    memcpy(x + s * n, b + s * n, sizeof *x * n);
    solve(x + s * n, l, x + s * n, n);
  }
}

static void solve_aside(double *x, const double *l, const double *b, int n) {
  double y[n];
  solve(y, l, b, n);
  for (int i = 0; i < n; i++) x[i] = y[i];
}

KERNEL helper_with_a_local_array(SYSTEM) {
  for (int s = 0; s < sides; s++) solve_aside(x + s * n, l, b + s * n, n);
}

static void solve_on_the_heap(double *x, const double *l, const double *b, int n) {
  double *y = malloc(sizeof *y * n);
  solve(y, l, b, n);
  for (int i = 0; i < n; i++) x[i] = y[i];
  free(y);
}

KERNEL helper_that_allocates(SYSTEM) {
  for (int s = 0; s < sides; s++) solve_on_the_heap(x + s * n, l, b + s * n, n);
}

KERNEL omp_sides(SYSTEM) {
#pragma omp parallel for
  for (int s = 0; s < sides; s++) solve(x + s * n, l, b + s * n, n);
}

int main(int argc, char **argv) {
  int small = is_small(argc, argv), n = pick(small, 23, 200), sides = pick(small, 19, 1200);
  double *l = NEW(double, n * n), *b = NEW(double, n * sides), *x = NEW(double, n * sides);
  fill_f64(l, n * n, 1), fill_f64(b, n * sides, 2);
  for (int i = 0; i < n; i++) l[i * n + i] += n;
#define TRY(spelling) MEASURE("solves", spelling, x, sizeof *x * n * sides, x, l, b, n, sides)
  TRY(in_one_nest);
  TRY(in_a_helper);
  TRY(in_place_after_a_copy);
  TRY(helper_with_a_local_array);
  TRY(helper_that_allocates);
  TRY(omp_sides);
}
