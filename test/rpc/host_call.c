// Calls the host through the client in LLVM's own device runtime, which has one from clang 20 on.
#include "test/programs/check.h"

#ifdef __AMDGPU__
unsigned long long __llvm_omp_host_call(void* function, void* data, size_t size);
#else
unsigned long long __llvm_omp_host_call(void* function, void* data, size_t size) { return 0; }
#endif

enum { lanes = 200 };

struct Question {
  int first;
  char filler[100];  // So that it takes two packets.
  int last;
};

static int calls;

static unsigned long long answer(void* data) {
  const struct Question* question = data;
  ++calls;
  return (unsigned long long)question->first << 32 | question->last;
}

int main(void) {
  unsigned long long answers[lanes];
  size_t function = (size_t)answer;
#pragma omp target teams distribute parallel for num_teams(2) thread_limit(lanes / 2)
  for (int i = 0; i < lanes; ++i) {
    struct Question question = {.first = i, .last = ON_DEVICE};
    answers[i] = __llvm_omp_host_call((void*)function, &question, sizeof question);
  }
  CHECK_EQUAL(calls, lanes);
  for (int i = 0; i < lanes; ++i) CHECK_EQUAL(answers[i], (long long)i << 32 | 1);
  return pass();
}
