// Chains of nowait constructs, which chains_test.cpp runs with libbaton-tasks.so.
#include <dirent.h>
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <unistd.h>

#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "test/programs/cases.h"

extern "C" void* llvm_omp_target_alloc_host(size_t size, int device);

#define LOAD(flag) __atomic_load_n(&(flag), __ATOMIC_RELAXED)
#define STORE(flag, value) __atomic_store_n(&(flag), value, __ATOMIC_RELAXED)

// Pinned, so that kernels and host see each other's stores.
struct Gate {
  int is_open;
  int passed;  // By so many kernels.
};

static Gate* new_gate(bool is_open = false) {
  auto* gate = static_cast<Gate*>(llvm_omp_target_alloc_host(sizeof(Gate), 0));
  *gate = {is_open, 0};
  return gate;
}

// This is no scheduling point, so libomp starts nothing on this thread meanwhile.
static void wait_until_passed(Gate* gate, int count) {
  for (int tries = 0; LOAD(gate->passed) < count; ++tries) {
    CHECK(tries < 20000);
    usleep(1000);
  }
}

// A link: it waits at the gate, and then changes the value so that the order of the links shows.
static void step(Gate* gate, long* value, long number, int device = 0) {
#pragma omp target nowait depend(inout : value[0]) map(tofrom : value[0 : 1]) is_device_ptr(gate) \
    device(device)
  {
    while (gate && !LOAD(gate->is_open)) continue;
    value[0] = (value[0] * 3 + number * ON_DEVICE) % 1000003;
    if (gate) __atomic_fetch_add(&gate->passed, 1, __ATOMIC_RELAXED);
  }
}

static long after_steps(long value, long first, long count) {
  for (long number = first; number < first + count; ++number)
    value = (value * 3 + number) % 1000003;
  return value;
}

static bool has_attendant() {
  DIR* threads = opendir("/proc/self/task");
  bool found = false;
  while (const dirent* row = readdir(threads)) {
    std::string name;
    std::ifstream(std::string("/proc/self/task/") + row->d_name + "/comm") >> name;
    found |= name == "baton-chains";
  }
  closedir(threads);
  return found;
}

static long count_from_environment(long otherwise) {
  return getenv("COUNT") ? atol(getenv("COUNT")) : otherwise;
}

// No thread of the host helps the chain on once the gate is open, so all of it is on the device.
CASE(a_chain_is_queued_while_its_first_link_runs) {
  long value = 1;
#pragma omp target data map(tofrom : value)
  for (long round = 0; round < count_from_environment(1); ++round) {
    Gate* gate = new_gate();
    for (int i = 0; i < 32; ++i) step(gate, &value, 32 * round + i);
    CHECK_EQUAL(LOAD(gate->passed), 0);
    STORE(gate->is_open, 1);
    wait_until_passed(gate, 32);
    CHECK(!has_attendant());
#pragma omp taskwait
  }
  CHECK_EQUAL(value, after_steps(1, 0, 32 * count_from_environment(1)));
}

CASE(a_chain_that_is_longer_than_a_queue_needs_no_scheduling_point) {
  long value = 1;
  Gate* gate = new_gate();
#pragma omp target data map(tofrom : value)
  {
    for (int i = 0; i < 200; ++i) step(gate, &value, i);
    STORE(gate->is_open, 1);
    wait_until_passed(gate, 200);
#pragma omp taskwait
  }
  CHECK_EQUAL(value, after_steps(1, 0, 200));
}

// Each link maps the value afresh, and so needs what the one before has downloaded.
CASE(late_links_need_no_scheduling_point) {
  long value = 1;
  Gate* gate = new_gate();
  for (int i = 0; i < 10; ++i) step(gate, &value, i);
  STORE(gate->is_open, 1);
  wait_until_passed(gate, 10);
#pragma omp taskwait
  CHECK_EQUAL(value, after_steps(1, 0, 10));
}

