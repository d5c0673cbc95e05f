// The loop bound and the base pointer live in memory that the nest itself overwrites.
#include "traps/harness.h"
enum { N = 200 };
static int a[N * N];
static int *slots[N * N];

NOINLINE void kernel_bound(int *out, const int *rows) {
  // REMARK: transformed
  for (int j = 0; j < N; j++)
    for (int i = 0; i < *rows; i++) out[i * N + j] = 100 + (i + j) % 64;
}
NOINLINE void kernel_base(int **table, int *const *base, int *next) {
  // REMARK: transformed
  for (int j = 0; j < N; j++)
    for (int i = 0; i < N; i++) {
      (*base)[j] += 1;
      table[i * N + j] = next;
    }
}

int main(void) {
  int outside = N, *fixed = a;
  int *bounds[] = {&outside, a, a + 5 * N + 40, a + N * N - 1};
  for (size_t c = 0; c < COUNT(bounds); c++) {
    memset(a, 0, sizeof a);
    *bounds[c] = N;
    kernel_bound(a, opaque(bounds[c]));
    slots[7 * N + 90] = a;
    kernel_base(slots, opaque(c ? &slots[7 * N + 90] : &fixed), a + N);
    show("bound", hash(a, sizeof a));
  }
}
