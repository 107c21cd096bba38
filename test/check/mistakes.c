// Mapping mistakes, each beside its remedy: `mistakes wrong_NAME` and `mistakes right_NAME`. The
// comment "finds NAME" marks the line that the checker must blame. This is C and C++.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test/programs/cases.h"

enum { N = 1000 };

#define PAIR(name)                \
  static void name(int is_wrong); \
  CASE(wrong_##name) { name(1); } \
  CASE(right_##name) { name(0); } \
  static void name(int is_wrong)

static int* filled(int count, int value) {
  int* array = (int*)malloc(count * sizeof(int));
  for (int i = 0; i < count; ++i) array[i] = value;
  return array;
}

// For data that is on the device already. Linking for a GPU takes long, so the cases share kernels.
static int sum_on_device(const int* a, int first, int end) {
  int sum = 0, on_device = 0;
#pragma omp target map(tofrom : sum, on_device)  // finds sum
  {
    for (int i = first; i < end; ++i) sum += a[i];
    on_device = ON_DEVICE;
  }
  CHECK(on_device);
  return sum;
}

static void set_on_device(int* a, int first, int end, int value) {
  int on_device = 0;
#pragma omp target map(tofrom : on_device)  // finds set
  {
    for (int i = first; i < end; ++i) a[i] = value;
    on_device = ON_DEVICE;
  }
  CHECK(on_device);
}

PAIR(never_uploaded) {
  int* a = filled(N, 1);
#pragma omp target data map(alloc : a[0 : N])
  {
#pragma omp target update to(a[0 : N]) if (!is_wrong)
    CHECK(sum_on_device(a, 0, N) == N || is_wrong);
  }
}

PAIR(last_elements_unset) {
  int* a = filled(N, 1);
#pragma omp target data map(alloc : a[0 : N])
  {
    set_on_device(a, 0, N - 16 * is_wrong, 2);
    CHECK(sum_on_device(a, 0, N) == 2 * N || is_wrong);
  }
}

PAIR(adds_to_output) {
  int* a = filled(N, 0);
#pragma omp target data map(to : a[0 : N]) if (!is_wrong)
#pragma omp target teams distribute parallel for map(always, from : a[0 : N])  // finds add
  for (int i = 0; i < N; ++i) a[i] += ON_DEVICE + i;
  CHECK(a[7] == 8 || is_wrong);
}

PAIR(stale_on_device) {
  int* a = filled(N, 1);
#pragma omp target data map(to : a[0 : N])
  for (int step = 0; step < 3; ++step) {
    a[N / 2] = 2 + step;
#pragma omp target update to(a[N / 2 : 1]) if (!is_wrong)
    CHECK_EQUAL(sum_on_device(a, 0, N), is_wrong ? N : N + 1 + step);
  }
}

PAIR(results_dropped) {
  int* a = filled(N, 1);
#pragma omp target enter data map(to : a[0 : N])
  set_on_device(a, 0, N, 2);
#pragma omp target update from(a[0 : is_wrong ? N / 2 : N])
#pragma omp target exit data map(release : a[0 : N])  // finds release
  CHECK_EQUAL(a[N - 1], is_wrong ? 1 : 2);
}

PAIR(results_left) {
  int* a = filled(N, 1);
#pragma omp target enter data map(to : a[0 : N])  // finds left
  set_on_device(a, 0, N, 2);
#pragma omp target update from(a[0 : N]) if (!is_wrong)
}

PAIR(results_overwritten) {
  int* a = filled(N, 1);
#pragma omp target data map(tofrom : a[0 : N])
  {
    set_on_device(a, 0, N, 2);
#pragma omp target update to(a[0 : N]) if (is_wrong)  // finds overwrite
  }
}

PAIR(reads_one_too_many) {
  int* a = filled(N, 1);
#pragma omp target data map(to : a[0 : N - 1])
  CHECK(sum_on_device(a, 0, N - 1 + is_wrong) == N - 1 || is_wrong);
}

PAIR(reads_before_section) {
  int* a = filled(N, 1);
#pragma omp target data map(to : a[1 : N - 1])
  CHECK(sum_on_device(a, 1 - is_wrong, N) == N - 1 || is_wrong);
}

PAIR(writes_far_beyond) {
  int* a = filled(3 * N, 1);
#pragma omp target data map(tofrom : a[0 : is_wrong ? N : 3 * N])
  set_on_device(a, 3 * N - 1, 3 * N, 2);
}

PAIR(uses_after_unmap) {
  int* a = filled(N, 1);
  int last = 0;
#pragma omp target enter data map(to : a[0 : N])
  const int* on_device = (int*)omp_get_mapped_ptr(a, omp_get_default_device());
#pragma omp target exit data map(release : a[0 : N]) if (is_wrong)
#pragma omp target is_device_ptr(on_device) map(from : last)  // finds late
  last = on_device[N - 1] + ON_DEVICE;
  CHECK(last == 2 || is_wrong);
}

PAIR(section_too_long) {
  int* a = filled(N, 1) + 10;
#pragma omp target data map(from : a[0 : N - 10 + is_wrong])  // finds long
  set_on_device(a, 0, N - 10, 2);
  CHECK_EQUAL(a[0], 2);
}

PAIR(sections_pile_up) {
  for (int step = 0; step < 20; ++step) {
    int* a = filled(N, step);
#pragma omp target enter data map(to : a[0 : N])  // finds pile
    CHECK_EQUAL(sum_on_device(a, 0, 1), step);
#pragma omp target exit data map(release : a[0 : N]) if (!is_wrong)
  }
}

PAIR(references_pile_up) {
  int* a = filled(N, 1);
  for (int step = 0; step < 20; ++step) {
#pragma omp target enter data map(alloc : a[0 : N])  // finds count
    set_on_device(a, 0, 1, step);
#pragma omp target exit data map(release : a[0 : N]) if (!is_wrong)
  }
}

// Unmapped but never followed, the pointer does no harm.
PAIR(pointer_not_mapped) {
  int* a = filled(N, 1);
  CHECK_EQUAL(sum_on_device(a, 0, is_wrong ? N : 0), is_wrong ? N : 0);
}

struct Vector {
  int size;
  int* data;
};

PAIR(shallow_copy) {
  struct Vector vector = {N, filled(N, 1)};
  int last = 0;
#pragma omp target enter data map(to : vector)
#pragma omp target enter data map(to : vector.data[0 : N]) if (!is_wrong)
#pragma omp target map(from : last)  // finds shallow
  last = vector.data[vector.size - 1] + ON_DEVICE;
  CHECK_EQUAL(last, 2);
}

PAIR(uploads_again) {
  int* a = filled(N, 1);
#pragma omp target data map(to : a[0 : N]) if (!is_wrong)
  for (int step = 0; step < 4; ++step) {
#pragma omp target data map(to : a[0 : N])  // finds again
    CHECK_EQUAL(sum_on_device(a, 0, 1), 1);
  }
}

PAIR(round_trip) {
  int* a = filled(N, 0);
#pragma omp target data map(tofrom : a[0 : N]) if (!is_wrong)
  for (int step = 1; step <= 4; ++step) {
#pragma omp target data map(tofrom : a[0 : N])  // finds trip
    set_on_device(a, 0, 1, step);
  }
  CHECK_EQUAL(a[0], 4);
}

PAIR(downloads_input) {
  int* a = filled(N, 1);
#pragma omp target data map(to : a[0 : N])
  {
    CHECK_EQUAL(sum_on_device(a, 0, 1), 1);
#pragma omp target update from(a[0 : N]) if (is_wrong)  // finds download
  }
}

PAIR(upload_unused) {
  int* a = filled(N, 1);
#pragma omp target data map(to : a[0 : N])  // finds idle
  CHECK_EQUAL(sum_on_device(a, 0, !is_wrong), !is_wrong);
}

PAIR(storage_unused) {
  int* a = filled(N, 1);
#pragma omp target data map(alloc : a[0 : N])  // finds room
  set_on_device(a, 0, !is_wrong, 2);
}

struct Padded {
  char tag;
  double value;
  unsigned low : 3, high : 5;
};

// Each of these loads bytes that nothing has set.
CASE(right_bit_fields_and_padding) {
  struct Padded first[4], second[4];
#pragma omp target data map(alloc : first) map(from : second)
  {
#pragma omp target
    for (int i = 0; i < 4; ++i) {
      first[i].low = i;
      first[i].tag = ON_DEVICE;
    }
#pragma omp target
    for (int i = 0; i < 4; ++i) second[i] = first[i];
  }
  CHECK(second[3].low == 3 && second[3].tag == 1);
}

CASE(right_host_changes_what_no_kernel_reads) {
  int* a = filled(N, 1);
#pragma omp target data map(to : a[0 : N])
  {
    a[N - 1] = 5;
    CHECK_EQUAL(sum_on_device(a, 0, N - 1), N - 1);
  }
}

// Each thread has a device of its own, or shares one, and defers its copies.
PAIR(threads_and_devices) {
  const int devices = omp_get_num_devices();
#pragma omp target update nowait to(devices)  // libomp must start its helpers before other threads.
#pragma omp taskwait
#pragma omp parallel for num_threads(3)
  for (int turn = 0; turn < 6; ++turn) {
    omp_set_default_device(turn % devices);
    int* a = filled(N, 1);
#pragma omp target enter data map(alloc : a[0 : N]) nowait depend(out : a)
#pragma omp target update to(a[0 : is_wrong ? 1 : N]) nowait depend(inout : a)
#pragma omp taskwait
    CHECK(sum_on_device(a, 0, 8) == 8 || is_wrong);
#pragma omp target exit data map(delete : a[0 : N])
  }
}

CASE(crashes_after_a_mistake) {
  never_uploaded(1);
  *(volatile int*)sizeof(int) = 1;
}

static void leave_quietly(int signal_number) { _exit(signal_number == SIGSEGV ? 42 : 43); }

CASE(handles_its_own_crash) {
  never_uploaded(0);
  signal(SIGSEGV, leave_quietly);
  crashes_after_a_mistake();
}

CASE(is_killed_after_a_mistake) {
  never_uploaded(1);
  raise(SIGKILL);
}

CASE(forks_a_mistake) {
  results_left(0);
  if (fork() == 0) {
    never_uploaded(1);
    exit(0);
  }
  wait(NULL);
}

// For sanitizers, which see the calls of the C library even from code that is not instrumented.
PAIR(clears_one_too_many) {
  int* a = filled(N, 1);
  const size_t bytes = (N + is_wrong) * sizeof(int);
#pragma omp target map(tofrom : a[0 : N])
  __builtin_memset(a, ON_DEVICE ? 0 : 1, bytes);
  CHECK_EQUAL(a[0], 0);
}

#line 1000 "odd \"name\" {0} \033[2J.c"
CASE(has_an_odd_file_name) {
  int* a = filled(N, 1);
#pragma omp target enter data map(to : a[0 : N + 1])
}
