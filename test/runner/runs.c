// Linked into an optimized program, to tell the runner how often its new code ran.
#include <stdio.h>

__attribute__((weak)) unsigned long long polynest_runs;

__attribute__((destructor)) static void report(void) { fprintf(stderr, "\npolynest_runs=%llu\n", polynest_runs); }
