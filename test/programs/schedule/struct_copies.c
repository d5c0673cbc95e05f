// A struct's copy is a few moves and no loop over its words, so vectors take several structs at once.
// TARGETS: x86-64-v3
// OPTIONS:
#include "guard/runs.h"

struct entry {
  long key, value, age;
};

KERNEL void close_gap(struct entry *entries, int gap, int count) {
  // REMARK: vectorized
  for (int i = gap; i < count - 1; i++) entries[i] = entries[i + 1];
}

MAIN {
  struct entry entries[500];
  fill(entries, sizeof entries);
  RUNS(0, close_gap(entries, 3, 6));
  RUNS(1, close_gap(entries, 3, 500));
  show("entries", entries, sizeof entries);
}
