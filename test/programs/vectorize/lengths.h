// Runs a kernel at every length around the vector widths, on arrays that end at an inaccessible page.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define KERNEL __attribute__((noinline))
#define HARNESS __attribute__((noinline, optnone)) static

enum { ARENAS = 6, ARENA_BYTES = 1 << 18, FENCE_BYTES = 1 << 16 };
static const int lengths[] = {0,  1,  2,  3,  4,  5,  7,  8,   9,   15,  16,  17,  31,  32,
                              33, 63, 64, 65, 99, 127, 128, 129, 255, 256, 257, 600, 1031};

static char *arenas[ARENAS];
static size_t taken_bytes[ARENAS];
static int taken;
static uint64_t seed = 1, digest;

HARNESS int random_below(int limit) {
  seed = seed * 6364136223846793005u + 1442695040888963407u;
  return (seed >> 33) % limit;
}

HARNESS void mix(const void *bytes, size_t count) {
  for (size_t i = 0; i < count; i++)
    digest = (digest ^ ((const unsigned char *)bytes)[i]) * 1099511628211u;
}

// Random bytes, which `settle` adds to the digest.
HARNESS void *bytes(size_t count) {
  if (taken == ARENAS || count > ARENA_BYTES)
    abort();
  if (!arenas[taken]) {
    arenas[taken] = mmap(0, ARENA_BYTES + FENCE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(arenas[taken] + ARENA_BYTES, FENCE_BYTES, PROT_NONE);
  }
  char *start = arenas[taken] + ARENA_BYTES - count;
  taken_bytes[taken++] = count;
  for (size_t i = 0; i < count; i++)
    start[i] = random_below(256);
  return start;
}

#define FILLED(name, type, value)                                                                                      \
  HARNESS type *name {                                                                                                 \
    type *array = bytes(count * sizeof(type));                                                                         \
    for (int i = 0; i < count; i++)                                                                                    \
      array[i] = value;                                                                                                \
    return array;                                                                                                      \
  }
// Sevenths round, so any change of order shows. Sums of small whole numbers do not.
FILLED(floats(int count), float, (random_below(201) - 100) / 7.0f)
FILLED(doubles(int count), double, (random_below(201) - 100) / 7.0)
FILLED(whole_floats(int count), float, random_below(17) - 8)
FILLED(ints(int count), int, random_below(41) - 20)
FILLED(indices(int count, int limit), int, random_below(limit))

HARNESS void settle(void) {
  for (; taken > 0; taken--)
    mix(arenas[taken - 1] + ARENA_BYTES - taken_bytes[taken - 1], taken_bytes[taken - 1]);
}

#define KEEP(value)                                                                                                    \
  do {                                                                                                                 \
    __typeof__(value) kept = (value);                                                                                  \
    mix(&kept, sizeof kept);                                                                                           \
  } while (0)

// Runs the statement for each length `n` up to `most`, and prints a digest of all its arrays and kept values.
#define CHECK_UP_TO(most, ...)                                                                                         \
  do {                                                                                                                 \
    for (size_t at = 0; at < sizeof lengths / sizeof *lengths && lengths[at] <= most; at++) {                          \
      int n = lengths[at];                                                                                             \
      __VA_ARGS__;                                                                                                     \
      settle();                                                                                                        \
    }                                                                                                                  \
    printf("%016llx %s\n", (unsigned long long)digest, #__VA_ARGS__);                                                  \
    digest = 0;                                                                                                        \
  } while (0)
#define CHECK(...) CHECK_UP_TO(ARENA_BYTES, __VA_ARGS__)
#define MAIN __attribute__((noinline, optnone)) int main(void)
