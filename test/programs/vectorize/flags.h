// Runs a kernel as lengths.h does, and also prints which of the exceptions that programs trap on it has raised.
#include "vectorize/lengths.h"
#include <fenv.h>
#include <math.h>

FILLED(positive_floats(int count), float, (random_below(100) + 1) / 7.0f)
FILLED(positive_doubles(int count), double, (random_below(100) + 1) / 7.0)

#define QUIET(most, ...)                                                                                               \
  do {                                                                                                                 \
    feclearexcept(FE_ALL_EXCEPT);                                                                                      \
    CHECK_UP_TO(most, __VA_ARGS__);                                                                                    \
    printf("raised %d\n", fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW));                                      \
  } while (0)
