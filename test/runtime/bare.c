// A kernel without a device runtime, which clang 23 marks with a flag of its own.
#include "test/programs/check.h"

int main(void) {
  int value = 4;
#pragma omp target teams ompx_bare num_teams(1) thread_limit(1) map(tofrom : value)
  value += ON_DEVICE;
  CHECK_EQUAL(value, 5);
  return pass();
}
