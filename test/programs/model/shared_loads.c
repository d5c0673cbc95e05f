// Two nests load the same pointer in every iteration. The second must not take the first one's, which new code skips.
// OPTIONS: --force --count-runs
#include "guard/runs.h"

struct Image { unsigned char *cells; };

KERNEL void set_up_and_add(struct Image *image, unsigned char *sums) {
  // REMARK: transformed
  for (int at = 0; at < 1000; at++) image->cells[at] = 3 * at;
  // REMARK: transformed
  for (int round = 0; round < 300; round++)
    for (int at = 0; at < 1000; at++) sums[at] += image->cells[at] ^ round;
}

static unsigned char cells[1000], sums[1000];

MAIN {
  struct Image image = {cells};
  RUNS(2, set_up_and_add(&image, sums));
  show("sums", sums, sizeof sums);
}
