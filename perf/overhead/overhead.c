// The offload runtime's own cost for each operation: the kernels do next to nothing.
// docs/performance.md describes the scenarios.
#include <omp.h>

#include "perf/overhead/chains.h"
#include "perf/overhead/threads.h"

// Regions count themselves here. One that fell back to the host changes the host's copy.
#pragma omp declare target
long regions;
#pragma omp end declare target

static void check_device_counted(long expected) {
  CHECK(regions == 0);
#pragma omp target update from(regions)
  CHECK(regions == expected);
  regions = 0;
#pragma omp target update to(regions)
}

static int is_present(const void* address) {
  return omp_target_is_present(address, omp_get_default_device());
}

static void empty(struct Timer* timer, long size) {
  TIMED_LOOP(i, timer) {
#pragma omp target
    ++regions;
  }
  check_device_counted(timer->passes);
}

static void scalar(struct Timer* timer, long size) {
  TIMED_LOOP(i, timer) {
    long value = i;
#pragma omp target map(tofrom : value)
    {
      value = value * 2 + 1;
      ++regions;
    }
    CHECK(value == i * 2 + 1);
  }
  check_device_counted(timer->passes);
}

#define NEW_ARRAY(j) long* array##j = filled(words, 1);
#define FREE_ARRAY(j) free(array##j);

static void arrays16(struct Timer* timer, long size) {
  const long words = ARRAY_WORDS;
  long* out = filled(words, 0);
  EACH16(NEW_ARRAY)
  TIMED_LOOP(i, timer) {
    array0[ARRAY_WORDS - 1] = i;
    PRAGMA(omp target EACH16(MAP_TO) map(from : out [0:ARRAY_WORDS])) {
      out[ARRAY_WORDS - 1] = EACH16(ADD_LAST);
      ++regions;
    }
    CHECK(out[ARRAY_WORDS - 1] == i + ARRAYS - 1);
  }
  check_device_counted(timer->passes);
  EACH16(FREE_ARRAY)
  free(out);
}

#define MAP_BOTH_WAYS(j) map(tofrom : array##j [0:words])
#define INCREMENT_LAST(j) ++array##j[words - 1];
#define CHECK_INCREMENTED(j) CHECK(array##j[words - 1] == i + 2);

// `count` arrays of `bytes` each go to the device and back.
#define DEFINE_ROUND_TRIP(name, count)                \
  static void name(struct Timer* timer, long bytes) { \
    const long words = words_in(bytes);               \
    EACH##count(NEW_ARRAY);                           \
    TIMED_LOOP(i, timer) {                            \
      PRAGMA(omp target EACH##count(MAP_BOTH_WAYS)) { \
        EACH##count(INCREMENT_LAST);                  \
        ++regions;                                    \
      }                                               \
      EACH##count(CHECK_INCREMENTED);                 \
    }                                                 \
    check_device_counted(timer->passes);              \
    EACH##count(FREE_ARRAY);                          \
  }
DEFINE_ROUND_TRIP(transfer, 1)
DEFINE_ROUND_TRIP(arrays8, 8)

// Bookkeeping is the growth of the process, less the data itself, which is in host memory too when
// the device is the CPU.
static void mappings(struct Timer* timer, long others) {
  enum { ENOUGH_TO_MEASURE = 100000 };
  const struct Resident resident = allocate_resident(others);
  check_device_counted(0);  // Starts the device.
  const double before = memory_bytes("VmRSS:");
  map_resident(&resident);
  if (others >= ENOUGH_TO_MEASURE) {
    const double growth = (memory_bytes("VmRSS:") - before) / others;
    report(timer, "bookkeeping_bytes", growth - OTHER_WORDS * sizeof(long));
  }
  use_resident(timer, &resident);
}

