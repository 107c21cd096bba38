// Checks for the test programs, in C and C++. Use them on the host only: these programs do not link
// the device library, which printf needs on AMD.
#pragma once

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

// Inside a target region: 1 on a device, 0 if the region fell back to the host. A region works it
// into its result, so that falling back gives a wrong answer.
#define ON_DEVICE (!omp_is_initial_device())

#define CHECK(condition) check_true(!!(condition), #condition, __FILE__, __LINE__)

// For integers, and for floating-point numbers that hold integers.
#define CHECK_EQUAL(actual, expected) \
  check_equal((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)

// Device storage is aligned like its original, so where the stack happens to lie can cost an
// allocation. After this, in main, two runs make the same driver calls.
#define ALIGN_STACK_TO_A_PAGE()                  \
  char on_a_page __attribute__((aligned(4096))); \
  __asm__ volatile("" : : "r"(&on_a_page))

static inline void check_true(int holds, const char* text, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: FAIL: %s\n", file, line, text);
  fflush(NULL);
  _Exit(1);
}

static inline void check_equal(long long actual, long long expected, const char* text,
                               const char* file, int line) {
  if (actual == expected) return;
  fprintf(stderr, "%s is %lld, not %lld\n", text, actual, expected);
  check_true(0, text, file, line);
}

// The end of main: `return pass();`.
static inline int pass(void) {
  puts("PASS");
  return 0;
}
