// A region as hand-written calls to HSA, with the copies on the GPU's copy engines.
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include "perf/check.h"
#include "perf/gpu_check/driver.h"

static void* library;

// Each use looks its function up once.
#define HSA(function)                                                             \
  ({                                                                              \
    static __typeof__(&function) found;                                           \
    if (!found) found = (__typeof__(&function))find_function(library, #function); \
    found;                                                                        \
  })
#define CALL(function, ...) check_status(HSA(function)(__VA_ARGS__), #function)

static hsa_agent_t cpu;
static hsa_agent_t gpu;
static hsa_amd_memory_pool_t device_pool;
static hsa_amd_memory_pool_t pinned_pool;
static uint64_t region_kernel;
static uint64_t stencil_kernel;

static struct Lane {
  hsa_queue_t* queue;
  hsa_signal_t uploaded;
  hsa_signal_t launched;
  hsa_signal_t downloaded;
  uint64_t (*arguments)[KERNEL_ARGUMENTS];
} lanes[LANES];

static hsa_status_t note_agent(hsa_agent_t agent, void* unused) {
  hsa_device_type_t type;
  CALL(hsa_agent_get_info, agent, HSA_AGENT_INFO_DEVICE, &type);
  if (type == HSA_DEVICE_TYPE_CPU && cpu.handle == 0) cpu = agent;
  if (type == HSA_DEVICE_TYPE_GPU && gpu.handle == 0) gpu = agent;
  return HSA_STATUS_SUCCESS;
}

struct PoolSearch {
  uint32_t wanted_flag;
  hsa_amd_memory_pool_t found;
};

static hsa_status_t note_pool(hsa_amd_memory_pool_t pool, void* data) {
  struct PoolSearch* search = data;
  hsa_amd_segment_t segment;
  CALL(hsa_amd_memory_pool_get_info, pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &segment);
  if (segment != HSA_AMD_SEGMENT_GLOBAL) return HSA_STATUS_SUCCESS;
  uint32_t flags = 0;
  CALL(hsa_amd_memory_pool_get_info, pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags);
  if (flags & search->wanted_flag && search->found.handle == 0) search->found = pool;
  return HSA_STATUS_SUCCESS;
}

static hsa_amd_memory_pool_t find_pool(hsa_agent_t agent, uint32_t flag) {
  struct PoolSearch search = {flag};
  CALL(hsa_amd_agent_iterate_memory_pools, agent, note_pool, &search);
  CHECK(search.found.handle != 0);
  return search.found;
}

static void start(void) {
  library = open_library("libhsa-runtime64.so.1");
  check_status(HSA(hsa_init)(), "hsa_init");
}

static void open_first_gpu(void) {
  CALL(hsa_iterate_agents, note_agent, NULL);
  CHECK(cpu.handle != 0 && gpu.handle != 0);
  device_pool = find_pool(gpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
  pinned_pool = find_pool(cpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT);
}

// The first is the GPU's own, with its features; later ones are generic.
static hsa_status_t print_first_target(hsa_isa_t isa, void* printed) {
  if (*(int*)printed) return HSA_STATUS_SUCCESS;
  *(int*)printed = 1;
  char name[256] = "";
  uint32_t length = 0;
  CALL(hsa_isa_get_info_alt, isa, HSA_ISA_INFO_NAME_LENGTH, &length);
  CHECK(length < sizeof name);
  CALL(hsa_isa_get_info_alt, isa, HSA_ISA_INFO_NAME, name);
  CHECK(strstr(name, "gfx") != NULL);
  puts(strstr(name, "gfx"));
  return HSA_STATUS_SUCCESS;
}

static void describe(void) {
  char name[65] = "";
  CALL(hsa_agent_get_info, gpu, (hsa_agent_info_t)HSA_AMD_AGENT_INFO_PRODUCT_NAME, name);
  puts(name);
  int printed = 0;
  CALL(hsa_agent_iterate_isas, gpu, print_first_target, &printed);
  uint16_t major = 0;
  uint16_t minor = 0;
  CALL(hsa_system_get_info, HSA_SYSTEM_INFO_VERSION_MAJOR, &major);
  CALL(hsa_system_get_info, HSA_SYSTEM_INFO_VERSION_MINOR, &minor);
  printf("HSA %d.%d\n", major, minor);
}

static void* allocate_device(size_t bytes) {
  void* address = NULL;
  CALL(hsa_amd_memory_pool_allocate, device_pool, bytes, 0, &address);
  return address;
}

static void* allocate_pinned(size_t bytes) {
  void* address = NULL;
  CALL(hsa_amd_memory_pool_allocate, pinned_pool, bytes, 0, &address);
  CALL(hsa_amd_agents_allow_access, 1, &gpu, NULL, address);
  return address;
}

static const struct Lane* open_lane(int number) {
  enum { QUEUE_PACKETS = 256 };
  struct Lane* lane = &lanes[number];
  if (lane->queue != NULL) return lane;
  CALL(hsa_queue_create, gpu, QUEUE_PACKETS, HSA_QUEUE_TYPE_MULTI, NULL, NULL, UINT32_MAX,
       UINT32_MAX, &lane->queue);
  CALL(hsa_signal_create, 0, 0, NULL, &lane->uploaded);
  CALL(hsa_signal_create, 0, 0, NULL, &lane->launched);
  CALL(hsa_signal_create, 0, 0, NULL, &lane->downloaded);
  lane->arguments = allocate_pinned(LONGEST_CHAIN * sizeof *lane->arguments);
  return lane;
}

static uint64_t find_kernel(hsa_executable_t executable, const char* name) {
  hsa_executable_symbol_t symbol;
  uint64_t kernel = 0;
  CALL(hsa_executable_get_symbol_by_name, executable, name, &gpu, &symbol);
  CALL(hsa_executable_symbol_get_info, symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel);
  return kernel;
}

static void load(const void* image, size_t bytes) {
  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
  CALL(hsa_code_object_reader_create_from_memory, image, bytes, &reader);
  CALL(hsa_executable_create_alt, HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL,
       &executable);
  CALL(hsa_executable_load_agent_code_object, executable, gpu, reader, NULL, NULL);
  CALL(hsa_executable_freeze, executable, NULL);
  region_kernel = find_kernel(executable, KERNEL_NAME ".kd");
  stencil_kernel = find_kernel(executable, STENCIL_NAME ".kd");
}

// Returns the packet's index. The ring has room, since each region or chain is waited for.
static uint64_t publish(hsa_queue_t* queue, const void* packet, uint32_t type, uint32_t setup,
                        hsa_fence_scope_t acquire, hsa_fence_scope_t release) {
  const uint32_t header = type | 1 << HSA_PACKET_HEADER_BARRIER |
                          acquire << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                          release << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
  const size_t bytes = sizeof(hsa_kernel_dispatch_packet_t);
  const uint64_t index = HSA(hsa_queue_add_write_index_relaxed)(queue, 1);
  char* slot = (char*)queue->base_address + index % queue->size * bytes;
  memcpy(slot + sizeof header, (const char*)packet + sizeof header, bytes - sizeof header);
  __atomic_store_n((uint32_t*)slot, header | setup << 16, __ATOMIC_RELEASE);
  return index;
}

static void queue_upload(const struct Lane* lane, struct Transfer up) {
  if (up.bytes == 0) return;
  HSA(hsa_signal_store_relaxed)(lane->uploaded, 1);
  CALL(hsa_amd_memory_async_copy, up.to, gpu, up.from, cpu, up.bytes, 0, NULL, lane->uploaded);
  const hsa_barrier_and_packet_t barrier = {.dep_signal = {lane->uploaded}};
  publish(lane->queue, &barrier, HSA_PACKET_TYPE_BARRIER_AND, 0, HSA_FENCE_SCOPE_SYSTEM,
          HSA_FENCE_SCOPE_SYSTEM);
}

// One doorbell serves them all. Between two kernels, only the GPU need see their data.
static void queue_kernels(const struct Lane* lane, uint64_t kernel, const void* arguments,
                          int count) {
  // The kernels have no stack and no LDS, and read no hidden argument.
  hsa_kernel_dispatch_packet_t dispatch = {.setup = 1, .kernel_object = kernel};
  dispatch.workgroup_size_x = dispatch.workgroup_size_y = dispatch.workgroup_size_z = 1;
  dispatch.grid_size_x = dispatch.grid_size_y = dispatch.grid_size_z = 1;
  memcpy(lane->arguments, arguments, count * sizeof *lane->arguments);
  HSA(hsa_signal_store_relaxed)(lane->launched, 1);
  uint64_t index = 0;
  for (int i = 0; i < count; ++i) {
    const int is_last = i == count - 1;
    dispatch.kernarg_address = lane->arguments[i];
    if (is_last) dispatch.completion_signal = lane->launched;
    index = publish(lane->queue, &dispatch, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatch.setup,
                    i == 0 ? HSA_FENCE_SCOPE_SYSTEM : HSA_FENCE_SCOPE_AGENT,
                    is_last ? HSA_FENCE_SCOPE_SYSTEM : HSA_FENCE_SCOPE_AGENT);
  }
  HSA(hsa_signal_store_screlease)(lane->queue->doorbell_signal, index);
}

static void queue_download(const struct Lane* lane, struct Transfer down) {
  if (down.bytes == 0) return;
  HSA(hsa_signal_store_relaxed)(lane->downloaded, 1);
  CALL(hsa_amd_memory_async_copy, down.to, cpu, down.from, gpu, down.bytes, 1, &lane->launched,
       lane->downloaded);
}

static void wait_for_lane(const struct Lane* lane, struct Transfer down) {
  const hsa_signal_t last = down.bytes != 0 ? lane->downloaded : lane->launched;
  while (HSA(hsa_signal_wait_scacquire)(last, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX,
                                        HSA_WAIT_STATE_ACTIVE) > 0)
    continue;
}

static void run(const struct Region* region) {
  const struct Lane* lane = open_lane(0);
  queue_upload(lane, region->upload);
  queue_kernels(lane, region_kernel, region->arguments, 1);
  queue_download(lane, region->download);
  wait_for_lane(lane, region->download);
}

static void queue_chain(const struct Chain* chain) {
  const struct Lane* lane = open_lane(chain->lane);
  queue_upload(lane, chain->upload);
  queue_kernels(lane, chain->is_stencil ? stencil_kernel : region_kernel, chain->arguments,
                chain->launches);
  queue_download(lane, chain->download);
}

static void wait_for_chain(const struct Chain* chain) {
  wait_for_lane(&lanes[chain->lane], chain->download);
}

const struct Driver hsa_driver = {
    start, open_first_gpu, describe,       load, allocate_device, allocate_pinned,
    run,   queue_chain,    wait_for_chain, NULL};
