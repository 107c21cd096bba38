#include "sim/kfd/ioctls.h"

#include <algorithm>
#include <cerrno>

#include "sim/core/process.h"
#include "sim/core/report.h"
#include "sim/kfd/events.h"
#include "sim/kfd/machine.h"
#include "sim/kfd/ring.h"

namespace baton::sim::kfd {
namespace {

// Newer than the oldest headers that we build with.
struct RuntimeEnableArguments {
  static constexpr unsigned kNumber = 0x25;
  uint64_t debugger_data;
  uint32_t mode;
  uint32_t capabilities;
};

int get_version(kfd_ioctl_get_version_args& request) {
  request = {1, machine().interface_minor};
  return 0;
}

int get_apertures(kfd_ioctl_get_process_apertures_new_args& request) {
  constexpr uint64_t kWindowLimit = 0xffff'ffff;
  constexpr uint64_t kLowestAddress = 16 << 20;
  auto* apertures =
      reinterpret_cast<kfd_process_device_apertures*>(request.kfd_process_device_apertures_ptr);
  const int room = static_cast<int>(request.num_of_nodes);
  const int filled = std::min(room, machine().gpu_count);
  for (int gpu = 0; gpu < filled; ++gpu) {
    apertures[gpu] = {.lds_base = gfx9::kSharedAperture,
                      .lds_limit = gfx9::kSharedAperture + kWindowLimit,
                      .scratch_base = gfx9::kPrivateAperture,
                      .scratch_limit = gfx9::kPrivateAperture + kWindowLimit,
                      .gpuvm_base = kLowestAddress,
                      .gpuvm_limit = kAddressLimit - 1,
                      .gpu_id = gpu_id(gpu)};
  }
  request.num_of_nodes = room == 0 ? machine().gpu_count : filled;
  return 0;
}

int get_clocks(kfd_ioctl_get_clock_counters_args& request) {
  request.cpu_clock_counter = request.system_clock_counter = host_nanoseconds();
  request.gpu_clock_counter = gpu_ticks(request.cpu_clock_counter);
  request.system_clock_freq = 1'000'000'000;
  return 0;
}

// A negative value only asks.
int set_xnack(kfd_ioctl_set_xnack_mode_args& request) {
  if (request.xnack_enabled >= 0) buffers().xnack = request.xnack_enabled != 0;
  request.xnack_enabled = buffers().xnack ? 1 : 0;
  return 0;
}

// The claim to write GPU core dumps keeps ROCr from writing its own into the user's folder.
int enable_runtime(RuntimeEnableArguments& request) {
  constexpr uint32_t kWritesCoreDumps = 0x8000'0000;
  request.capabilities = kWritesCoreDumps;
  return 0;
}

int get_available_memory(kfd_ioctl_get_available_memory_args& request) {
  const int gpu = find_gpu(request.gpu_id);
  if (gpu < 0) return EINVAL;
  request.available = buffers().free_device_bytes(gpu);
  return 0;
}

int allocate_memory(kfd_ioctl_alloc_memory_of_gpu_args& request) {
  return buffers().allocate(request);
}

int free_memory(kfd_ioctl_free_memory_of_gpu_args& request) {
  return buffers().free(request.handle);
}

// Mapping and unmapping have the same arguments.
template <bool mapped>
int set_mapped(kfd_ioctl_map_memory_to_gpu_args& request) {
  const std::span ids(reinterpret_cast<const uint32_t*>(request.device_ids_array_ptr),
                      request.n_devices);
  const int error = buffers().set_mapped(request.handle, ids, mapped);
  if (error == 0) request.n_success = request.n_devices;
  return error;
}

int set_svm_attributes(kfd_ioctl_svm_args& request) {
  // ROCr reads attributes back to explain a fault, and does without them.
  if (request.op != KFD_IOCTL_SVM_OP_SET_ATTR) return EOPNOTSUPP;
  return buffers().set_svm_attributes(request);
}

// For the requests whose only argument is the id of a queue or an event.
template <int (*function)(uint32_t)>
int with_id(uint32_t& id) {
  return function(id);
}

// For settings of hardware that the simulator does without: page tables, caches, scratch, trap
// handlers and compute units.
int accept(void*) { return 0; }

// ROCr 5.2 tries the debugger interface of AMD's own kernel module, which Linux does not have.
constexpr unsigned kDebuggerOfAmdsModule = 0x82;
int decline(void*) { return EINVAL; }

template <typename Arguments>
int call_with(int (*function)(Arguments&), void* arguments) {
  return function(*static_cast<Arguments*>(arguments));
}

template <auto function>
int typed(void* arguments) {
  return call_with(function, arguments);
}

struct Ioctl {
  unsigned number;
  const char* name;
  int (*serve)(void* arguments);
};

// Only the number tells a request: the size of its arguments grows from version to version.
#define BATON_IOCTL(name) _IOC_NR(AMDKFD_IOC_##name), #name
constexpr Ioctl kIoctls[] = {
    {BATON_IOCTL(GET_VERSION), typed<get_version>},
    {BATON_IOCTL(GET_PROCESS_APERTURES_NEW), typed<get_apertures>},
    {BATON_IOCTL(GET_CLOCK_COUNTERS), typed<get_clocks>},
    {BATON_IOCTL(SET_XNACK_MODE), typed<set_xnack>},
    {RuntimeEnableArguments::kNumber, "RUNTIME_ENABLE", typed<enable_runtime>},
    {BATON_IOCTL(AVAILABLE_MEMORY), typed<get_available_memory>},
    {BATON_IOCTL(ALLOC_MEMORY_OF_GPU), typed<allocate_memory>},
    {BATON_IOCTL(FREE_MEMORY_OF_GPU), typed<free_memory>},
    {BATON_IOCTL(MAP_MEMORY_TO_GPU), typed<set_mapped<true>>},
    {BATON_IOCTL(UNMAP_MEMORY_FROM_GPU), typed<set_mapped<false>>},
    {BATON_IOCTL(SVM), typed<set_svm_attributes>},
    {BATON_IOCTL(CREATE_EVENT), typed<create_event>},
    {BATON_IOCTL(DESTROY_EVENT), typed<with_id<destroy_event>>},
    {BATON_IOCTL(SET_EVENT), typed<with_id<set_event>>},
    {BATON_IOCTL(RESET_EVENT), typed<with_id<reset_event>>},
    {BATON_IOCTL(WAIT_EVENTS), typed<wait_for_events>},
    {BATON_IOCTL(CREATE_QUEUE), typed<create_ring>},
    {BATON_IOCTL(UPDATE_QUEUE), typed<update_ring>},
    {BATON_IOCTL(DESTROY_QUEUE), typed<with_id<destroy_ring>>},
    {BATON_IOCTL(ACQUIRE_VM), accept},
    {BATON_IOCTL(SET_MEMORY_POLICY), accept},
    {BATON_IOCTL(SET_SCRATCH_BACKING_VA), accept},
    {BATON_IOCTL(SET_TRAP_HANDLER), accept},
    {BATON_IOCTL(SET_CU_MASK), accept},
    {kDebuggerOfAmdsModule, "DBG_TRAP", decline},
};
#undef BATON_IOCTL

}  // namespace

void check_calls_to_fail() {
  for (const PlannedFailure& failure : settings().failures) {
    // Names that begin with "cu" are for the simulated CUDA driver.
    const std::string& name = failure.function;
    if (failure.kind != Failure::Call || name == "any" || name.starts_with("cu")) continue;
    if (std::ranges::find(kIoctls, name, &Ioctl::name) != std::end(kIoctls)) continue;
    reject_setting("BATON_SIM_FAIL", "call:any, or call: and an ioctl, such as CREATE_QUEUE");
  }
}

int serve_ioctl(unsigned long request, void* arguments) {
  if (in_forked_child()) return EBADF;
  const unsigned number = _IOC_NR(request);
  const Ioctl* known = std::ranges::find(kIoctls, number, &Ioctl::number);
  if (_IOC_TYPE(request) != AMDKFD_IOCTL_BASE || known == std::end(kIoctls)) {
    stop(fmt::format("ioctl {:#x} (type '{:c}', number {:#04x}) is not simulated", request,
                     static_cast<char>(_IOC_TYPE(request)), number));
  }
  const DriverCall call(known->name);
  if (call.must_fail()) return ENOMEM;
  const Scheduler::Lock lock = scheduler().lock();
  notice_doorbells();
  return known->serve(arguments);
}

}  // namespace baton::sim::kfd
