// omp_get_gprivate_limit, declared here since only clang 23's omp.h has it.
#include "test/programs/check.h"

// Weak, since the tests link against a libomptarget that lacks it.
__attribute__((weak)) size_t omp_get_gprivate_limit(int device, int access_group);

int main(void) {
  enum { team = 0, parallel_region = 1 };
  int on_device = 0;
#pragma omp target map(from : on_device)
  on_device = ON_DEVICE;
  CHECK(on_device && omp_get_gprivate_limit);
  CHECK_EQUAL(omp_get_gprivate_limit(0, parallel_region), 0);
  CHECK_EQUAL(omp_get_gprivate_limit(omp_get_initial_device(), team), 0);
  CHECK_EQUAL(omp_get_gprivate_limit(omp_get_num_devices() + 1, team), 0);
  printf("%zu bytes\n", omp_get_gprivate_limit(0, team));
  return pass();
}
