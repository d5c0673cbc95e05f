// A helper that a nest calls for each line is inlined where that lets the lines run side by side, and keeps the bits.
// TARGETS: x86-64-v3
// OPTIONS:
#include "data.h"

#define SOLVE(factor) \
  for (int j = 1; j < n; j++) line[j] = (factor + line[j]) / (3 + line[j - 1]); \
  for (int j = n - 2; j >= 0; j--) line[j] -= 0.3 * line[j + 1];

KERNEL static void solve(int n, double *line) { SOLVE(0.5) }

KERNEL void solve_all(int lines, int n, double *u) {
  // REMARK: transformed
  for (int i = 0; i < lines; i++) solve(n, u + i * n);
}

// Inlined, the product would be a constant, which LLVM rounds before it adds.
KERNEL void solve_scaled(int n, double *line, double step, double rate) { SOLVE(step * rate) }

KERNEL void with_constants(int lines, int n, double *u) {
  // MISSED: the call to solve_scaled
  for (int i = 0; i < lines; i++) solve_scaled(n, u + i * n, 0.1, 0.7);
}

// The same once LLVM has unrolled the loop over the terms, whose length it would learn.
static const double TERMS[] = {0.1, 0.7, 0.9};

KERNEL void solve_series(int n, double *line, int terms) {
  for (int j = 1; j < n; j++) {
    double sum = line[j];
    for (int k = 0; k < terms; k++) sum += TERMS[k] * 0.3;
    line[j] = sum / (4 + line[j - 1]);
  }
}

KERNEL void with_length(int lines, int n, double *u) {
  // MISSED: the call to solve_series
  for (int i = 0; i < lines; i++) solve_series(n, u + i * n, 2);
}

// Inlined, this one loses such a product, which hides the one that the other gains. But it would stay a call.
KERNEL void follow(int n, double *line, int terms) {
  for (int j = 0; j < n; j++) line[j] = line[j - 1] * 0.5 + 1;
  for (int k = 0; k < (terms & 63); k++) line[0] += TERMS[k % 3] * 0.3;
}

KERNEL void with_second_helper(int lines, int n, double *u) {
  // MISSED: the call to solve_series
  for (int i = 0; i < lines; i++) solve_series(n, u + i * n, 2);
  for (int i = 1; i < lines; i++) follow(n, u + i * n, 0);
}

// Inlined, its products and sums would be fused.
KERNEL __attribute__((target("no-fma"))) static void solve_unfused(int n, double *line) { SOLVE(0.5) }

KERNEL void with_other_target(int lines, int n, double *u) {
  // MISSED: the call to solve_unfused
  for (int i = 0; i < lines; i++) solve_unfused(n, u + i * n);
}

KERNEL __attribute__((weak)) void solve_replaceably(int n, double *line) { SOLVE(0.5) }

KERNEL __attribute__((annotate("no_polynest"))) static void solve_apart(int n, double *line) { SOLVE(0.25) }

KERNEL void with_others(int lines, int n, double *u) {
  // MISSED: the call to solve_replaceably
  for (int i = 0; i < lines; i++) solve_replaceably(n, u + i * n);
  // MISSED: the call to solve_apart
  for (int i = 0; i < lines; i++) solve_apart(n, u + i * n);
}

HELPER void run(int lines, int n) {
  double *u = doubles(lines * n);
  solve_all(lines, n, u), SHOW(u, lines * n);
  with_constants(lines, n, u), SHOW(u, lines * n);
  with_length(lines, n, u), SHOW(u, lines * n);
  with_second_helper(lines, n, u), SHOW(u, lines * n);
  with_other_target(lines, n, u), SHOW(u, lines * n);
  with_others(lines, n, u), SHOW(u, lines * n);
}

int main(void) {
  EACH_SIZE(lines) run(lines, SIZES[(lines + 3) % 11]);
  run(203, 150);
}
