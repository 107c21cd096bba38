// Host tasks with `depend` in a program that has no offload code. It is also built as a library,
// which opener.c runs.
#include <omp.h>

#include "perf/harness.h"

// As in most task programs, there are several kinds of task.
static void host_tasks(struct Timer* timer, long threads) {
  enum { ROUNDS = 16, KINDS = 4 };
  long source = 0, left = 0, right = 0, sum = 0;
  timer->operations_per_pass = ROUNDS * KINDS;
#pragma omp parallel num_threads(threads)
#pragma omp single
  TIMED_LOOP(i, timer) {
    CHECK(omp_get_num_threads() == threads);
    for (int round = 0; round < ROUNDS; ++round) {
#pragma omp task depend(inout : source)
      ++source;
#pragma omp task depend(in : source) depend(out : left)
      left = source;
#pragma omp task depend(in : source) depend(out : right)
      right = 2 * source;
#pragma omp task depend(in : left, right) depend(inout : sum)
      sum += left + right;
    }
#pragma omp taskwait
  }
  CHECK(source == timer->passes * ROUNDS && sum == 3 * source * (source + 1) / 2);
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {{"host_tasks", host_tasks, 1}, {NULL}};
  return run_scenarios(scenarios, argc, argv);
}
