// For tests that must know which way a guard went. They need the option --count-runs.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noinline))
#define HELPER static __attribute__((noinline, unused, annotate("no_polynest")))
#define MAIN __attribute__((annotate("no_polynest"))) int main(void)

HELPER void fill(void *data, size_t bytes) {
  uint64_t state = bytes;
  for (size_t at = 0; at < bytes; at++) ((char *)data)[at] = (state = state * 6364136223846793005u + 1) >> 56;
}

HELPER void show(const char *label, const void *data, size_t bytes) {
  uint64_t hash = 0;
  for (size_t at = 0; at < bytes; at++) hash = (hash ^ ((const char *)data)[at]) * 0x100000001b3u;
  printf("%s %016llx\n", label, (unsigned long long)hash);
}

#include "counts.h"
