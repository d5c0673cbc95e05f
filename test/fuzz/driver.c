// Runs the plain and the optimized build of each kernel on the trials in standard input, and compares all memory.
//
// Buffers lie against pages that cannot be touched, and those that a kernel does not write are read-only.
// Each trial prints one line: its kernel, then `ran` or `fell-back`, or else what went wrong.
#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_BUFFERS = 48, MOST_ARGUMENTS = 64, SECONDS = 20 };
static const size_t SLOT_BYTES = (size_t)1 << 27, GAP_BYTES = (size_t)1 << 24;

extern void (*const plain_entries[])(const long *), (*const optimized_entries[])(const long *);
extern volatile uint64_t polynest_runs __attribute__((weak));

static struct buffer {
  char kind, *pages, *data, *initial, *expected;
  long element_bytes, length;
  size_t bytes, page_bytes;
  int is_written;
} buffers[MOST_BUFFERS];
static char *arena;
static const char *volatile build;
static volatile int kernel;

static void give_up(const char *cause) {
  printf("%d %s in the %s build\n", kernel, cause, build);
  fflush(stdout);
  _exit(1);
}

static void on_signal(int number) { give_up(number == SIGALRM ? "hangs" : "crashes"); }

static long read_number(void) {
  long number;
  if (scanf("%ld", &number) != 1) give_up("has a malformed trial");
  return number;
}

static long read_word(void) {
  long buffer = read_number(), offset = read_number();
  return buffer < 0 ? offset : (long)buffers[buffer].data + offset * buffers[buffer].element_bytes;
}

static uint64_t next(uint64_t *state) {
  *state = *state * 6364136223846793005u + 1442695040888963407u;
  return *state ^ (*state >> 29);
}

static void read_buffer(int number, uint64_t *state) {
  struct buffer *b = &buffers[number];
  if (scanf(" %c", &b->kind) != 1) give_up("has a malformed trial");
  b->element_bytes = read_number(), b->length = read_number(), b->is_written = read_number();
  size_t page = sysconf(_SC_PAGESIZE);
  b->bytes = b->element_bytes * b->length;
  b->page_bytes = (b->bytes + page - 1) / page * page;
  b->pages = arena + number * SLOT_BYTES + GAP_BYTES;
  b->data = b->pages + (read_number() ? b->page_bytes - b->bytes : 0);
  if (mprotect(b->pages, b->page_bytes, PROT_READ | PROT_WRITE)) give_up("gets no memory");
  memset(b->pages, 0, b->page_bytes);
  for (long at = 0; at < b->length; at++) {
    uint64_t word = b->kind == 'p' ? (uint64_t)read_word() : next(state) >> (b->element_bytes < 8 ? 24 : 0);
    double real = (double)(word >> (b->element_bytes < 8 ? 0 : 24)) * 0x1p-39 - 1;
    if (b->kind != 'f') memcpy(b->data + at * b->element_bytes, &word, b->element_bytes);
    else if (b->element_bytes == 4) ((float *)b->data)[at] = real;
    else ((double *)b->data)[at] = real / 1.1;
  }
  if (!b->is_written) {
    mprotect(b->pages, b->page_bytes, PROT_READ);
    return;
  }
  b->initial = memcpy(realloc(b->initial, b->page_bytes), b->pages, b->page_bytes);
  b->expected = realloc(b->expected, b->page_bytes);
}

// Runs one build and returns errno. Every NaN counts as the same.
static int run(const char *name, void (*entry)(const long *), const long *arguments, int count) {
  build = name;
  errno = EINTR;
  entry(arguments);
  int error = errno;
  for (struct buffer *b = buffers; b < buffers + count; b++)
    for (long at = 0; b->is_written && b->kind == 'f' && at < b->length; at++)
      if (b->element_bytes == 4 ? __builtin_isnan(((float *)b->data)[at]) : __builtin_isnan(((double *)b->data)[at]))
        memset(b->data + at * b->element_bytes, -1, b->element_bytes);
  return error;
}

static uint64_t runs(void) { return &polynest_runs ? polynest_runs : 0; }

static void run_trial(void) {
  uint64_t state = read_number();
  int count = read_number();
  for (int number = 0; number < count; number++) read_buffer(number, &state);
  long arguments[MOST_ARGUMENTS];
  for (long at = 0, end = read_number(); at < end; at++) arguments[at] = read_word();

  alarm(SECONDS);
  int expected_error = run("plain", plain_entries[kernel], arguments, count);
  for (struct buffer *b = buffers; b < buffers + count; b++)
    if (b->is_written) memcpy(b->expected, b->pages, b->page_bytes), memcpy(b->pages, b->initial, b->page_bytes);
  uint64_t before = runs();
  if (run("optimized", optimized_entries[kernel], arguments, count) != expected_error) give_up("leaves another errno");
  for (struct buffer *b = buffers; b < buffers + count; b++) {
    if (b->is_written && memcmp(b->expected, b->pages, b->page_bytes)) give_up("computes other values");
    mprotect(b->pages, b->page_bytes, PROT_NONE);
  }
  printf("%d %s\n", kernel, runs() != before ? "ran" : "fell-back");
}

int main(void) {
  arena = mmap(0, MOST_BUFFERS * SLOT_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (arena == MAP_FAILED) return 2;
  const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGALRM};
  for (size_t at = 0; at < sizeof signals / sizeof *signals; at++) signal(signals[at], on_signal);
  for (int number; scanf(" trial %d", &number) == 1; run_trial()) kernel = number;
}
