// The data touch an inaccessible page, so masked-off lanes and vector tails must stay away.
#include "traps/harness.h"
#include <sys/mman.h>
#include <unistd.h>
enum { N = 203, ROOM = 1 << 19 };
static uint8_t wanted[N * N];
static uint32_t sums[N * N];

NOINLINE void kernel_masked(long n, uint32_t *restrict a, const uint8_t *restrict mask) {
  // REMARK: vectorized
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      if (mask[i * n + j]) a[i * n + j] += (uint32_t)(i + j);
}
NOINLINE void kernel_gapped(long n, uint32_t *restrict out, const uint32_t *restrict a) {
  // REMARK: vectorized
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) out[i * n + j] += a[2 * (i * n + j)];
}

int main(void) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char *map = mmap(0, ROOM + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (map == MAP_FAILED || mprotect(map + page, ROOM, PROT_READ | PROT_WRITE)) return 1;
  uint32_t *begin = (uint32_t *)(map + page), *end = begin + ROOM / 4;
  fill(begin, ROOM, 1);
  for (int cut = 0; cut < 40; cut += 13) {
    memset(wanted, 1, sizeof wanted);
    memset(wanted + N * N - cut, 0, (size_t)cut);
    kernel_masked(opaque(N), end - N * N + cut, wanted);
    memset(wanted, 0, (size_t)cut);
    kernel_masked(opaque(N), begin - cut, wanted);
    kernel_gapped(opaque(N), sums, end - (2 * N * N - 1));
    show("edge", mix(hash(begin, ROOM), hash(sums, sizeof sums)));
  }
}
