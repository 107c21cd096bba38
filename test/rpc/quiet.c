// Is linked with the device library, and does not use it.
#include "test/programs/check.h"
#include "test/rpc/threads.h"

int main(void) {
  int value = 0;
#pragma omp target map(value)
  value += ON_DEVICE;
  CHECK_EQUAL(value, 1);
  CHECK_EQUAL(count_server_threads(), 0);
  return pass();
}
