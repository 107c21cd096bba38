// perf_growth rising|falling|random COUNT
//
// Maps COUNT cells one by one, attaches a pointer to each in one array of rows, and unmaps them
// all. It prints the CPU time of each phase: one thread does all the work, and never waits.
#include <omp.h>

#include "perf/check.h"
#include "perf/overhead/shapes.h"

struct Row {
  long* cell;
};

static double cpu_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static void report_phase(const char* phase, double start_ns) {
  printf("growth %s %.0f\n", phase, cpu_ns() - start_ns);
}

// The numbers below `count`, in the named order. Null if there is no such order.
static long* indices_in_order(const char* order, long count) {
  const int falls = strcmp(order, "falling") == 0, is_random = strcmp(order, "random") == 0;
  if (!falls && !is_random && strcmp(order, "rising") != 0) return NULL;
  long* indices = filled(count, 0);
  for (long i = 0; i < count; ++i) {
    const long place = is_random ? random_below(i + 1, i) : i;
    indices[i] = indices[place];
    indices[place] = falls ? count - 1 - i : i;
  }
  return indices;
}

static void check_attached(struct Row* rows, long* cells, long count) {
  long right = 0;
  for (long i = 0; i < count; ++i) cells[i] = -1;  // Only the device's copies are right now.
#pragma omp target map(tofrom : right)
  for (long i = 0; i < count; ++i) right += *rows[i].cell == i;
  CHECK(right == count);
}

int main(int argc, char** argv) {
  const long count = argc == 3 ? atol(argv[2]) : 0;
  const long* indices = count > 0 ? indices_in_order(argv[1], count) : NULL;
  if (!indices) {
    fprintf(stderr, "usage: %s rising|falling|random COUNT\n", argv[0]);
    return 2;
  }
  long* cells = filled(count, 0);
  struct Row* rows = malloc(count * sizeof *rows);
  CHECK(rows != NULL);
  for (long i = 0; i < count; ++i) {
    cells[i] = i;
    rows[i].cell = &cells[i];
  }
#pragma omp target enter data map(to : rows[ : count])

  double start = cpu_ns();
  for (long i = 0; i < count; ++i) {
    long* cell = &cells[indices[i]];
#pragma omp target enter data map(to : cell[ : 1])
  }
  report_phase("map", start);

  start = cpu_ns();
  for (long i = 0; i < count; ++i) {
    struct Row* row = &rows[indices[i]];
#pragma omp target enter data map(to : row->cell[ : 1])
  }
  report_phase("attach", start);
  check_attached(rows, cells, count);

  start = cpu_ns();
  for (long i = 0; i < count; ++i) {
    long* cell = &cells[indices[i]];
#pragma omp target exit data map(delete : cell[ : 1])
  }
#pragma omp target exit data map(delete : rows[ : count])
  report_phase("unmap", start);

  const int device = omp_get_default_device();
  CHECK(!omp_target_is_present(rows, device));
  for (long i = 0; i < count; ++i) CHECK(!omp_target_is_present(&cells[i], device));
  return 0;
}
