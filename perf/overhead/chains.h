// Scenarios that need several deferred constructs to be under way at once.
#pragma once

#include "perf/overhead/chain_shapes.h"
#include "perf/overhead/shapes.h"

static void start_chunk(const struct PipelineBuffer* buffer) {
  const long words = buffer->words;
  long* in = buffer->in;
  long* middle = buffer->device_side;
  long* out = buffer->out;
#pragma omp target update nowait depend(out : in[0]) to(in[0 : words])
#pragma omp target nowait depend(in : in[0]) depend(out : middle[0]) \
    map(alloc : in[0 : words], middle[0 : words])
  middle[words - 1] = in[words - 1] + 1;
#pragma omp target nowait depend(in : middle[0]) depend(out : out[0]) \
    map(alloc : middle[0 : words], out[0 : words])
  out[words - 1] = middle[words - 1] + 1;
#pragma omp target update nowait depend(inout : out[0]) from(out[0 : words])
}

static void wait_for_chunk(const struct PipelineBuffer* buffer) {
#if __clang_major__ >= 19
#pragma omp taskwait depend(in : buffer->out[0])
#else
  // The same wait. In older releases of libomp, `taskwait depend` often corrupts the stack.
#pragma omp taskgroup
#pragma omp task depend(in : buffer->out[0])
  {
  }
#endif
}

static void pipeline(struct Timer* timer, long bytes) {
  const long words = words_in(bytes);
  struct PipelineBuffer buffers[PIPELINE_BUFFERS];
  for (int b = 0; b < PIPELINE_BUFFERS; ++b) {
    long* in = filled(words, 0);
    long* middle = filled(words, 0);
    long* out = filled(words, 0);
#pragma omp target enter data map(to : in[0 : words], middle[0 : words], out[0 : words])
    buffers[b] = (struct PipelineBuffer){in, out, words, middle};
  }
  time_pipeline(timer, buffers, start_chunk, wait_for_chunk);
#pragma omp taskwait
  for (int b = 0; b < PIPELINE_BUFFERS; ++b) {
    long* in = buffers[b].in;
    long* middle = buffers[b].device_side;
    long* out = buffers[b].out;
    CHECK(middle[words - 1] == 0);  // A region that fell back to the host would have changed it.
#pragma omp target exit data map(release : in[0 : words], middle[0 : words], out[0 : words])
    free(in);
    free(middle);
    free(out);
  }
}

static void stencil(struct Timer* timer, long size) {
  unsigned long grids[2][STENCIL_CELLS] = {{0}};
  timer->operations_per_pass = STENCIL_STEPS;
#pragma omp target enter data map(to : grids)
  TIMED_LOOP(i, timer) {
    for (long step = 0; step < STENCIL_STEPS; ++step) {
      const unsigned long* from = grids[step % 2];
      unsigned long* to = grids[1 - step % 2];
#pragma omp target nowait depend(in : from[0]) depend(out : to[0]) \
    map(alloc : from[0 : STENCIL_CELLS], to[0 : STENCIL_CELLS])
      stencil_step(to, from, step);
    }
#pragma omp taskwait
  }
  check_stencil(grids[0], 0);  // A region that fell back to the host would have changed it.
#pragma omp target exit data map(from : grids)
  check_stencil(grids[0], timer->passes);
}
