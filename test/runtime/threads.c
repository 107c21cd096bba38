// What one thread may wait for, and what becomes of a cancelled one. threads_test.cpp runs these.
#include <pthread.h>
#include <unistd.h>

#include "test/programs/cases.h"

void* llvm_omp_target_alloc_host(size_t size, int device);

enum { threads = 3, length = 200 };

// Pinned, so that kernels and host see each other's stores.
static struct Gate {
  int arrived[threads];
  int is_open;
}* gate;

static void make_gate(void) {
  gate = llvm_omp_target_alloc_host(sizeof *gate, 0);
  memset(gate, 0, sizeof *gate);
}

#pragma omp begin declare target
static void wait_at(struct Gate* at, long me) {
  __atomic_store_n(&at->arrived[me], 1, __ATOMIC_RELAXED);
  while (!__atomic_load_n(&at->is_open, __ATOMIC_RELAXED)) continue;
}
#pragma omp end declare target

static void wait_for_arrival(int thread) {
  for (int tries = 0; !__atomic_load_n(&gate->arrived[thread], __ATOMIC_RELAXED); ++tries) {
    CHECK(tries < 20000);  // Otherwise that thread waits for another's kernel.
    usleep(1000);
  }
}

static void open_gate(void) { __atomic_store_n(&gate->is_open, 1, __ATOMIC_RELAXED); }

// Each thread starts while the kernels of all before it are running.
static void run_side_by_side(void* (*work)(void*)) {
  make_gate();
  pthread_t started[threads];
  for (long i = 0; i < threads; ++i) {
    CHECK_EQUAL(pthread_create(&started[i], NULL, work, (void*)i), 0);
    wait_for_arrival(i);
  }
  open_gate();
  for (int i = 0; i < threads; ++i) pthread_join(started[i], NULL);
}

static int table[length], results[threads];

static void* add_in_shared_table(void* number) {
  const long me = (long)number;
  struct Gate* at = gate;
#pragma omp target map(tofrom : table) is_device_ptr(at)
  {
    wait_at(at, me);
    table[me] += table[length - 1] * ON_DEVICE;
  }
  return NULL;
}

static void* read_shared_table(void* number) {
  const long me = (long)number;
  struct Gate* at = gate;
#pragma omp target map(to : table) map(from : results[me : 1]) is_device_ptr(at)
  {
    wait_at(at, me);
    results[me] = table[length - 1] * ON_DEVICE;
  }
  return NULL;
}

CASE(kernels_that_read_new_data_meet) {
  table[length - 1] = 7;
  run_side_by_side(read_shared_table);
  for (int i = 0; i < threads; ++i) CHECK_EQUAL(results[i], 7);
  CHECK(!omp_target_is_present(table, 0));
}

CASE(kernels_that_write_new_data_meet) {
  table[length - 1] = 7;
  run_side_by_side(add_in_shared_table);
  for (int i = 0; i < threads; ++i) CHECK_EQUAL(table[i], 7);
  CHECK(!omp_target_is_present(table, 0));
}

static struct Walker {
  int* cell;
  int weight;
} walkers[threads];

static void* move_own_walker(void* number) {
  const long me = (long)number;
  struct Gate* at = gate;
  struct Walker* walker = &walkers[me];
#pragma omp target map(to : walker[ : 1]) map(from : walker -> cell[ : 1]) is_device_ptr(at)
  {
    wait_at(at, me);
    *walker->cell = walker->weight * ON_DEVICE;
  }
  return NULL;
}

CASE(kernels_that_attach_in_one_array_meet) {
  for (int i = 0; i < threads; ++i) walkers[i] = (struct Walker){&results[i], 10 + i};
#pragma omp target data map(tofrom : walkers)
  run_side_by_side(move_own_walker);
  for (int i = 0; i < threads; ++i) CHECK(results[i] == 10 + i && walkers[i].cell == &results[i]);
}

static int twice(int value) {
#pragma omp target map(tofrom : value)
  value += value * ON_DEVICE;
  return value;
}

static void expect_cancelled(pthread_t thread) {
  void* result = NULL;
  pthread_join(thread, &result);
  CHECK(result == PTHREAD_CANCELED);
  CHECK_EQUAL(twice(21), 42);
}

static void* offload_with_a_cancellation_pending(void* unused) {
  omp_get_num_devices();
  pthread_cancel(pthread_self());
  int* block = omp_target_alloc(sizeof(int), 0);
  results[0] = twice(4);
  omp_target_memcpy(block, &results[0], sizeof(int), 0, 0, 0, omp_get_initial_device());
  omp_target_memcpy(&results[1], block, sizeof(int), 0, 0, omp_get_initial_device(), 0);
  omp_target_free(block, 0);
  pthread_testcancel();
  return unused;
}

CASE(a_cancellation_is_pending_at_the_first_offload) {
  pthread_t thread;
  omp_get_max_threads();
  CHECK_EQUAL(pthread_create(&thread, NULL, offload_with_a_cancellation_pending, NULL), 0);
  expect_cancelled(thread);
  CHECK_EQUAL(results[1], 8);
}

static void* read_and_end_if_cancelled(void* number) {
  read_shared_table(number);
  pthread_testcancel();
  return NULL;
}

CASE(a_thread_is_cancelled_while_its_kernel_runs) {
  make_gate();
  table[length - 1] = 7;
  pthread_t thread;
  CHECK_EQUAL(pthread_create(&thread, NULL, read_and_end_if_cancelled, NULL), 0);
  wait_for_arrival(0);
  pthread_cancel(thread);
  usleep(20000);
  open_gate();
  expect_cancelled(thread);
  CHECK_EQUAL(results[0], 7);
  CHECK(!omp_target_is_present(table, 0));
}
