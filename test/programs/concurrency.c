// Many host threads on the same data, and deferred regions.
// needs: cases
#include <pthread.h>
#include <unistd.h>

#include "test/programs/cases.h"
#include "test/programs/device_access.h"

#define WITH_AND_WITHOUT_HELPERS "LIBOMP_USE_HIDDEN_HELPER_TASK=1;LIBOMP_USE_HIDDEN_HELPER_TASK=0"

enum { threads = 4 };

// Maps `length` counters and adds to the last.
static void add_atomically(long* counters, int length, int step) {
#pragma omp target map(tofrom : counters[ : length])
#pragma omp atomic
  counters[length - 1] += step * ON_DEVICE;
}

static void share_counters(int length, int rounds) {
  long* counters = calloc(length, sizeof(long));
#pragma omp parallel for num_threads(threads) schedule(static, 1)
  for (int i = 0; i < threads * rounds; ++i) add_atomically(counters, length, 1 + i % threads);
  CHECK_EQUAL(counters[length - 1], rounds * threads * (threads + 1) / 2);
  CHECK(!is_mapped(counters));
  free(counters);
}

CASE(threads_map_one_counter) { share_counters(1, 200); }
CASE(threads_map_one_large_array) { share_counters(1 << 18, 6); }

static void* count_on_plain_thread(void* counter) {
  for (int round = 0; round < 20; ++round) add_atomically(counter, 1, 1);
  return NULL;
}

CASE(threads_that_openmp_did_not_start) {
  long counter = 0;
  for (int generation = 0; generation < 2; ++generation) {
    pthread_t started[threads];
    for (int i = 0; i < threads; ++i) {
      CHECK_EQUAL(pthread_create(&started[i], NULL, count_on_plain_thread, &counter), 0);
    }
    for (int i = 0; i < threads; ++i) pthread_join(started[i], NULL);
  }
  CHECK_EQUAL(counter, 2 * threads * 20);
}

// Whoever finds the table present must also find it filled, whichever order the clauses have.
CASE(threads_share_read_only_tables) {
  enum { length = 20000 };
  static int first[length], second[length];
  for (int i = 0; i < length; ++i) first[i] = second[length - 1 - i] = i;
#pragma omp parallel num_threads(threads)
  for (int round = 0; round < 15; ++round) {
    int *a = first, *b = second, sum = 0;
    if (omp_get_thread_num() % 2) a = second, b = first;
#pragma omp target map(to : a[ : length], b[ : length]) map(from : sum)
    sum = a[length - 1 - round] + b[length - 1 - round] + ON_DEVICE;
    CHECK_EQUAL(sum, length);
  }
  CHECK(!is_mapped(first) && !is_mapped(second));
}

CASE(threads_enter_and_exit_the_same_data) {
  int shared[threads] = {0};
#pragma omp parallel num_threads(threads)
  for (int round = 1; round <= 25; ++round) {
#pragma omp target enter data map(to : shared)
    CHECK_EQUAL(add_on_device(&shared[omp_get_thread_num()], 1), round);
#pragma omp target exit data map(from : shared)
  }
  for (int i = 0; i < threads; ++i) CHECK_EQUAL(shared[i], 25);
  CHECK(!is_mapped(shared));
}

CASE(threads_update_slices_of_resident_data) {
  int slices[threads][3] = {{0}};
#pragma omp target data map(to : slices)
#pragma omp parallel num_threads(threads)
  for (int round = 0; round < 20; ++round) {
    int* mine = slices[omp_get_thread_num()];
    mine[1] = round;
#pragma omp target update to(mine[ : 3])
    add_on_device(&mine[1], 100);
#pragma omp target update from(mine[ : 3])
    CHECK_EQUAL(mine[1], round + 100);
  }
}

CASE(threads_attach_the_same_pointer) {
  int data[8] = {0, 0, 0, 0, 0, 0, 0, 41};
  struct {
    int* data;
  } holder = {data};
#pragma omp parallel num_threads(threads)
  for (int round = 0; round < 20; ++round) {
    int seen = 0;
#pragma omp target map(to : holder, holder.data[ : 8]) map(from : seen)
    seen = holder.data[7] + ON_DEVICE;
    CHECK_EQUAL(seen, 42);
  }
  CHECK(!is_mapped(&holder) && !is_mapped(data));
}

