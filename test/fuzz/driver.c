// driver TRIALS FIRST OPTIMIZED PLAIN [UNOPTIMIZED]
//
// Loads the builds of a batch of kernels, and runs them on the trials of the kernels from FIRST on. Each block of
// memory lies against a page that cannot be touched, and is read-only unless the kernel writes it. A trial prints its
// kernel and its number, then `same` and the measures of the plain and the optimized run, or else what went wrong.
// With IGNORE_ERRNO in the environment, errno may differ.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

enum { MOST_BLOCKS = 64, MOST_ARGUMENTS = 48, SECONDS = 5, PAGE = 4096, STACK_BYTES = 1 << 20, PAINT = 0xa5 };
static const size_t SLOT_BYTES = (size_t)1 << 26, GAP_BYTES = (size_t)1 << 25;

static struct block {
  long bytes, is_written, has_reals, is_table, ends_at_page;
  char *pages, *data, *initial, *expected;
  size_t page_bytes;
} blocks[MOST_BLOCKS];

static struct build {
  const char *name;
  void *library;
  int (*protect)(void (*)(void));
  volatile uint64_t *runs, *work;
} builds[3] = {{"optimized"}, {"plain"}, {"unoptimized"}};

struct outcome {
  long error, has_thrown, runs, flags, stack, frame, heap, work;
};

static const long *input;
static char *arena, *stack, painted[PAGE];
static long keeps_errno, kernel_number, trial_number, block_count, arguments[MOST_ARGUMENTS], heap;
static const struct build *volatile current;
static struct outcome outcome;
static void (*kernel)();

static void give_up(const char *cause) {
  printf("%ld %ld %s in the %s build\n", kernel_number, trial_number, cause, current->name);
  fflush(stdout);
  _exit(1);
}

static void on_signal(int number) { give_up(number == SIGPROF ? "hangs" : number == SIGABRT ? "aborts" : "crashes"); }

// What kernels call, so that the compiler cannot see into it.
void fuzz_note(void) {}
// Stands for pthread_self, but differs in every thread of a team, so that it does not matter which ones get work.
extern int omp_get_level(void) __attribute__((weak));
unsigned long fuzz_thread(void) { return 7 + (omp_get_level ? omp_get_level() : 0); }
void fuzz_move_row(void **table, long to, long from) { table[to] = table[from]; }
void fuzz_release(char *cell) { mprotect((void *)((uintptr_t)cell & -PAGE), PAGE, PROT_NONE); }
void (*fuzz_release_hook)(char *) = fuzz_release;

extern void *__libc_malloc(size_t), *__libc_memalign(size_t, size_t);
void *malloc(size_t bytes) { return heap += bytes, __libc_malloc(bytes); }
void *aligned_alloc(size_t alignment, size_t bytes) { return heap += bytes, __libc_memalign(alignment, bytes); }

static long read_word(void) {
  long block = *input++, offset = *input++;
  return block == -2 ? (long)&errno : block == -1 ? offset : (long)blocks[block].data + offset;
}

static void protect_block(struct block *b, int access) {
  if (b->page_bytes && mprotect(b->pages, b->page_bytes, access)) exit(2);
}

static void read_trial(void) {
  block_count = *input++;
  for (struct block *b = blocks; b < blocks + block_count; b++) {
    b->bytes = *input++, b->is_written = *input++, b->has_reals = *input++, b->is_table = *input++;
    b->page_bytes = (b->bytes + PAGE - 1) & -PAGE;
    b->pages = arena + (b - blocks) * SLOT_BYTES + GAP_BYTES;
    b->data = b->pages + (*input++ ? b->page_bytes - b->bytes : 0);
  }
  for (struct block *b = blocks; b < blocks + block_count; b++) {
    protect_block(b, PROT_READ | PROT_WRITE);
    memset(b->pages, 0, b->page_bytes);
    if (b->is_table)
      for (long at = 0; at < b->bytes / 8; at++) ((long *)b->data)[at] = read_word();
    else
      memcpy(b->data, input, b->bytes), input += (b->bytes + 7) / 8;
    if (!b->is_written) continue;
    b->initial = memcpy(realloc(b->initial, b->page_bytes + 1), b->pages, b->page_bytes);
    b->expected = realloc(b->expected, b->page_bytes + 1);
  }
  for (long at = 0, count = *input++; at < count; at++) arguments[at] = read_word();
}

// Every parameter is an integer or a pointer, and the calling conventions ignore those that are too many.
#define FOUR(at) arguments[at], arguments[at + 1], arguments[at + 2], arguments[at + 3]
#define SIXTEEN(at) FOUR(at), FOUR(at + 4), FOUR(at + 8), FOUR(at + 12)
static void call_kernel(void) {
  heap = 0, errno = EINTR;
  kernel(SIXTEEN(0), SIXTEEN(16), SIXTEEN(32));
  outcome.error = keeps_errno ? errno : 0, outcome.heap = heap;
}

static void call_on_own_stack(void) {
  feclearexcept(FE_ALL_EXCEPT);
  if (current->protect) outcome.has_thrown = current->protect(call_kernel);
  else call_kernel();
  outcome.flags = !!fetestexcept(FE_INVALID) | !!fetestexcept(FE_DIVBYZERO) << 1 | !!fetestexcept(FE_OVERFLOW) << 2;
}