static void run_pipeline(Gate* gate, long* input, long* output, int size) {
  long parameters[2] = {2, 5};
#pragma omp target enter data map(to : input[0 : size]) map(alloc : output[0 : size]) \
    nowait depend(out : input[0])
  step(gate, input, 1);
#pragma omp target update to(input[size - 1 : 1]) nowait depend(inout : input[0])
  for (int i = 0; i < 2; ++i) {
#pragma omp target nowait depend(inout : input[0]) map(to : parameters) \
    map(tofrom : input[0 : size], output[0 : size])
    output[i * (size - 1)] = (input[0] + input[size - 1]) * parameters[i] * ON_DEVICE;
  }
#pragma omp target update from(output[0 : 1]) nowait depend(inout : input[0])
  step(gate, input, 2);
#pragma omp target exit data map(release : input[0 : size]) map(from : output[1 : size - 1]) \
    nowait depend(inout : input[0])
#pragma omp target nowait depend(inout : input[0]) is_device_ptr(gate)
  __atomic_fetch_add(&gate->passed, 1, __ATOMIC_RELAXED);

  STORE(gate->is_open, 1);
  wait_until_passed(gate, 3);
#pragma omp taskwait
}

// The first round teaches the runtime which bodies offload.
CASE(every_kind_of_construct_goes_ahead) {
  for (const int size : {2, 2, 1000, 300000}) {
    std::vector<long> input(size, 7), output(size);
    input[0] = 1;
    if (static bool is_warm; !std::exchange(is_warm, true)) {
      Gate* spent = new_gate(true);
      spent->passed = 3;
      run_pipeline(spent, input.data(), output.data(), size);
    } else {
      run_pipeline(new_gate(), input.data(), output.data(), size);
    }
    CHECK(output[0] == 22 && output[size - 1] == 55 && input[0] == 1);
    CHECK(!omp_target_is_present(input.data(), 0) && !omp_target_is_present(output.data(), 0));
  }
}

// Nothing but a pointer leads the kernel to the data, and the next construct wants such a block.
CASE(storage_outlasts_the_kernels_ahead_of_its_exit) {
  long data[8] = {41}, other[8] = {}, order = 0, seen = 0;
  for (int round = 0; round < 2; ++round) {
    Gate* gate = new_gate(round == 0);
#pragma omp target enter data map(to : data)
    const auto* on_device = static_cast<long*>(omp_get_mapped_ptr(data, 0));
#pragma omp target nowait depend(out : order) is_device_ptr(gate, on_device) map(from : seen)
    {
      while (!LOAD(gate->is_open)) continue;
      seen = on_device[0] + ON_DEVICE;
    }
#pragma omp target exit data map(delete : data) nowait depend(in : order)
#pragma omp target enter data map(to : other)
    STORE(gate->is_open, 1);
#pragma omp taskwait
#pragma omp target exit data map(delete : other)
    CHECK_EQUAL(seen, 42);
  }
}

CASE(independent_chains_overlap) {
  long held = 1, passing = 1;
  Gate *closed = new_gate(), *open = new_gate(true);
#pragma omp target data map(tofrom : held, passing)
  {
    for (int i = 0; i < 8; ++i) {
      step(closed, &held, i);
      step(open, &passing, i);
    }
    wait_until_passed(open, 8);
    STORE(closed->is_open, 1);
#pragma omp taskwait
  }
  CHECK(held == after_steps(1, 0, 8) && passing == held);
}

CASE(successors_follow_a_late_link_at_once) {
  long value = 1;
  int all_are_made = 0;
  Gate* gate = new_gate();
#pragma omp target data map(tofrom : value)
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() != 0) {
    // If it went to sleep at the barrier just as the first task came, libomp might not wake it.
    while (!LOAD(all_are_made)) usleep(1000);
  } else {
#pragma omp task depend(out : value) shared(all_are_made)
    while (!LOAD(all_are_made)) usleep(1000);
    for (int i = 0; i < 16; ++i) step(gate, &value, i);
    STORE(all_are_made, 1);
    usleep(300000);
    STORE(gate->is_open, 1);
    wait_until_passed(gate, 16);
  }
  CHECK_EQUAL(value, after_steps(1, 0, 16));
}

CASE(a_chain_crosses_devices) {
  long value = 1;
  for (int i = 0; i < 12; ++i) step(nullptr, &value, i, i / 3 % 2);
#pragma omp taskwait
  CHECK_EQUAL(value, after_steps(1, 0, 12));
}

