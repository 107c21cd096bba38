// The scenarios of overhead.c with no runtime: the same copies, and a plain call for each kernel.
#include "perf/harness.h"
#include "perf/overhead/chain_shapes.h"
#include "perf/overhead/shapes.h"

#ifdef __clang__
#define KERNEL __attribute__((noinline)) void
#else
#define KERNEL __attribute__((noipa)) void
#endif

static long regions;

// The compiler can neither drop nor merge calls through these.
static void* (*volatile copy)(void*, const void*, size_t) = memcpy;
static void* (*volatile allocate)(size_t) = malloc;

static void copy_words(long* to, const long* from, long words) {
  copy(to, from, words * sizeof(long));
}

KERNEL empty_kernel(void) { ++regions; }

static void empty(struct Timer* timer, long size) {
  TIMED_LOOP(i, timer) empty_kernel();
  CHECK(regions >= timer->passes);
}

KERNEL increment_kernel(long* data, long index) {
  ++data[index];
  ++regions;
}

static void transfer(struct Timer* timer, long bytes) {
  const long words = words_in(bytes);
  long* host = filled(words, 0);
  long* device = filled(words, 0);
  TIMED_LOOP(i, timer) {
    copy_words(device, host, words);
    increment_kernel(device, words - 1);
    copy_words(host, device, words);
    CHECK(host[words - 1] == i + 1);
  }
  free(host);
  free(device);
}

static _Alignas(64) long host_arrays[ARRAYS + 1][ARRAY_WORDS];
static _Alignas(64) long device_arrays[ARRAYS + 1][ARRAY_WORDS];

#define ARRAY_PARAMETER(j) , const long* array##j
#define ARRAY_ARGUMENT(j) , device_arrays[j]
#define ADD_LAST(j) +array##j[ARRAY_WORDS - 1]

KERNEL sum_kernel(long* out EACH16(ARRAY_PARAMETER)) { *out = EACH16(ADD_LAST); }

static void arrays16(struct Timer* timer, long size) {
  TIMED_LOOP(i, timer) {
    host_arrays[0][ARRAY_WORDS - 1] = i;
    for (int j = 0; j < ARRAYS; ++j) copy_words(device_arrays[j], host_arrays[j], ARRAY_WORDS);
    sum_kernel(device_arrays[ARRAYS] EACH16(ARRAY_ARGUMENT));
    copy_words(host_arrays[ARRAYS], device_arrays[ARRAYS], ARRAY_WORDS);
    CHECK(host_arrays[ARRAYS][0] == i);
  }
}

static void present16(struct Timer* timer, long size) {
  TIMED_LOOP(i, timer) {
    long sum = 0;
    device_arrays[0][ARRAY_WORDS - 1] = i;
    sum_kernel(&sum EACH16(ARRAY_ARGUMENT));
    CHECK(sum == i);
  }
}

#define VALUE_PARAMETER(j) , long value##j
#define VALUE_ARGUMENT(j) , i + j
#define ADD_VALUE(j) +value##j
#define ADD_ARGUMENT(j) +i + j
#define DEFINE_KERNEL(count) \
  KERNEL add_##count(long* sum EACH##count(VALUE_PARAMETER)) { *sum += EACH##count(ADD_VALUE); }
EACH_ARGUMENT_COUNT(DEFINE_KERNEL)

#define TIME_ARGUMENTS(count)                        \
  case count:                                        \
    TIMED_LOOP(i, timer) {                           \
      add_##count(&sum EACH##count(VALUE_ARGUMENT)); \
      expected += EACH##count(ADD_ARGUMENT);         \
    }                                                \
    break;

static void arguments(struct Timer* timer, long count) {
  long sum = 0;
  long expected = 0;
  switch (count) {
    EACH_ARGUMENT_COUNT(TIME_ARGUMENTS)
    default:
      CHECK(!"the count is 1, 4, 16, 64 or 256");
  }
  CHECK(sum == expected);
}

static void update(struct Timer* timer, long size) {
  long host[UPDATE_WORDS] = {0};
  long device[UPDATE_WORDS];
  TIMED_LOOP(i, timer) {
    host[UPDATE_WORDS - 1] = i;
    copy_words(device, host, UPDATE_WORDS);
    host[UPDATE_WORDS - 1] = -1;
    copy_words(host, device, UPDATE_WORDS);
    CHECK(host[UPDATE_WORDS - 1] == i);
  }
}

static void alloc(struct Timer* timer, long size) {
  timer->operations_per_pass = ALLOCATION_SIZES;
  TIMED_LOOP(i, timer) {
    for (int k = 0; k < ALLOCATION_SIZES; ++k) free(allocate((size_t)SMALLEST_ALLOCATION << k));
  }
}

static void random_sizes(struct Timer* timer, long size) {
  TIMED_LOOP(i, timer) free(allocate(random_size(i)));
}

