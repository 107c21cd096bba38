// Launching: teams, threads, reductions, arguments, shared memory and the device heap.
// needs: cases
#include "test/programs/cases.h"

#if defined(__AMDGCN__) || defined(__NVPTX__)
#define IN_GPU_CODE 1
#else
#define IN_GPU_CODE 0
#endif

// On a CPU, libomp otherwise allows a league no more threads than the machine has cores.
#define WIDE "KMP_TEAMS_THREAD_LIMIT=64"

typedef struct {
  int on_device, on_gpu, teams, threads;
} Shape;

#pragma omp declare target
static Shape current_shape(void) {
  return (Shape){ON_DEVICE, IN_GPU_CODE, omp_get_num_teams(), omp_get_num_threads()};
}
#pragma omp end declare target

static Shape shape_with_clauses(int teams, int threads) {
  Shape shape = {0};
#pragma omp target teams num_teams(teams) thread_limit(threads) map(shape)
#pragma omp parallel
  if (omp_get_team_num() == omp_get_num_teams() - 1 && omp_get_thread_num() == 0) {
    shape = current_shape();
  }
  CHECK(shape.on_device);
  return shape;
}

CASE_WITH(clauses_set_the_shape, WIDE) {
  static const int asked[][2] = {{1, 1}, {3, 2}, {2, 64}, {5, 33}, {1, 128}};
  for (int i = 0; i < 5; ++i) {
    const Shape shape = shape_with_clauses(asked[i][0], asked[i][1]);
    CHECK_EQUAL(shape.teams, asked[i][0]);
    CHECK(shape.threads >= 1 && shape.threads <= asked[i][1]);
    if (shape.on_gpu && asked[i][1] % 64 == 0) CHECK_EQUAL(shape.threads, asked[i][1]);
  }
}

CASE(thread_limit_beyond_the_device) {
  const Shape shape = shape_with_clauses(1, 100000);
  CHECK(shape.teams == 1 && shape.threads >= 1);
}

CASE(region_without_teams_runs_once) {
  Shape shape = {0};
  int runs = 0;
#pragma omp target map(shape, runs)
  {
    shape = current_shape();
#pragma omp atomic
    ++runs;
  }
  CHECK(shape.on_device && shape.teams == 1 && shape.threads == 1 && runs == 1);
}

static Shape visit_each_once(int count) {
  Shape shape = {0};
  int* visits = calloc(count + 1, sizeof(int));
#pragma omp target teams distribute parallel for map(visits[ : count + 1], shape)
  for (int i = 0; i < count; ++i) {
    visits[i] += ON_DEVICE;
    if (i == 0) shape = current_shape();
  }
  for (int i = 0; i <= count; ++i) CHECK_EQUAL(visits[i], i < count);
  free(visits);
  return shape;
}

CASE(trip_counts) {
  static const int counts[] = {0, 1, 63, 64, 65, 257, 1500};
  for (int i = 0; i < 7; ++i) visit_each_once(counts[i]);
}

CASE_WITH(variables_cap_the_shape, WIDE " OMP_NUM_TEAMS=2 OMP_TEAMS_THREAD_LIMIT=16") {
  const Shape shape = visit_each_once(1500);
  CHECK(shape.teams <= 2 && shape.threads <= 16);
}

CASE_WITH(long_loops_reuse_teams,
          "LIBOMPTARGET_AMDGPU_TEAMS_PER_CU=1;"
          "LIBOMPTARGET_AMDGPU_TEAMS_PER_CU=1 LIBOMPTARGET_REUSE_BLOCKS_FOR_HIGH_TRIP_COUNT=off") {
  if (!plugin_is("amdgpu")) skip("only the simulated AMD GPU runs the teams of a launch");
  enum { count = 80000 };  // More than 256 threads on each of an MI300X's 304 compute units.
  const Shape shape = visit_each_once(count);
  const int covers_the_loop = shape.teams * shape.threads >= count;
  CHECK_EQUAL(covers_the_loop, getenv("LIBOMPTARGET_REUSE_BLOCKS_FOR_HIGH_TRIP_COUNT") != NULL);
}

CASE_WITH(sequential_code_between_parallel_regions, WIDE) {
  int sums[3] = {0};
#pragma omp target teams distribute num_teams(3) thread_limit(64) map(sums)
  for (int team = 0; team < 3; ++team) {
    int shared[40], sum = 0;
#pragma omp parallel for
    for (int i = 0; i < 40; ++i) shared[i] = team + i;
    shared[0] += 1000 * ON_DEVICE;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < 40; ++i) sum += shared[39 - i];
    sums[team] = sum;
  }
  for (int team = 0; team < 3; ++team) CHECK_EQUAL(sums[team], 1780 + 40 * team);
}

