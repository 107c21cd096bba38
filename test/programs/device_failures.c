// What a kernel on an NVIDIA GPU prints, and what becomes of one that fails.
// Clang 17 cannot build an `assert` for that GPU, and from 20 on it takes a device library.
// needs: cases plugins=cuda clang=16,18,19
#include <assert.h>
#include <unistd.h>

#include "test/programs/cases.h"

static void print_on_device(int value) {
#pragma omp target map(tofrom : value)
  {
    assert(value >= 0);
    printf("the device read %d\n", value * ON_DEVICE);
  }
}

static FILE* capture_output(int* original) {
  FILE* file = tmpfile();
  *original = dup(STDOUT_FILENO);
  CHECK(file != NULL && dup2(fileno(file), STDOUT_FILENO) >= 0);
  return file;
}

static void check_output(FILE* file, int original, const char* expected) {
  char text[256] = "";
  fflush(stdout);
  CHECK(pread(fileno(file), text, sizeof text - 1, 0) >= 0 && dup2(original, STDOUT_FILENO) >= 0);
  if (strcmp(text, expected) != 0) fprintf(stderr, "the output was: %s", text);
  CHECK(strcmp(text, expected) == 0);
}

CASE_WITH(a_region_prints_before_the_host_goes_on, "BATON_WAIT=spin;BATON_WAIT=sleep") {
  int original = -1;
  FILE* file = capture_output(&original);
  for (int value = 1; value <= 2; ++value) {
    print_on_device(value);
    puts("the host went on");
    fflush(stdout);
  }
  check_output(file, original,
               "the device read 1\nthe host went on\nthe device read 2\nthe host went on\n");
}

CASE(a_deferred_region_prints_before_taskwait_ends) {
  int original = -1;
  FILE* file = capture_output(&original);
#pragma omp target nowait
  printf("the device read %d\n", 7 * ON_DEVICE);
#pragma omp taskwait
  check_output(file, original, "the device read 7\n");
}

// The driver writes a kernel's text to standard output.
CASE_FAILS(a_failed_assertion_shows_its_condition, "value >= 0") {
  dup2(STDERR_FILENO, STDOUT_FILENO);
  print_on_device(-1);
}

CASE_FAILS(a_wild_store_ends_the_program, "CUDA_ERROR_ILLEGAL_ADDRESS") {
  volatile int* nowhere = (int*)4096;
  int result = 0;
#pragma omp target is_device_ptr(nowhere) map(from : result)
  result = *nowhere = ON_DEVICE;
  printf("the region returned %d\n", result);
}