// How deep the last run went, within 32 pages of anything else that it touched. Paints the stack anew.
static long used_stack(void) {
  char *low = stack + STACK_BYTES;
  for (char *page = low - PAGE; page >= stack && page >= low - 32 * PAGE; page -= PAGE)
    if (memcmp(page, painted, PAGE)) low = page;
  while (*(uint64_t *)low == *(uint64_t *)painted) low += 8;
  memset(low, PAINT, stack + STACK_BYTES - low);
  return stack + STACK_BYTES - low;
}

static struct outcome run(const struct build *build) {
  current = build;
  char name[32];
  for (int underscores = 0; underscores < 2; underscores++) {
    snprintf(name, sizeof name, "kernel%ld%s", kernel_number, underscores ? "_" : "");
    if ((kernel = dlsym(build->library, name))) break;
  }
  for (struct block *b = blocks; b < blocks + block_count; b++) {
    protect_block(b, b->is_written ? PROT_READ | PROT_WRITE : PROT_READ);
    if (b->is_written) memcpy(b->pages, b->initial, b->page_bytes);
  }
  if (build->runs) *build->runs = 0;
  if (build->work) *build->work = 0;
  ucontext_t caller, callee;
  getcontext(&callee);
  callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES}, callee.uc_link = &caller;
  makecontext(&callee, call_on_own_stack, 0);
  outcome = (struct outcome){0};
  swapcontext(&caller, &callee);
  outcome.runs = build->runs ? *build->runs : 0, outcome.work = build->work ? *build->work : 0;
  snprintf(name, sizeof name, "frame%ld", kernel_number);
  const long *frame = dlsym(build->library, name);
  outcome.stack = used_stack(), outcome.frame = frame ? *frame : 0;
  for (struct block *b = blocks; b < blocks + block_count; b++)
    if (b->is_written) protect_block(b, PROT_READ | PROT_WRITE);
  return outcome;
}

static int are_nans(const char *one, const char *other, size_t at) {
  return (__builtin_isnan(((float *)one)[at / 4]) && __builtin_isnan(((float *)other)[at / 4])) ||
         (__builtin_isnan(((double *)one)[at / 8]) && __builtin_isnan(((double *)other)[at / 8]));
}

// How the last run differs from the expected one, if it does. Every NaN counts as the same.
static const char *difference(struct outcome expected, struct outcome found) {
  for (struct block *b = blocks; b < blocks + block_count; b++)
    if (b->is_written && memcmp(b->expected, b->pages, b->page_bytes))
      for (size_t at = 0; at < b->page_bytes; at++)
        if (b->expected[at] != b->pages[at] && !(b->has_reals && are_nans(b->expected, b->pages, at)))
          return "computes other values";
  if (found.has_thrown != expected.has_thrown) return "ends in another way";
  return found.error != expected.error ? "leaves another errno" : 0;
}

static void print_measures(struct outcome o) {
  printf(" %ld %ld %ld %ld %ld %ld %ld", o.has_thrown, o.runs, o.flags, o.stack, o.frame, o.heap, o.work);
}

static void run_trial(void) {
  read_trial();
  // Only a hang takes this much of the processor's time.
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = SECONDS}, 0);
  struct outcome plain = run(&builds[1]), optimized;
  for (struct block *b = blocks; b < blocks + block_count; b++)
    if (b->is_written) memcpy(b->expected, b->pages, b->page_bytes);
  // Where the stock compiler disagrees with itself, there is nothing to hold polynest to.
  const char *fault = builds[2].library && difference(plain, run(&builds[2])) ? "unsettled" : 0;
  if (!fault) fault = difference(plain, optimized = run(&builds[0]));
  printf("%ld %ld %s", kernel_number, trial_number, fault ? fault : "same");
  if (!fault) print_measures(plain), print_measures(optimized);
  printf("\n");
  for (struct block *b = blocks; b < blocks + block_count; b++) protect_block(b, PROT_NONE);
}

int main(int count, char **words) {
  int file = open(words[1], O_RDONLY), anonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  long bytes = lseek(file, 0, SEEK_END);
  input = mmap(0, bytes, PROT_READ, MAP_PRIVATE, file, 0);
  arena = mmap(0, (MOST_BLOCKS + 1) * SLOT_BYTES, PROT_NONE, anonymous, -1, 0);
  if (input == MAP_FAILED || arena == MAP_FAILED) return 2;
  stack = arena + MOST_BLOCKS * SLOT_BYTES + GAP_BYTES;
  if (mprotect(stack, STACK_BYTES, PROT_READ | PROT_WRITE)) return 2;
  memset(stack, PAINT, STACK_BYTES), memset(painted, PAINT, PAGE);
  for (struct build *b = builds; b < builds + count - 3; b++) {
    if (!(b->library = dlopen(words[3 + (b - builds)], RTLD_NOW))) return fprintf(stderr, "%s\n", dlerror()), 2;
    b->protect = dlsym(b->library, "protect");
    b->runs = dlsym(b->library, "polynest_runs"), b->work = dlsym(b->library, "fuzz_work");
  }
  fuzz_thread(); // The runtime sets errno as it starts.
  keeps_errno = !getenv("IGNORE_ERRNO");
  static char signal_stack[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, 0);
  const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGPROF};
  for (size_t at = 0; at < sizeof signals / sizeof *signals; at++)
    sigaction(signals[at], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, 0);
  for (const long *end = input + bytes / 8; input < end;) {
    kernel_number = *input++, trial_number = *input++;
    long words_of_trial = *input++;
    if (kernel_number >= atol(words[2])) run_trial();
    else input += words_of_trial;
  }
}