CASE(firstprivate_mixed_sizes) {
  enum { launches = 36, length = 700 };
#pragma omp parallel for num_threads(3)
  for (int t = 0; t < launches; ++t) {
    char tag[3] = {t, t + 1, t + 2};
    long wide[2] = {1000L * t, 7}, sum = 0;
    short odd[5] = {0, 0, 0, 0, 3 * t};
    int big[length];
    for (int i = 0; i < length; ++i) big[i] = t + i;
#pragma omp target firstprivate(tag, wide, odd, big) map(from : sum)
    {
      sum = ON_DEVICE * (tag[t % 3] + wide[0] + wide[1] + odd[4] + big[length - 1 - t]);
      wide[1] = big[0] = -1;
    }
    CHECK_EQUAL(sum, t + t % 3 + 1000L * t + 7 + 3 * t + length - 1);
    CHECK(wide[1] == 7 && big[0] == t);
  }
}

static void defer_step(int* value, int digit) {
#pragma omp target nowait depend(inout : value[0]) map(tofrom : value[ : 1])
  value[0] = value[0] * 10 + digit * ON_DEVICE;
}

static void chain_regions_and_host_tasks(void) {
  int value = 0;
  defer_step(&value, 1);
  defer_step(&value, 2);
#pragma omp task depend(inout : value) shared(value)
  value = value * 10 + 3;
  defer_step(&value, 4);
#pragma omp taskwait
  CHECK(value == 1234 && !is_mapped(&value));
}

CASE_WITH(nowait_outside_a_parallel_region, WITH_AND_WITHOUT_HELPERS) {
  chain_regions_and_host_tasks();
}

CASE_WITH(nowait_from_every_thread, WITH_AND_WITHOUT_HELPERS) {
#pragma omp parallel num_threads(threads)
  chain_regions_and_host_tasks();
}

CASE_WITH(nowait_ends_with_a_taskgroup_or_barrier, WITH_AND_WITHOUT_HELPERS) {
  enum { count = 100 };
  int values[count] = {0};
#pragma omp parallel num_threads(2)
  {
#pragma omp single
    {
#pragma omp taskgroup
      for (int i = 0; i < count; ++i) defer_step(&values[i], i % 10);
      for (int i = 0; i < count; ++i) CHECK_EQUAL(values[i], i % 10);
      for (int i = 0; i < count; ++i) defer_step(&values[i], 7);
    }
    for (int i = 0; i < count; ++i) CHECK_EQUAL(values[i], i % 10 * 10 + 7);
  }
}

CASE_WITH(nowait_data_constructs, WITH_AND_WITHOUT_HELPERS) {
  static int value = 1, halfway;
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp target enter data nowait depend(inout : value) map(to : value)
    defer_step(&value, 2);
#pragma omp target update nowait depend(inout : value) from(value)
#pragma omp task depend(inout : value)
    halfway = value++;
#pragma omp target update nowait depend(inout : value) to(value)
    defer_step(&value, 4);
#pragma omp target exit data nowait depend(inout : value) map(from : value)
  }
  CHECK(halfway == 12 && value == 134 && !is_mapped(&value));
}

CASE_WITH(nowait_wavefront, WITH_AND_WITHOUT_HELPERS) {
  enum { side = 6, width = 32 };
  static unsigned tiles[side][side][width], expected[side][side][width];
  for (int n = 0; n < side * side * width; ++n) {
    const int i = n / (side * width), j = n / width % side, k = n % width;
    tiles[i][j][k] = expected[i][j][k] = 100 * i + 10 * j + k;
    if (i && j) expected[i][j][k] += 3 * expected[i - 1][j][k] + expected[i][j - 1][k];
  }
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int i = 1; i < side; ++i) {
    for (int j = 1; j < side; ++j) {
      unsigned *up = tiles[i - 1][j], *left = tiles[i][j - 1], *tile = tiles[i][j];
#pragma omp target nowait depend(in : up[0], left[0]) depend(inout : tile[0]) \
    map(to : up[ : width], left[ : width]) map(tofrom : tile[ : width])
      for (int k = 0; k < width; ++k) tile[k] += 3 * up[k] + left[k] * ON_DEVICE;
    }
  }
  CHECK(memcmp(tiles, expected, sizeof tiles) == 0);
  for (int n = 0; n < side * side; ++n) CHECK(!is_mapped(tiles[n / side][n % side]));
}