CASE(plain_nowait_regions) {
  long values[50] = {};
  for (long& value : values) {
#pragma omp target nowait map(from : value)
    value = ON_DEVICE;
  }
#pragma omp taskwait
  for (const long value : values) CHECK_EQUAL(value, 1);
}

CASE(a_false_if_waits_its_turn) {
  long value = 1;
  for (int round = 0; round < 6; ++round) {
    Gate* gate = new_gate();
    const long before = value;
    step(gate, &value, 1);
    const bool offloads = round % 3 == 2;
#pragma omp target nowait depend(inout : value) map(tofrom : value) if (offloads)
    value += 10 + ON_DEVICE;
    STORE(gate->is_open, 1);
#pragma omp taskwait
    CHECK_EQUAL(value, after_steps(before, 1, 1) + 10 + offloads);
  }
  const bool has_device_99 = omp_get_num_devices() > 99;
#pragma omp target nowait map(from : value) device(99) if (has_device_99)
  value = -1 - ON_DEVICE;
#pragma omp taskwait
  CHECK_EQUAL(value, -1);
}

// On the CPU, a body that has been short a few times runs on the thread that meets it, but not if
// it may be waiting for that thread.
CASE(a_long_region_overlaps_its_thread) {
  for (int round = 0; round < 20; ++round) {
    long value = 1;
    Gate* gate = new_gate(round < 15);
    step(gate, &value, 1);
    STORE(gate->is_open, 1);
    wait_until_passed(gate, 1);
#pragma omp taskwait
    CHECK_EQUAL(value, 4);
  }
}

// Returns whether it ran on this thread.
static bool count_to(long last) {
  pthread_t runner = 0;
#pragma omp target nowait map(from : runner)
  {
    for (volatile long i = 0; i < last; i = i + 1) continue;
#if defined(__x86_64__) && !defined(__NVPTX__) && !defined(__AMDGCN__)
    runner = pthread_self() * ON_DEVICE;
#endif
  }
#pragma omp taskwait
  CHECK(runner != 0);
  return runner == pthread_self();
}

CASE(only_short_regions_run_on_their_own_thread) {
  CHECK(!count_to(10));
  int tries = 0;
  while (!count_to(10)) CHECK(++tries < 10000);
  CHECK(!count_to(10000000));
}

#pragma omp begin declare target
static int made, destroyed;  // The device counts its own copies apart.
struct Counted {
  int value = 42;
  Counted() { __atomic_fetch_add(&made, 1, __ATOMIC_RELAXED); }
  Counted(const Counted& other) : value(other.value) {
    __atomic_fetch_add(&made, 1, __ATOMIC_RELAXED);
  }
  ~Counted() { __atomic_fetch_add(&destroyed, 1, __ATOMIC_RELAXED); }
};
#pragma omp end declare target

static void* open_in_a_while(void* gate) {
  usleep(50000);
  STORE(static_cast<Gate*>(gate)->is_open, 1);
  return nullptr;
}

CASE(firstprivate_objects_are_destroyed_once) {
  int sum = 0;
  Gate* gate = new_gate();
  pthread_t opener;
  pthread_create(&opener, nullptr, open_in_a_while, gate);
#pragma omp parallel num_threads(2)
#pragma omp masked
  {
    const Counted object;
    for (int i = 0; i < 3; ++i) {
#pragma omp target nowait depend(inout : sum) firstprivate(object) map(tofrom : sum) \
    is_device_ptr(gate)
      {
        while (!LOAD(gate->is_open)) continue;
        sum += object.value * ON_DEVICE;
      }
    }
#pragma omp taskwait
  }
  pthread_join(opener, nullptr);
  CHECK_EQUAL(sum, 126);
  CHECK_EQUAL(destroyed, made);
}

CASE(a_barrier_waits_for_grandchildren) {
  for (int round = 0; round < 2; ++round) {
    long value = 1;
    Gate* gate = new_gate();
    pthread_t opener;
    pthread_create(&opener, nullptr, open_in_a_while, gate);
#pragma omp parallel num_threads(2)
    {
#pragma omp masked
#pragma omp task shared(value)
      for (int i = 0; i < 3; ++i) step(gate, &value, i);
#pragma omp barrier
      CHECK_EQUAL(LOAD(gate->passed), 3);
    }
    pthread_join(opener, nullptr);
    CHECK_EQUAL(value, after_steps(1, 0, 3));
  }
}

