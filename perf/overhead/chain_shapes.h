// What the pipeline and the stencil share with their floors and their hand-written driver calls.
#pragma once

#include "perf/harness.h"

enum {
  PIPELINE_BUFFERS = 2,
  PIPELINE_CHUNKS = 8,
  PIPELINE_BYTES = 4096,
  STENCIL_STEPS = 100,
  STENCIL_CELLS = 8,
};

// One of the pipeline's buffers. Its two kernels each add 1 to the last word, on its way from `in`
// to `out`.
struct PipelineBuffer {
  long* in;
  long* out;
  long words;
  void* device_side;
};

// `start` sets off a buffer's upload, kernels and download, and `wait` waits for that download. The
// host reads and refills one buffer while the other is under way.
static inline void time_pipeline(struct Timer* timer, const struct PipelineBuffer* buffers,
                                 void (*start)(const struct PipelineBuffer*),
                                 void (*wait)(const struct PipelineBuffer*)) {
  timer->operations_per_pass = PIPELINE_CHUNKS;
  TIMED_LOOP(i, timer) {
    for (long chunk = 0; chunk < PIPELINE_CHUNKS + PIPELINE_BUFFERS; ++chunk) {
      const struct PipelineBuffer* buffer = &buffers[chunk % PIPELINE_BUFFERS];
      const long last = buffer->words - 1;
      if (chunk >= PIPELINE_BUFFERS) {
        wait(buffer);
        CHECK(buffer->out[last] == buffer->in[last] + 2);
      }
      if (chunk < PIPELINE_CHUNKS) {
        buffer->in[last] = i * PIPELINE_CHUNKS + chunk;
        start(buffer);
      }
    }
  }
}

// The first and the last cell stay 0. A step can be undone, so no later one hides a wrong value.
static inline void stencil_step(unsigned long* to, const unsigned long* from, long step) {
  for (int i = 1; i < STENCIL_CELLS - 1; ++i)
    to[i] = from[i - 1] + 3 * from[i] + from[i + 1] + step;
}

// Step N of each pass goes from grid N % 2 to the other one. Both begin as zeros.
static inline void check_stencil(const unsigned long* first_grid, long passes) {
  unsigned long grids[2][STENCIL_CELLS] = {{0}};
  for (long step = 0; step < passes * STENCIL_STEPS; ++step)
    stencil_step(grids[1 - step % 2], grids[step % 2], step % STENCIL_STEPS);
  CHECK(memcmp(first_grid, grids[0], sizeof grids[0]) == 0);
}
