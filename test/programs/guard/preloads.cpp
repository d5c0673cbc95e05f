// The guard reads only what the original loops would come to. Each table and size here ends at a page that faults.
// TARGETS: x86-64-v3
// OPTIONS: --count-runs
// OPTIONS: --force --count-runs
#include "guard/runs.h"
#include <stdexcept>
#include <sys/mman.h>

enum { N = 240, WIDE = 4800, PAGE = 4096 };
struct Row {
  double *cells;
  size_t length;
  double &at(size_t index) const {
    if (index >= length) throw std::out_of_range("index");
    return cells[index];
  }
};
struct Window {
  long shift;
};
static double cells[3][N][N];

// Room for `count` values right before a page that cannot be read.
template <class T> HELPER T *before_hole(size_t count) {
  char *pages = (char *)mmap(nullptr, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + PAGE, PAGE, PROT_NONE);
  return (T *)(pages + PAGE) - count;
}

HELPER Row *table(int which, size_t count) {
  Row *rows = before_hole<Row>(count);
  for (size_t i = 0; i < count; i++) rows[i] = {cells[which][i], N};
  return rows;
}

KERNEL void product(size_t n, const Row *a, const Row *b, const Row *c) {
  // REMARK: transformed
  for (size_t i = 0; i < n; i++)
    for (size_t j = 0; j < n; j++) {
      double sum = 0;
      for (size_t k = 0; k < n; k++) sum += a[i].at(k) * b[k].at(j);
      c[i].at(j) = sum;
    }
}

// One table has a short row where the original stops, and the others end with the last row that it has read by then.
HELPER void products(int passes, size_t a_rows, size_t b_rows, size_t c_rows, int which, size_t short_row) {
  Row *tables[] = {table(0, a_rows), table(1, b_rows), table(2, c_rows)};
  if (!passes) tables[which][short_row].length = 0;
  RUNS(passes, try { product(N, tables[0], tables[1], tables[2]); } catch (const std::out_of_range &) { puts("thrown"); });
  show("product", cells, sizeof cells);
}

KERNEL void transpose(int n, const int *count, int **rows, const int *in) {
  // REMARK: transformed
  for (int i = 0; i < *count; i++)
    for (int j = 0; j < n; j++) rows[i][j] = in[j * N + i];
}

// The count lies in a middle row, whose first store lowers it to the size of the table.
HELPER void transposes(int passes) {
  static int out[N][WIDE], in[WIDE * N], elsewhere = N / 2;
  int **rows = before_hole<int *>(N / 2);
  for (int i = 0; i < N / 2; i++) rows[i] = out[i];
  for (int &value : in) value = N / 2;
  out[7][0] = N;
  RUNS(passes, transpose(WIDE, passes ? &elsewhere : &out[7][0], rows, in));
  show("transpose", out, sizeof out);
}

HELPER void unmap(Window *window) { munmap((void *)((uintptr_t)window & -PAGE), PAGE); }

// A reference is marked as readable for the whole function, even one that releases it.
KERNEL void released(long n, Window &window, void (*release)(Window *), long *out, const long *in) {
  release(&window);
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) {
      long x = in[i * n + j];
      out[i * n + j] = x;
      if (x < 0) out[i * n + j] = in[i * n + j + window.shift] / x;
    }
}

// The store mends the index before the load that uses it.
KERNEL void mended(long n, long *index, long *mend, const long *shifts, long *out, const long *in) {
  for (long j = 0; j < n; j++) {
    mend[j] = 0;
    long shift = shifts[*index];
    for (long i = 0; i < n; i++) out[i * n + j] = in[i * n + j + shift] * 3;
  }
}

MAIN {
  for (int at = 0; at < 3 * N * N; at++) (&cells[0][0][0])[at] = at % 17;
  products(1, N, N, N, 0, 0);
  products(0, 1, 6, 0, 1, 5);
  products(0, 8, N, 7, 0, 7);
  products(0, 4, N, 4, 2, 3);

  transposes(1);
  transposes(0);

  static long mend[N] = {1}, out[N * N], in[N * N];
  for (int at = 0; at < N * N; at++) in[at] = at;
  void (*volatile release)(Window *) = unmap;
  released(N, *before_hole<Window>(1), release, out, in);
  show("released", out, sizeof out);

  long *volatile index = mend;
  mended(N, index, mend, before_hole<long>(1), out, in);
  show("mended", out, sizeof out);
}
