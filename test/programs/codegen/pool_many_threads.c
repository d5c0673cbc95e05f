// Threads with small stacks run new code at once, each with lists of rows and a pack of its own.
// FLAGS: -O3
// FLAGS: -O3 -fsanitize=thread
// OPTIONS: --count-runs
// IR: @polynest.pool
#include "guard/runs.h"
#include <pthread.h>

enum { N = 72, THREADS = 24, ROUNDS = 6, STACK_BYTES = 64 << 10 };
static struct job { float cells[3][N][N], *rows[3][N]; } jobs[THREADS];
static pthread_barrier_t start;
static volatile int size = N;

KERNEL void product(int n, float **z, float **x, float **y) {
  // REMARK: packed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) z[i][j] += x[i][k] * y[j][k];
}

HELPER void *work(void *argument) {
  struct job *job = argument;
  pthread_barrier_wait(&start);
  for (int round = 0; round < ROUNDS; round++) product(size, job->rows[0], job->rows[1], job->rows[2]);
  return 0;
}

HELPER void run_all(void) {
  pthread_t threads[THREADS];
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, STACK_BYTES);
  pthread_barrier_init(&start, 0, THREADS);
  for (int at = 0; at < THREADS; at++) pthread_create(&threads[at], &small, work, &jobs[at]);
  for (int at = 0; at < THREADS; at++) pthread_join(threads[at], 0);
}

MAIN {
  for (int job = 0; job < THREADS; job++)
    for (int at = 0; at < 3 * N; at++) {
      float *row = jobs[job].rows[at / N][at % N] = jobs[job].cells[at / N][at * 5 % N];
      for (int column = 0; column < N; column++) row[column] = (job + at * column) % 13;
    }
  RUNS(THREADS * ROUNDS, run_all());
  for (int job = 0; job < THREADS; job++) show("cells", jobs[job].cells, sizeof jobs[job].cells);
}
