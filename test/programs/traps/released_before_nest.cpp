// Reads a size from a block and releases it through a callback; the nest would read it again only for values that never occur.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
// RUNS: unchecked
#include "traps/harness.h"
#include <string>
#include <sys/mman.h>
enum { N = 600 };
struct Window { int width; };

NOINLINE void unmap(Window *window) { munmap(window, 4096); }

NOINLINE int blend(int n, Window *window, void (*volatile release)(Window *), double *out, const double *in) {
  std::string name(n, 'x');  // Its destructor makes the callback an invoke.
  int width = window->width;
  release(window);
  // MISSED: left alone
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      double x = in[i * n + j];
      out[i * n + j] = x > 2 ? in[i * n + j + window->width] : x;
    }
  return width + name[0];
}

int main() {
  static double in[N * N], out[N * N];
  fill_f64(in, COUNT(in), 1);
  auto window = (Window *)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  printf("%d\n", blend(opaque(N), window, unmap, opaque(out), opaque(in)));
  show("blended", hash_f64(out, COUNT(out)));
}
