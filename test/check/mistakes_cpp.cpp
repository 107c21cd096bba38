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
