// A signal handler that only does arithmetic on static arrays, while the main program allocates.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force --parallel
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
enum { N = 40 };
static float a[N * N], b[N * N], c[N * N];
static volatile sig_atomic_t ticks, size = N;

__attribute__((noinline)) void kernel_product(int n, float *c, const float *a, const float *b) {
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}

static void on_tick(int number) {
  (void)number;
  kernel_product(size, c, a, b);
  ticks++;
}

int main(void) {
  void *volatile held[64] = {0};
  struct sigaction action = {.sa_handler = on_tick};
  sigaction(SIGALRM, &action, 0);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, 0);
  for (unsigned turn = 0; ticks < 300; turn++) {
    free(held[turn * 7 % 64]);
    held[turn * 7 % 64] = malloc(2000 + turn * 7919 % 30000);
  }
  puts("done");
}
