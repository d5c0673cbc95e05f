// LLVM copies a struct with a few moves, which a loop over each of its words would not beat.
// TARGETS: native x86-64-v3
// OPTIONS:
#include "guard/runs.h"

struct entry {
  long key, value, age;
};

KERNEL void close_gap(struct entry *entries, int gap, int count) {
  // MISSED: no other order
  for (int i = gap; i < count - 1; i++) entries[i] = entries[i + 1];
}

MAIN {
  struct entry entries[50];
  fill(entries, sizeof entries);
  close_gap(entries, 3, 50);
  show("entries", entries, sizeof entries);
}
