// The limit of what a runtime can do on a GPU: the copies and launch of the overhead scenarios, as
// driver calls. All arrays of a region travel in one copy each way, and nothing is allocated.
//
//   perf_limit cuda|amdgpu                                        describes the first GPU
//   perf_limit cuda|amdgpu idle                                   starts the driver, and sleeps
//   perf_limit cuda|amdgpu IMAGE TECHNIQUE LENGTH SCENARIO...
//
// With `pinned`, the data lives in pinned memory. With the other techniques it lives in ordinary
// memory, as the OpenMP program's does; `staged` copies it through pinned memory. The pipeline
// and the stencil have only these two techniques.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include "perf/gpu_check/driver.h"
#include "perf/harness.h"
#include "perf/overhead/chain_shapes.h"
#include "perf/overhead/shapes.h"

static const struct Driver* driver;
static void* driver_library;
static const struct Technique* technique;

static void* check_found(void* found) {
  if (found != NULL) return found;
  fprintf(stderr, "%s\n", dlerror());
  exit(1);
}

void* open_library(const char* name) {
  return driver_library = check_found(dlopen(name, RTLD_NOW));
}

void* find_function(void* library, const char* name) { return check_found(dlsym(library, name)); }

void check_status(int status, const char* function) {
  if (status == 0) return;
  fprintf(stderr, "the driver's %s failed with status %d\n", function, status);
  exit(1);
}

void stage(const struct Region* region) {
  memcpy((void*)region->upload.from, region->input, region->upload.bytes);
}

void unstage(const struct Region* region) {
  memcpy(region->output, region->download.to, region->download.bytes);
}

static void run_pinned(const struct Region* region) { driver->run(region); }

static void run_staged(const struct Region* region) {
  stage(region);
  driver->run(region);
  unstage(region);
}

static const struct Technique* find_technique(const struct Technique* list, const char* name) {
  for (; list != NULL && list->name != NULL; ++list)
    if (strcmp(list->name, name) == 0) return list;
  return NULL;
}

struct Buffer {
  size_t bytes;
  long* device;
  long* pinned;
  long* program;
};

static struct Buffer create_buffer(long words) {
  const size_t bytes = words * sizeof(long);
  long* pinned = memset(driver->allocate_pinned(bytes), 0, bytes);
  return (struct Buffer){bytes, driver->allocate_device(bytes), pinned,
                         technique->run == run_pinned ? pinned : filled(words, 0)};
}

// A region that moves both buffers whole, and sets the output's last word to the input's plus one.
static struct Region region_for(struct Buffer in, struct Buffer out) {
  const uint64_t last_in = (uintptr_t)in.device + in.bytes - sizeof(long);
  const uint64_t last_out = (uintptr_t)out.device + out.bytes - sizeof(long);
  return (struct Region){{in.device, in.pinned, in.bytes},
                         {last_out, last_in, 1, 1},
                         {out.pinned, out.device, out.bytes},
                         in.program,
                         out.program};
}

static void time_region(struct Timer* timer, struct Buffer in, struct Buffer out) {
  const struct Region region = region_for(in, out);
  TIMED_LOOP(i, timer) {
    in.program[in.bytes / sizeof(long) - 1] = i;
    technique->run(&region);
    CHECK(out.program[out.bytes / sizeof(long) - 1] == i + 1);
  }
}

static void empty(struct Timer* timer, long size) {
  const struct Buffer counter = create_buffer(1);
  struct Region region = region_for(counter, counter);
  driver->run(&region);
  region.upload.bytes = region.download.bytes = 0;
  TIMED_LOOP(i, timer) technique->run(&region);
  region.download.bytes = counter.bytes;
  driver->run(&region);
  CHECK(*counter.pinned == timer->passes + 2);
}

static void transfer(struct Timer* timer, long bytes) {
  const struct Buffer buffer = create_buffer(words_in(bytes));
  time_region(timer, buffer, buffer);
}

static void arrays8(struct Timer* timer, long bytes) { transfer(timer, 8 * bytes); }

static void qmc(struct Timer* timer, long size) {
  time_region(timer, create_buffer(INPUT_WORDS), create_buffer(OUTPUT_WORDS));
}

static void add_launch(struct Chain* chain, const long* to, const long* from, long count,
                       long addend) {
  const uint64_t arguments[KERNEL_ARGUMENTS] = {(uintptr_t)to, (uintptr_t)from, count, addend};
  CHECK(chain->launches < LONGEST_CHAIN);
  memcpy(chain->arguments[chain->launches++], arguments, sizeof arguments);
}

static void start_chunk(const struct PipelineBuffer* buffer) {
  const struct Chain* chain = buffer->device_side;
  if (technique->run == run_staged)
    memcpy((void*)chain->upload.from, buffer->in, chain->upload.bytes);
  driver->queue_chain(chain);
}