CASE_WITH(reductions_of_several_types, WIDE) {
  for (int teams = 1; teams <= 7; teams += 3) {
    long sum = 5;
    double largest = -1;
    unsigned char bits = 0;
#pragma omp target teams distribute parallel for num_teams(teams) thread_limit(8) \
    reduction(+ : sum) reduction(max : largest) reduction(| : bits)
    for (int i = 0; i < 200; ++i) {
      sum += i * ON_DEVICE;
      largest = i * 0.5 > largest ? i * 0.5 : largest;
      bits |= 1 << i % 7;
    }
    CHECK(sum == 5 + 199 * 100 && largest == 99.5 && bits == 127);
  }
}

// Before clang 18, all launches of a GPU image share one reduction buffer.
CASE(concurrent_team_reductions) {
#pragma omp parallel num_threads(3)
  for (int round = 0; round < 6; ++round) {
    const long weight = 1 + round + 100 * omp_get_thread_num();
    long sum = 5;
#pragma omp target teams distribute parallel for num_teams(4) thread_limit(32) reduction(+ : sum)
    for (int i = 0; i < 512; ++i) sum += weight * i * ON_DEVICE;
    CHECK_EQUAL(sum, 5 + weight * 512 * 511 / 2);
  }
}

#define TEN(apply, p)                                                                             \
  apply(p##0) apply(p##1) apply(p##2) apply(p##3) apply(p##4) apply(p##5) apply(p##6) apply(p##7) \
      apply(p##8) apply(p##9)
#define FORTY(apply) TEN(apply, a) TEN(apply, b) TEN(apply, c) TEN(apply, d)
#define DECLARE(name) unsigned long name = next++;
#define FOLD(name) hash = hash * 31 + name;

CASE(forty_arguments_arrive_in_order) {
  unsigned long next = case_count, hash = 1;
  FORTY(DECLARE)
#pragma omp target map(hash)
  {
    hash = ON_DEVICE;
    FORTY(FOLD)
  }
  const unsigned long from_device = hash;
  hash = 1;
  FORTY(FOLD)
  CHECK(from_device == hash);
}

#pragma omp declare target
__attribute__((noinline)) static int sum_down_from(int depth) {
  volatile int frame[4] = {depth, 0, 0, 0};
  return depth == 0 ? 0 : sum_down_from(depth - 1) + frame[depth % 4] + frame[0];
}
#pragma omp end declare target

CASE(recursion_needs_a_stack) {
  int depth = 12, sum = 0;
#pragma omp target map(sum)
  sum = sum_down_from(depth) * ON_DEVICE;
  CHECK_EQUAL(sum, 78 + 24);
}

// Threads pass values round through the team's dynamic shared memory. CPUs have none.
#pragma omp declare target
static int pass_through_shared_memory(int value) {
#if IN_GPU_CODE
  int* slots = (int*)llvm_omp_target_dynamic_shared_alloc();
  const int me = omp_get_thread_num();
  slots[255 - me] = value + me;
#pragma omp barrier
  const int next = (me + 1) % omp_get_num_threads();
  return slots[255 - next] - next;
#else
  return value;
#endif
}
#pragma omp end declare target

CASE_WITH(dynamic_shared_memory_from_the_variable, "LIBOMPTARGET_SHARED_MEMORY_SIZE=1024") {
  int seen = 0;
#pragma omp target parallel num_threads(4) map(seen)
  {
    const int value = pass_through_shared_memory(41) + ON_DEVICE;
    if (omp_get_thread_num() == 0) seen = value;
  }
  CHECK_EQUAL(seen, 42);
}

CASE(dynamic_shared_memory_from_the_clause) {
  int seen = 0;
#pragma omp target parallel num_threads(4) ompx_dyn_cgroup_mem(1024) map(seen)
  {
    const int value = pass_through_shared_memory(41) + ON_DEVICE;
    if (omp_get_thread_num() == 0) seen = value;
  }
  CHECK_EQUAL(seen, 42);
}

CASE(device_heap_outlives_a_region) {
  if (__clang_major__ < 18 && plugin_is("amdgpu")) skip("this clang has no malloc for AMD GPUs");
#if !defined(__AMDGCN__) || __clang_major__ >= 18
#define DEVICE_MALLOC malloc
#define DEVICE_FREE free
#else
#define DEVICE_MALLOC(size) NULL
#define DEVICE_FREE(pointer)
#endif
  int* blocks[4];
  int sum = 0;
#pragma omp target data map(alloc : blocks)
  {
#pragma omp target
    for (int i = 0; i < 4; ++i) {
      blocks[i] = DEVICE_MALLOC(4000);
      blocks[i][0] = blocks[i][999] = i + ON_DEVICE;
    }
#pragma omp target map(sum)
    for (int i = 0; i < 4; ++i) {
      sum += blocks[i][0] * blocks[i][999];
      DEVICE_FREE(blocks[i]);
    }
  }
  CHECK_EQUAL(sum, 1 + 4 + 9 + 16);
}

CASE_WITH(zero_copy_on_request, "OMPX_APU_MAPS=1 HSA_XNACK=1") {
  if (!plugin_is("amdgpu")) skip("only AMD GPUs map without copying unless a program requires it");
  int a[4] = {1};
#pragma omp target map(to : a)
  a[0] += ON_DEVICE;
  CHECK_EQUAL(a[0], 2);
}
