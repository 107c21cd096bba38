// A chain of eight links over resident data, all of which can go ahead.
#include <omp.h>
#include <stdio.h>

int main(void) {
  int state = 0;
#pragma omp target data map(tofrom : state)
  {
    for (int link = 0; link < 8; ++link) {
#pragma omp target nowait depend(inout : state) map(tofrom : state)
      state = 2 * state + !omp_is_initial_device();
    }
#pragma omp taskwait
  }
  // The project's one line of CMake must also bring the device library.
#pragma omp target
  printf("%s\n", state == 255 && !omp_is_initial_device() ? "PASS" : "FAIL");
  return state != 255;
}
