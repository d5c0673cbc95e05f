// Counts the runs of new code in one call. It needs HELPER, from runs.h or from schedule/data.h.

// Only the optimized build defines it.
extern volatile uint64_t polynest_runs __attribute__((weak));

HELPER uint64_t runs(void) { return &polynest_runs ? polynest_runs : 0; }

// The counts are those of the test's own options, so the runner defines this when it adds the default ones.
#ifdef ANY_RUNS
#define RUNS(count, call) do { call; } while (0)
#else
// A wrong count makes the optimized build print what the plain one does not.
#define RUNS(count, call) \
  do { \
    uint64_t before = runs(); \
    call; \
    if (&polynest_runs && runs() - before != (count)) printf("%d runs of new code in %s\n", (int)(runs() - before), #call); \
  } while (0)
#endif
