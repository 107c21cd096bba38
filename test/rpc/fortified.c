// Prints as a distribution's build flags have it: the C library's headers rename the functions.
#define _FORTIFY_SOURCE 2

#include "test/programs/cases.h"

CASE(prints) {
#pragma omp target
  {
    printf("%d %.1f %s\n", ON_DEVICE, 2.5, "three");
    fprintf(stderr, "%ld\n", 4L * ON_DEVICE);
  }
}
