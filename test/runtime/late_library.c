// Offload code that late_opener.c, which has none, loads while it runs.
#include "test/programs/check.h"

int run_library(void) {
  CHECK(omp_get_num_devices() > 0);
  int values[8] = {0};
  for (int i = 0; i < 8; ++i) {
#pragma omp target nowait map(from : values[i : 1])
    values[i] = i + ON_DEVICE;
  }
#pragma omp taskwait
  for (int i = 0; i < 8; ++i) CHECK_EQUAL(values[i], i + 1);
  return pass();
}