#define NAME_VALUE(j) const long value##j = i + j;
#define PASS_VALUE(j) firstprivate(value##j)
#define ADD_VALUE(j) +value##j
#define TIME_ARGUMENTS(count)                    \
  case count:                                    \
    TIMED_LOOP(i, timer) {                       \
      EACH##count(NAME_VALUE);                   \
      PRAGMA(omp target EACH##count(PASS_VALUE)) \
      regions += EACH##count(ADD_VALUE);         \
      expected += EACH##count(ADD_VALUE);        \
    }                                            \
    break;

static void arguments(struct Timer* timer, long count) {
  long expected = 0;
  switch (count) {
    EACH_ARGUMENT_COUNT(TIME_ARGUMENTS)
    default:
      CHECK(!"the count is 1, 4, 16, 64 or 256");
  }
  check_device_counted(expected);
}

static void update(struct Timer* timer, long size) {
  long* data = filled(UPDATE_WORDS, 0);
#pragma omp target data map(alloc : data[0 : UPDATE_WORDS])
  TIMED_LOOP(i, timer) {
    data[UPDATE_WORDS - 1] = i;
#pragma omp target update to(data[0 : UPDATE_WORDS])
    data[UPDATE_WORDS - 1] = -1;
#pragma omp target update from(data[0 : UPDATE_WORDS])
    CHECK(data[UPDATE_WORDS - 1] == i);
  }
  free(data);
}

static void alloc(struct Timer* timer, long size) {
  char* data = calloc(SMALLEST_ALLOCATION, 1 << (ALLOCATION_SIZES - 1));
  CHECK(data != NULL);
  timer->operations_per_pass = ALLOCATION_SIZES;
  TIMED_LOOP(i, timer) {
    for (int k = 0; k < ALLOCATION_SIZES; ++k) {
      const long bytes = (long)SMALLEST_ALLOCATION << k;
#pragma omp target enter data map(alloc : data[0 : bytes])
      if (i == 0) CHECK(is_present(data + bytes - 1));
#pragma omp target exit data map(release : data[0 : bytes])
    }
  }
  CHECK(!is_present(data));
  free(data);
}

static void random_sizes(struct Timer* timer, long size) {
  char* data = calloc(LARGEST_RANDOM_SIZE, 1);
  CHECK(data != NULL);
  TIMED_LOOP(i, timer) {
    const long bytes = random_size(i);
#pragma omp target enter data map(alloc : data[0 : bytes])
    if (i == 0) CHECK(is_present(data + bytes - 1));
#pragma omp target exit data map(release : data[0 : bytes])
  }
  CHECK(!is_present(data));
  free(data);
}

static void nowait(struct Timer* timer, long size) {
  unsigned long state = 0;
  unsigned long expected = 0;
  timer->operations_per_pass = CHAIN_LENGTH;
#pragma omp target enter data map(to : state)
  TIMED_LOOP(i, timer) {
    for (long link = 0; link < CHAIN_LENGTH; ++link) {
#pragma omp target nowait depend(inout : state) map(tofrom : state) firstprivate(link)
      {
        state = state * 3 + link;
        ++regions;
      }
      expected = expected * 3 + link;
    }
#pragma omp taskwait
  }
#pragma omp target exit data map(from : state)
  CHECK(state == expected);
  check_device_counted(timer->passes * CHAIN_LENGTH);
}

static void qmc(struct Timer* timer, long size) {
  long* table = filled(TABLE_WORDS, 7);
  long* in = filled(INPUT_WORDS, 0);
  long* out = filled(OUTPUT_WORDS, 0);
#pragma omp target data map(to : table[0 : TABLE_WORDS], in[0 : INPUT_WORDS], out[0 : OUTPUT_WORDS])
  TIMED_LOOP(i, timer) {
    in[INPUT_WORDS - 1] = i;
#pragma omp target map(to : table[0 : TABLE_WORDS]) map(always, to : in[0 : INPUT_WORDS]) \
    map(always, from : out[0 : OUTPUT_WORDS])
    {
      out[OUTPUT_WORDS - 1] = in[INPUT_WORDS - 1] + table[TABLE_WORDS - 1];
      ++regions;
    }
    CHECK(out[OUTPUT_WORDS - 1] == i + 7);
  }
  check_device_counted(timer->passes);
  free(table);
  free(in);
  free(out);
}

static void launches128(struct Timer* timer, long size) {
  long* data = filled(ARRAY_WORDS, 0);
  timer->operations_per_pass = LAUNCHES;
  TIMED_LOOP(i, timer) {
#pragma omp target data map(tofrom : data[0 : ARRAY_WORDS])
    for (long launch = 0; launch < LAUNCHES; ++launch) {
#pragma omp target
      {
        ++data[launch];
        ++regions;
      }
    }
    CHECK(data[i % LAUNCHES] == i + 1);
  }
  check_device_counted(timer->passes * LAUNCHES);
  free(data);
}

static void temporaries(struct Timer* timer, long size) {
  TIMED_LOOP(i, timer) {
    const long words = temporary_words(i);
    long* in = malloc(words * sizeof(long));
    long* scratch = malloc(words * sizeof(long));
    long* out = malloc(words * sizeof(long));
    CHECK(in && scratch && out);
    in[words - 1] = i;
#pragma omp target map(to : in[0 : words]) map(alloc : scratch[0 : words]) \
    map(from : out[0 : words])
    {
      scratch[0] = in[words - 1];
      out[words - 1] = scratch[0] + 1;
      ++regions;
    }
    CHECK(out[words - 1] == i + 1);
    free(out);
    free(scratch);
    free(in);
  }
  check_device_counted(timer->passes);
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {
      {"empty", empty},
      {"scalar", scalar},
      {"present16", mappings, 0},
      {"args64", arguments, 64},
      {"qmc", qmc},
      {"update", update},
      {"alloc", alloc},
      {"table100k", mappings, 100000},
      {"threads2", threads, 2},
      {"arrays16", arrays16},
      {"nowait", nowait},
      {"pipeline", pipeline, PIPELINE_BYTES},
      {"stencil", stencil},
      {"launches128", launches128},
      {"temporaries", temporaries},
      {"random_sizes", random_sizes},
      {"arguments", arguments, 1},
      {"transfer", transfer, 8},
      {"arrays8", arrays8, 512},
      {"mappings", mappings, 0},
      {"threads", threads, 1},
      {"company", company},
      {NULL},
  };
  return run_scenarios(scenarios, argc, argv);
}
