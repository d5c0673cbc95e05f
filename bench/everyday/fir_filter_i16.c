// A fixed-point FIR filter that bumps its pointers and saturates.
#include "harness.h"

__attribute__((noinline)) void filter(const int16_t *in, int16_t *out, size_t length, const int16_t *taps, size_t count) {
  while (length--) {
    const int16_t *sample = in++;
    int32_t sum = 0;
    for (const int16_t *tap = taps; tap != taps + count; tap++) sum += (*tap >> 8) * *sample++;
    sum >>= 9;
    *out++ = sum > 32767 ? 32767 : sum < -32768 ? -32768 : sum;
  }
}

int main(int argc, char **argv) {
  int small = is_small(argc, argv);
  size_t length = pick(small, 301, 4000000), count = pick(small, 11, 51);
  int16_t *in = NEW(int16_t, length + count), *out = NEW(int16_t, length), *taps = NEW(int16_t, count);
  fill_bytes(in, 2 * (length + count), 1), fill_bytes(taps, 2 * count, 2);
  double start = now();
  filter(in, out, length, taps, count);
  double seconds = now() - start;
  report(hash_bytes(HASH_INIT, out, 2 * length), seconds);
}
