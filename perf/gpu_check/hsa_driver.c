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
static hsa_queue_t* queue;
static hsa_signal_t uploaded;
static hsa_signal_t launched;
static hsa_signal_t downloaded;
static hsa_kernel_dispatch_packet_t dispatch;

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
  enum { QUEUE_PACKETS = 64 };
  CALL(hsa_iterate_agents, note_agent, NULL);
  CHECK(cpu.handle != 0 && gpu.handle != 0);
  device_pool = find_pool(gpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
  pinned_pool = find_pool(cpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT);
  CALL(hsa_queue_create, gpu, QUEUE_PACKETS, HSA_QUEUE_TYPE_MULTI, NULL, NULL, UINT32_MAX,
       UINT32_MAX, &queue);
  CALL(hsa_signal_create, 0, 0, NULL, &uploaded);
  CALL(hsa_signal_create, 0, 0, NULL, &launched);
  CALL(hsa_signal_create, 0, 0, NULL, &downloaded);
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

static void load(const void* image, size_t bytes) {
  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
  hsa_executable_symbol_t symbol;
  CALL(hsa_code_object_reader_create_from_memory, image, bytes, &reader);
  CALL(hsa_executable_create_alt, HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL,
       &executable);
  CALL(hsa_executable_load_agent_code_object, executable, gpu, reader, NULL, NULL);
  CALL(hsa_executable_freeze, executable, NULL);
  CALL(hsa_executable_get_symbol_by_name, executable, KERNEL_NAME ".kd", &gpu, &symbol);

  // The kernel has no stack and no LDS, and reads no hidden argument.
  dispatch = (hsa_kernel_dispatch_packet_t){.setup = 1, .completion_signal = launched};
  dispatch.workgroup_size_x = dispatch.workgroup_size_y = dispatch.workgroup_size_z = 1;
  dispatch.grid_size_x = dispatch.grid_size_y = dispatch.grid_size_z = 1;
  dispatch.kernarg_address = allocate_pinned(KERNEL_ARGUMENTS * sizeof(uint64_t));
  CALL(hsa_executable_symbol_get_info, symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
       &dispatch.kernel_object);
}

// Returns the packet's index. The ring has room, since each region is waited for.
static uint64_t publish(const void* packet, uint32_t type, uint32_t setup) {
  const uint32_t header = type | 1 << HSA_PACKET_HEADER_BARRIER |
                          HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                          HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
  const uint64_t index = HSA(hsa_queue_add_write_index_relaxed)(queue, 1);
  char* slot = (char*)queue->base_address + index % queue->size * sizeof dispatch;
  memcpy(slot + sizeof header, (const char*)packet + sizeof header,
         sizeof dispatch - sizeof header);
  __atomic_store_n((uint32_t*)slot, header | setup << 16, __ATOMIC_RELEASE);
  return index;
}

static void run(const struct Region* region) {
  const struct Transfer up = region->upload;
  const struct Transfer down = region->download;
  if (up.bytes != 0) {
    HSA(hsa_signal_store_relaxed)(uploaded, 1);
    CALL(hsa_amd_memory_async_copy, up.to, gpu, up.from, cpu, up.bytes, 0, NULL, uploaded);
    const hsa_barrier_and_packet_t barrier = {.dep_signal = {uploaded}};
    publish(&barrier, HSA_PACKET_TYPE_BARRIER_AND, 0);
  }
  memcpy(dispatch.kernarg_address, region->arguments, sizeof region->arguments);
  HSA(hsa_signal_store_relaxed)(launched, 1);
  const uint64_t index = publish(&dispatch, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatch.setup);
  HSA(hsa_signal_store_screlease)(queue->doorbell_signal, index);
  hsa_signal_t last = launched;
  if (down.bytes != 0) {
    last = downloaded;
    HSA(hsa_signal_store_relaxed)(last, 1);
    CALL(hsa_amd_memory_async_copy, down.to, cpu, down.from, gpu, down.bytes, 1, &launched, last);
  }
  while (HSA(hsa_signal_wait_scacquire)(last, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX,
                                        HSA_WAIT_STATE_ACTIVE) > 0)
    continue;
}

const struct Driver hsa_driver = {start,           open_first_gpu,  describe, load,
                                  allocate_device, allocate_pinned, run,      NULL};
