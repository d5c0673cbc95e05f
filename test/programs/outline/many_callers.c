// A parallel nest runs from several threads with small stacks at once, from an OpenMP team, and in a forked child.
// FLAGS: -fopenmp
// OPTIONS: --force --count-runs --parallel
// RUNS: listed
// IR: @GOMP_parallel
#include "guard/runs.h"
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum { N = 218, CALLERS = 4, STACK_BYTES = 64 << 10 };
static struct job { unsigned a[N * N], b[N * N], c[N * N]; } jobs[CALLERS];

KERNEL void product(int n, unsigned *z, const unsigned *x, const unsigned *y) {
  // REMARK: transformed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) z[i * n + j] += x[i * n + k] * y[j * n + k];
}

static void *work(void *argument) {
  struct job *job = argument;
  product(N, job->c, job->a, job->b);
  product(2, job->c, job->a, job->b);
  return 0;
}

HELPER void on_threads(void) {
  pthread_t threads[CALLERS];
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, STACK_BYTES);
  for (int at = 0; at < CALLERS; at++) pthread_create(&threads[at], &small, work, &jobs[at]);
  for (int at = 0; at < CALLERS; at++) pthread_join(threads[at], 0);
}

HELPER void in_team(void) {
#pragma omp parallel for num_threads(CALLERS)
  for (int at = 0; at < CALLERS; at++) work(&jobs[at]);
}

int main(void) {
  fill(jobs, sizeof jobs);
  RUNS(2 * CALLERS, on_threads());
  RUNS(2 * CALLERS, in_team());
  RUNS(2, work(jobs));
  fflush(stdout);
  int status = 0;
  if (fork() == 0) {
    alarm(60);
    RUNS(2, work(jobs));
  } else {
    wait(&status);
  }
  show("jobs", jobs, sizeof jobs);
  return status != 0;
}
