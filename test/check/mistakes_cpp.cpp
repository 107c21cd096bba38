// The cases of mistakes.c as C++, and mistakes that only C++ can make.
#include <vector>

#include "test/check/mistakes.c"

PAIR(vector_too_short) {
  std::vector<double> values(N, 1);
  double* data = values.data();
  const int count = N + is_wrong;
#pragma omp target map(tofrom : data[0 : count])  // finds vector
  data[0] += ON_DEVICE;
  CHECK_EQUAL(values[0], 2);
}

PAIR(lambda_captures_host_pointer) {
  const std::vector<int> values(N, 1);
  const int* data = values.data();
  const auto last = [data] { return data[N - 1] + ON_DEVICE; };
  int result = 0;
#pragma omp target data map(to : data[0 : N]) if (!is_wrong)
#pragma omp target map(from : result)  // finds lambda
  result = last();
  CHECK_EQUAL(result, 2);
}

// The optimised loop loads four elements at once.
PAIR(last_lane_unset) {
  int* a = filled(N, 1);
#pragma omp target data map(alloc : a[0 : N])
  {
    set_on_device(a, 0, N - is_wrong, 2);
    CHECK(sum_on_device(a, 0, N) == 2 * N || is_wrong);
  }
}

// The rest are correct programs. They may get a warning, but no error.

CASE(right_branch_free_conditionals) {
  double input[64] = {1}, output[64];
  int is_first[64];
  for (int& each : is_first) each = 1;
#pragma omp target map(to : input, is_first) map(from : output)
  for (int i = 0; i < 64; ++i) output[i] = is_first[i] ? input[i] : output[i] + input[i];
  CHECK_EQUAL(output[0], 1);

  const volatile int some = 36;
  const int count = some;
#pragma omp target map(to : input[0 : count]) map(from : output)
  for (int i = 0; i < 64; ++i) output[i] = i < count ? input[i] * 2 : ON_DEVICE;
  CHECK(output[0] == 2 && output[63] == 1);
}

CASE(right_bit_fields_beside_a_byte_of_padding) {
  struct Packed {
    unsigned low : 3, middle : 9, high : 12;
    short tag;
  };
  std::vector<Packed> all(N);
  Packed* data = all.data();
#pragma omp target map(from : data[0 : N])
  for (int i = 0; i < N; ++i) {
    data[i].low = i;
    data[i].middle = 3 * i;
    data[i].high = i;
    data[i].tag = ON_DEVICE;
  }
  CHECK(all[5].middle == 15 && all[5].tag == 1);
}

CASE(right_integer_that_equals_the_pattern) {
  int* a = filled(N, 0);
  unsigned hash = 0;
#pragma omp target data map(alloc : a[0 : N])
  {
    set_on_device(a, 0, N, 0);
    set_on_device(a, 2, 3, 0x7ff7a5c3);
#pragma omp target map(tofrom : hash)
    for (int i = 0; i < N; ++i) hash = hash * hash + a[i];
  }
  CHECK(hash != 0);
}

CASE(right_threads_that_block_all_signals) {
  sigset_t all;
  sigfillset(&all);
  CHECK(pthread_sigmask(SIG_BLOCK, &all, nullptr) == 0);
  int* a = filled(N, 0);
#pragma omp parallel for num_threads(2)
  for (int i = 0; i < N; ++i) a[i] = -1;
#pragma omp target parallel for num_threads(2) map(from : a[0 : N])
  for (int i = 0; i < N; ++i) a[i] = omp_get_thread_num() == 1 ? ON_DEVICE : 0;
  CHECK_EQUAL(a[N - 1], 1);
}

CASE(right_system_call_on_a_section_that_starts_late) {
  int* a = filled(N, 0);
  int ends[2];
  CHECK(pipe(ends) == 0);
#pragma omp target data map(alloc : a[100 : N - 100])
  {
    set_on_device(a, 100, 200, 7);
#pragma omp target data use_device_ptr(a)
    CHECK_EQUAL(write(ends[1], a + 100, 400), 400);
  }
}