static void wait_for_chunk(const struct PipelineBuffer* buffer) {
  const struct Chain* chain = buffer->device_side;
  driver->wait_for_chain(chain);
  if (technique->run == run_staged) memcpy(buffer->out, chain->download.to, chain->download.bytes);
}

static void pipeline(struct Timer* timer, long bytes) {
  CHECK(technique->run == run_pinned || technique->run == run_staged);
  const long words = words_in(bytes);
  struct Chain chains[PIPELINE_BUFFERS];
  struct PipelineBuffer buffers[PIPELINE_BUFFERS];
  for (int b = 0; b < PIPELINE_BUFFERS; ++b) {
    const struct Buffer in = create_buffer(words);
    const struct Buffer out = create_buffer(words);
    const long* middle = driver->allocate_device(in.bytes);
    chains[b] = (struct Chain){.lane = b,
                               .upload = {in.device, in.pinned, in.bytes},
                               .download = {out.pinned, out.device, out.bytes}};
    add_launch(&chains[b], middle + words - 1, in.device + words - 1, 1, 1);
    add_launch(&chains[b], out.device + words - 1, middle + words - 1, 1, 1);
    buffers[b] = (struct PipelineBuffer){in.program, out.program, words, &chains[b]};
  }
  time_pipeline(timer, buffers, start_chunk, wait_for_chunk);
}

static void run_chain(const struct Chain* chain) {
  driver->queue_chain(chain);
  driver->wait_for_chain(chain);
}

// The grids travel only with an untimed first and last pass.
static void stencil(struct Timer* timer, long size) {
  CHECK(technique->run == run_pinned || technique->run == run_staged);
  const struct Buffer grids = create_buffer(2L * STENCIL_CELLS);
  struct Chain chain = {.upload = {grids.device, grids.pinned, grids.bytes}, .is_stencil = 1};
  for (long step = 0; step < STENCIL_STEPS; ++step)
    add_launch(&chain, grids.device + (1 - step % 2) * STENCIL_CELLS,
               grids.device + step % 2 * STENCIL_CELLS, STENCIL_CELLS, step);
  run_chain(&chain);
  chain.upload.bytes = 0;
  timer->operations_per_pass = STENCIL_STEPS;
  TIMED_LOOP(i, timer) run_chain(&chain);
  chain.download = (struct Transfer){grids.pinned, grids.device, grids.bytes};
  run_chain(&chain);
  check_stencil((const unsigned long*)grids.pinned, timer->passes + 2);
}

static void load_image(const char* path) {
  static _Alignas(64) char image[1 << 20];
  FILE* file = fopen(path, "rb");
  if (file == NULL) {
    perror(path);
    exit(1);
  }
  const size_t bytes = fread(image, 1, sizeof image, file);
  CHECK(bytes > 0 && feof(file));
  fclose(file);
  driver->load(image, bytes);
}

static void print_library_path(void) {
  struct link_map* loaded = NULL;
  CHECK(dlinfo(driver_library, RTLD_DI_LINKMAP, &loaded) == 0);
  puts(loaded->l_name);
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {
      {"empty", empty},
      {"present16", empty},
      {"scalar", transfer, sizeof(long)},
      {"transfer", transfer, 8},
      {"arrays8", arrays8, 512},
      {"qmc", qmc},
      {"pipeline", pipeline, PIPELINE_BYTES},
      {"stencil", stencil},
      {NULL},
  };
  enum { OWN_ARGUMENTS = 3 };
  if (argc > 1 && strcmp(argv[1], "cuda") == 0) driver = &cuda_driver;
  if (argc > 1 && strcmp(argv[1], "amdgpu") == 0) driver = &hsa_driver;
  static const struct Technique common[] = {{"pinned", run_pinned}, {"staged", run_staged}, {NULL}};
  if (driver != NULL && argc > OWN_ARGUMENTS) {
    technique = find_technique(common, argv[OWN_ARGUMENTS]);
    if (technique == NULL) technique = find_technique(driver->techniques, argv[OWN_ARGUMENTS]);
  }
  const int idles = argc == 3 && strcmp(argv[2], "idle") == 0;
  if (driver == NULL || (argc != 2 && !idles && technique == NULL)) {
    fputs("usage: perf_limit cuda|amdgpu [idle | IMAGE TECHNIQUE LENGTH SCENARIO...]\n", stderr);
    return 2;
  }
  driver->start();
  if (idles) return pause();
  driver->open_first_gpu();
  if (argc == 2) {
    driver->describe();
    print_library_path();
    return 0;
  }
  load_image(argv[2]);
  return run_scenarios(scenarios, argc - OWN_ARGUMENTS, argv + OWN_ARGUMENTS);
}