// The second link is late, and the array is too large for staging.
CASE(firstprivate_arrays_keep_their_value) {
  static int weights[8], large[300000];
  for (int round = 0; round < 2; ++round) {
    long value = 1;
    Gate* gate = new_gate(round == 0);
    weights[7] = large[299999] = 5;
    step(gate, &value, 1);
#pragma omp target nowait depend(inout : value) firstprivate(weights, large) map(tofrom : value)
    value += (weights[7] + large[299999]) * ON_DEVICE;
    if (round > 0) weights[7] = large[299999] = 100;
    STORE(gate->is_open, 1);
#pragma omp taskwait
    CHECK_EQUAL(value, 14);
  }
}

CASE(a_thread_limit_stays_with_its_region) {
  const int before = omp_get_thread_limit();
  for (int round = 0; round < 8; ++round) {
    int limit = 0;
#pragma omp target teams num_teams(1) thread_limit(2) nowait map(from : limit)
#pragma omp parallel
#pragma omp masked
    limit = omp_get_num_threads() * ON_DEVICE;
#pragma omp taskwait
    CHECK(limit == 1 || limit == 2);
    CHECK_EQUAL(omp_get_thread_limit(), before);
  }
}

CASE(an_asynchronous_copy_is_a_predecessor) {
  // The runtime that clang 16 links against lacks it.
  const auto copy_async = reinterpret_cast<decltype(&omp_target_memcpy_async)>(
      dlsym(RTLD_DEFAULT, "omp_target_memcpy_async"));
  long source = 5, value = 0;
  for (int round = 0; round < 3; ++round, ++source) {
    Gate* gate = new_gate(round == 0);
#pragma omp target data map(from : value)
    {
      omp_depend_t on_value;
#pragma omp depobj(on_value) depend(inout : value)
      step(gate, &value, 0);
      CHECK_EQUAL(copy_async(omp_get_mapped_ptr(&value, 0), &source, sizeof source, 0, 0, 0,
                             omp_get_initial_device(), 1, &on_value),
                  0);
      step(gate, &value, 1);
      STORE(gate->is_open, 1);
#pragma omp taskwait
#pragma omp depobj(on_value) destroy
    }
    CHECK_EQUAL(value, source * 3 + 1);
  }
}

CASE(the_program_ends_without_a_taskwait) {
  static long value = 1;
#pragma omp target enter data map(to : value)
  for (int i = 0; i < 100; ++i) step(nullptr, &value, i);
}

static std::size_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

CASE(a_long_chain_takes_no_more_memory) {
  const long count = count_from_environment(20000);
  long values[2] = {1, 1};
  std::size_t most = 0;
#pragma omp target data map(tofrom : values)
  {
    step(nullptr, &values[0], 0);
#pragma omp taskwait
    const std::size_t before = heap_bytes();
    for (long i = 1; i < count; ++i) {
      step(nullptr, &values[0], i);
      if (i % 1000 == 0) most = std::max(most, std::max(heap_bytes(), before) - before);
    }
#pragma omp taskwait
  }
  printf("{\"heap_bytes\": %zu}\n", most);
  CHECK_EQUAL(values[0], after_steps(1, 0, count));
}

// Clang reads the loop's length and the number of teams on the host, in the task's body.
CASE(a_regions_shape_is_read_after_its_host_tasks) {
  struct {
    int step, teams;
  } shape;
  int cells[8] = {};
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int round = 1; round <= 3; ++round) {
    shape = {0, 7};
#pragma omp task depend(out : shape)
    {
      usleep(5000);
      shape = {2, 1};
    }
#pragma omp target update to(cells) nowait depend(in : shape) depend(out : cells)
#pragma omp target map(to : shape) map(tofrom : cells) nowait depend(inout : cells)
#pragma omp teams distribute num_teams(shape.teams)
    for (int i = 0; i < 8; i += shape.step) cells[i] += omp_get_num_teams() * ON_DEVICE;
#pragma omp taskwait
    CHECK(cells[6] == round && cells[7] == 0);
  }
}