KERNEL qmc_kernel(const long* table, const long* in, long* out) {
  out[OUTPUT_WORDS - 1] = in[INPUT_WORDS - 1] + table[TABLE_WORDS - 1];
  ++regions;
}

static void qmc(struct Timer* timer, long size) {
  static long table[TABLE_WORDS];
  static long in[2][INPUT_WORDS];
  static long out[2][OUTPUT_WORDS];
  enum { HOST, DEVICE };
  TIMED_LOOP(i, timer) {
    in[HOST][INPUT_WORDS - 1] = i;
    copy_words(in[DEVICE], in[HOST], INPUT_WORDS);
    qmc_kernel(table, in[DEVICE], out[DEVICE]);
    copy_words(out[HOST], out[DEVICE], OUTPUT_WORDS);
    CHECK(out[HOST][OUTPUT_WORDS - 1] == i);
  }
}

static void launches128(struct Timer* timer, long size) {
  long host[ARRAY_WORDS] = {0};
  long device[ARRAY_WORDS];
  timer->operations_per_pass = LAUNCHES;
  TIMED_LOOP(i, timer) {
    copy_words(device, host, ARRAY_WORDS);
    for (long launch = 0; launch < LAUNCHES; ++launch) increment_kernel(device, launch);
    copy_words(host, device, ARRAY_WORDS);
    CHECK(host[i % LAUNCHES] == i + 1);
  }
}

// The program's own three allocations count; the device's side is one reused buffer.
static void temporaries(struct Timer* timer, long size) {
  long* device = filled(temporary_words(15), 0);
  TIMED_LOOP(i, timer) {
    const long words = temporary_words(i);
    long* in = allocate(words * sizeof(long));
    long* scratch = allocate(words * sizeof(long));
    long* out = allocate(words * sizeof(long));
    CHECK(in && scratch && out);
    in[words - 1] = i;
    copy_words(device, in, words);
    increment_kernel(device, words - 1);
    copy_words(out, device, words);
    CHECK(out[words - 1] == i + 1);
    free(out);
    free(scratch);
    free(in);
  }
  free(device);
}

KERNEL add_one_kernel(long* to, const long* from, long index) { to[index] = from[index] + 1; }

static void run_chunk(const struct PipelineBuffer* buffer) {
  const long words = buffer->words;
  long* in = buffer->device_side;
  long* middle = in + words;
  long* out = middle + words;
  copy_words(in, buffer->in, words);
  add_one_kernel(middle, in, words - 1);
  add_one_kernel(out, middle, words - 1);
  copy_words(buffer->out, out, words);
}

static void wait_for_nothing(const struct PipelineBuffer* buffer) {}

static void pipeline(struct Timer* timer, long bytes) {
  const long words = words_in(bytes);
  struct PipelineBuffer buffers[PIPELINE_BUFFERS];
  for (int b = 0; b < PIPELINE_BUFFERS; ++b)
    buffers[b] =
        (struct PipelineBuffer){filled(words, 0), filled(words, 0), words, filled(3 * words, 0)};
  time_pipeline(timer, buffers, run_chunk, wait_for_nothing);
  for (int b = 0; b < PIPELINE_BUFFERS; ++b) {
    free(buffers[b].in);
    free(buffers[b].out);
    free(buffers[b].device_side);
  }
}

KERNEL stencil_kernel(unsigned long* to, const unsigned long* from, long step) {
  stencil_step(to, from, step);
}

static void stencil(struct Timer* timer, long size) {
  unsigned long grids[2][STENCIL_CELLS] = {{0}};
  timer->operations_per_pass = STENCIL_STEPS;
  TIMED_LOOP(i, timer) {
    for (long step = 0; step < STENCIL_STEPS; ++step)
      stencil_kernel(grids[1 - step % 2], grids[step % 2], step);
  }
  check_stencil(grids[0], timer->passes);
}

int main(int argc, char** argv) {
  // Other mappings, other threads and deferral cost nothing without a runtime.
  static const struct Scenario scenarios[] = {
      {"empty", empty},
      {"scalar", transfer, sizeof(long)},
      {"present16", present16},
      {"args64", arguments, 64},
      {"qmc", qmc},
      {"update", update},
      {"alloc", alloc},
      {"table100k", present16},
      {"threads2", present16},
      {"arrays16", arrays16},
      {"nowait", empty},
      {"pipeline", pipeline, PIPELINE_BYTES},
      {"stencil", stencil},
      {"launches128", launches128},
      {"temporaries", temporaries},
      {"random_sizes", random_sizes},
      {"arguments", arguments, 1},
      {"transfer", transfer, 8},
      {"mappings", present16},
      {"threads", present16},
      {NULL},
  };
  return run_scenarios(scenarios, argc, argv);
}