CASE_WITH(nowait_regions_share_one_counter, WITH_AND_WITHOUT_HELPERS) {
  static long counter;
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int i = 1; i <= 40; ++i) {
#pragma omp target nowait map(tofrom : counter)
#pragma omp atomic
    counter += i * ON_DEVICE;
  }
  CHECK(counter == 820 && !is_mapped(&counter));
}

// The thread that has a deferred region in flight maps the same data itself.
CASE_WITH(blocking_region_meets_a_deferred_one, WITH_AND_WITHOUT_HELPERS) {
  int shared = 5, values[10] = {0};
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int i = 0; i < 10; ++i) {
    int* value = &values[i];
#pragma omp target nowait map(to : shared) map(from : value[ : 1])
    value[0] = shared + ON_DEVICE;
#pragma omp taskyield
#pragma omp target data map(to : shared)
    CHECK_EQUAL(device_value(&shared), 5);
  }
  for (int i = 0; i < 10; ++i) CHECK_EQUAL(values[i], 6);
}

void* llvm_omp_target_alloc_host(size_t size, int device);

// The kernel ends only once another thread's download has, so that must not queue behind its own.
CASE(a_running_kernel_holds_up_no_other_download) {
  if (plugin_is("host")) skip("the host plugin runs a kernel on the thread that submits it");
  enum { count = 300000 };  // More than a MiB.
  int* held = calloc(count, sizeof(int));
  int* other = calloc(count, sizeof(int));
  int* state = llvm_omp_target_alloc_host(sizeof(int), omp_get_default_device());
  *state = 0;
#pragma omp target enter data map(to : other[ : count], held[ : count])
  add_on_device(&other[count - 1], 7);
#pragma omp target update from(other[ : count])
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
#pragma omp target is_device_ptr(state) map(always, from : held[ : count])
    {
      *(volatile int*)state = 1;
      while (*(volatile int*)state != 2) continue;
      held[count - 1] = ON_DEVICE;
    }
  } else {
    while (__atomic_load_n(state, __ATOMIC_ACQUIRE) != 1) usleep(1000);
    usleep(20000);  // Lets the first thread queue whatever it is going to.
    other[count - 1] = 0;
#pragma omp target update from(other[ : count])
    __atomic_store_n(state, 2, __ATOMIC_RELEASE);
  }
  CHECK(held[count - 1] == 1 && other[count - 1] == 7);
}

// One thread gets several regions under way, while none can finish. No other thread may take a
// task meanwhile: it would poll that for ever, and libomp might not come to the later ones.
CASE_WITH(nowait_frees_its_thread, "LIBOMP_USE_HIDDEN_HELPER_TASK=0") {
  if (plugin_is("host")) skip("the host plugin runs a kernel on the thread that submits it");
  enum { count = 4 };
  int results[count] = {0};
  int* go = llvm_omp_target_alloc_host(sizeof(int), omp_get_default_device());
  *go = 0;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
    for (int* result = results; result < results + count; ++result) {
#pragma omp target nowait is_device_ptr(go) map(from : result[ : 1])
      {
        while (*(volatile int*)go == 0) continue;
        result[0] = ON_DEVICE;
      }
#pragma omp taskyield
      CHECK(is_mapped(result));
    }
    __atomic_store_n(go, 1, __ATOMIC_RELEASE);
#pragma omp taskwait
  } else {
    while (__atomic_load_n(go, __ATOMIC_ACQUIRE) == 0) usleep(1000);
  }
  for (int i = 0; i < count; ++i) CHECK_EQUAL(results[i], 1);
}
