// A region that crashes on line 7, unless it has fallen back to the host.
#include <omp.h>

int main(void) {
  int* nowhere = 0;
#pragma omp target is_device_ptr(nowhere)
  if (!omp_is_initial_device()) *nowhere = 1;
  return 0;
}
