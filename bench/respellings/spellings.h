// Times one spelling of a family: the least of a few calls, each on a fresh copy of the output.
#include "../everyday/harness.h"

#define KERNEL __attribute__((noinline)) void
// The last-level cache takes several passes to fill, which must not count against a family's first spelling.
enum { ROUNDS = 12 };

#define MEASURE(family, spelling, out, bytes, ...)                                               \
  do {                                                                                           \
    double least = 1e9;                                                                          \
    for (int round = 0; round < ROUNDS; round++) {                                               \
      memset(out, 0, bytes);                                                                     \
      double start = now();                                                                      \
      spelling(__VA_ARGS__);                                                                     \
      double seconds = now() - start;                                                            \
      least = seconds < least ? seconds : least;                                                 \
    }                                                                                            \
    printf(family " " #spelling " %016llx\n", (unsigned long long)hash_bytes(HASH_INIT, out, bytes)); \
    fprintf(stderr, "seconds=%.6f\n", least);                                                    \
  } while (0)
