// Modules and launches. The cubin decides what is valid, and the twin does the computing.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "sim/core/counters.h"
#include "sim/core/failures.h"
#include "sim/cuda/cubin.h"
#include "sim/cuda/elf_view.h"
#include "sim/cuda/memory.h"
#include "sim/cuda/runner.h"
#include "sim/cuda/stream.h"

namespace baton::sim::cuda {
namespace {

constexpr std::string_view kArrayKernelPrefix = "nvptx$device$";
constexpr const char* kDeviceEnvironment = "__omp_rtl_device_environment";
constexpr size_t kRegisterArguments = 6;
constexpr size_t kMostArguments = 512;

struct Module {
  Context* context = nullptr;
  std::shared_ptr<const Twin> twin;
  std::map<std::string, std::string_view> globals;  // Where each one lives.
  std::vector<std::vector<char>> storage;           // Of those that the twin lacks.
  std::map<std::string, void*> functions;

  std::string_view global(const std::string& name) const {
    const auto found = globals.find(name);
    return found == globals.end() ? std::string_view() : found->second;
  }
};

bool loads_eagerly() {
  const char* mode = std::getenv("CUDA_MODULE_LOADING");
  return mode != nullptr && std::string_view(mode) == "EAGER";
}

struct Function {
  std::shared_ptr<Module> module;
  std::string name;
  CubinKernel kernel;
  uint32_t dynamic_shared_limit = kDefaultSharedBytes - kernel.static_shared_bytes;
  bool is_loaded = loads_eagerly();
};

Handles<Module>& modules() {
  static auto& instance = *new Handles<Module>("module");
  return instance;
}

Handles<Function>& functions() {
  static auto& instance = *new Handles<Function>("function");
  return instance;
}

bool is_array_object(std::string_view name, std::string_view phase) {
  return name.starts_with(fmt::format("__{}_array_object_", phase));
}

void place_globals(Module& module, const Cubin& cubin) {
  for (const auto& [name, global] : cubin.globals) {
    auto* address = static_cast<char*>(module.twin ? module.twin->find(name) : nullptr);
    if (address == nullptr) {
      address = module.storage.emplace_back(global.size + sizeof(uint64_t)).data();
      std::ranges::copy(global.initial_bytes, address);
    }
    if (is_array_object(name, "init") || is_array_object(name, "fini")) {
      // Stands for the function's address, and sorts by the priority that ends the name.
      const uint64_t priority = std::strtoull(name.c_str() + name.rfind('_') + 1, nullptr, 10);
      const uint64_t token = priority << 32 | module.globals.size();
      std::memcpy(address, &token, sizeof token);
    }
    module.globals[name] = {address, global.size};
    if (global.size != 0) add_global(address, global.size);
  }
}

// Empty unless the device could read them.
std::string_view device_bytes(uint64_t address, uint64_t size) {
  if (!device_can_address(address, size)) return {};
  return {reinterpret_cast<const char*>(address), size};
}

// The real kernel calls whatever lies between two bounds that the loader has to set. Returns
// whether it calls anything: clang 19's goes down from the last destructor while it is not below
// the start, but begins only if it is above.
bool check_function_array(const Module& module, const std::string& phase) {
  std::vector<uint64_t> wanted;
  for (const auto& [name, bytes] : module.globals)
    if (is_array_object(name, phase)) wanted.push_back(value_at<uint64_t>(bytes, 0));
  const auto start = value_at<uint64_t>(module.global("__" + phase + "_array_start"), 0);
  const auto end = value_at<uint64_t>(module.global("__" + phase + "_array_end"), 0);
  const uint64_t first = phase == "fini" ? start + (end - start) % sizeof(uint64_t) : start;
  const auto given = rows_of<uint64_t>(device_bytes(first, end - first));
  const auto priority = [](uint64_t token) { return token >> 32; };
  if (!std::ranges::is_permutation(given, wanted) || !std::ranges::is_sorted(given, {}, priority))
    violation("function-array", "the {} array does not list the image's {} functions by priority",
              phase, wanted.size());
  return phase == "init" || end - sizeof(uint64_t) > start;
}

// Clang 23's kernel environment is shorter than earlier ones.
bool is_from_clang_23(const Function& function) {
  return function.module->global(function.name + "_kernel_environment").size() == 40;
}

// A twin reduces through libomp, but the real kernel needs zeroed counters and a buffer, which its
// first argument leads to.
void check_reduction_block(const Function& function, const std::vector<uint64_t>& arguments) {
  const std::string_view environment =
      function.module->global(function.name + "_kernel_environment");
  if (environment.empty() || arguments.empty()) return;
  if (is_from_clang_23(function)) {
    // It is the last argument there, and leads to the buffer, another pointer and one counter.
    const auto per_team = value_at<uint32_t>(environment, 20);
    if (per_team == 0) return;
    const auto block = rows_of<uint64_t>(device_bytes(arguments.back(), 3 * sizeof(uint64_t)));
    if (block.empty() || static_cast<uint32_t>(block[2]) != 0 ||
        !device_can_address(block[0], per_team))
      violation("reduction-block", "{} got no zeroed counter with a buffer", function.name);
    return;
  }
  const uint64_t needed =
      uint64_t{value_at<uint32_t>(environment, 20)} * value_at<uint32_t>(environment, 24);
  if (needed == 0) return;
  const auto block = rows_of<uint64_t>(device_bytes(arguments[0], 2 * sizeof(uint64_t)));
  if (block.empty() || block[0] != 0 || !device_can_address(block[1], needed))
    violation("reduction-block", "{} got no zeroed counters with a buffer of {} bytes",
              function.name, needed);
}

// A twin calls function pointers as they are, but the real kernel looks them up in a sorted table
// of {host address, device address}, which the device environment names.
void check_indirect_table(const Module& module) {
  constexpr uint64_t kTableAt = 24;
  constexpr uint64_t kLengthAt = 32;
  using Pair = std::array<uint64_t, 2>;
  const std::string_view environment = module.global(kDeviceEnvironment);
  if (environment.size() <= kLengthAt) return;
  const auto length = value_at<uint64_t>(environment, kLengthAt);
  const auto table =
      rows_of<Pair>(device_bytes(value_at<uint64_t>(environment, kTableAt), length * sizeof(Pair)));
  const auto is_in_twin = [&](const Pair& pair) { return module.twin->holds(pair[1]); };
  if (table.size() != length || !std::ranges::is_sorted(table) ||
      !std::ranges::all_of(table, is_in_twin))
    violation("indirect-table", "the table does not hold {} sorted pairs of functions", length);
}

// A struct is passed on the stack just as the arguments after the sixth are, so this one call suits
// every twin.
void call_twin(void* entry, std::vector<uint64_t> arguments) {
  struct StackArguments {
    uint64_t values[kMostArguments - kRegisterArguments];
  } rest{};
  arguments.resize(kMostArguments);
  std::copy(arguments.begin() + kRegisterArguments, arguments.end(), rest.values);
  using Entry =
      void (*)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, StackArguments);
  reinterpret_cast<Entry>(entry)(arguments[0], arguments[1], arguments[2], arguments[3],
                                 arguments[4], arguments[5], rest);
}

// Clang 23's twins take one array, of pointers to their arguments.
void call_twin_with_array(void* entry, const std::vector<uint64_t>& arguments) {
  std::vector<const uint64_t*> addresses(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) addresses[i] = &arguments[i];
  reinterpret_cast<void (*)(const uint64_t**)>(entry)(addresses.data());
}

// Makes the checks that need the device's memory as the kernel finds it, and gives the job a body.
void prepare_job(Job& job, const Function& function, const std::vector<uint64_t>& arguments) {
  const Twin* twin = job.twin.get();
  if (twin != nullptr && function.name.starts_with(kArrayKernelPrefix)) {
    const std::string phase = function.name.substr(kArrayKernelPrefix.size());
    job.body =
        std::bind_front(phase == "init" ? &Twin::run_constructors : &Twin::run_destructors, twin);
    if (!check_function_array(*function.module, phase)) job.body = [] {};
    return;
  }
  void* entry = twin != nullptr ? twin->find(function.name) : nullptr;
  if (entry == nullptr)
    stop(fmt::format("{} has no x86-64 twin to run: add x86_64-pc-linux-gnu to -fopenmp-targets",
                     function.name));
  check_reduction_block(function, arguments);
  check_indirect_table(*function.module);
  job.body = std::bind_front(call_twin, entry, arguments);
  if (is_from_clang_23(function))
    job.body = std::bind_front(call_twin_with_array, entry, arguments);
}

Operation launch_operation(const std::shared_ptr<Function>& function,
                           std::vector<uint64_t> arguments, uint32_t dynamic_shared_bytes) {
  const Module& module = *function->module;
  const auto job = std::make_shared<Job>(module.context, module.twin);
  job->device_environment = module.global(kDeviceEnvironment).data();
  job->dynamic_shared_bytes = dynamic_shared_bytes;
  return {[job, function, arguments = std::move(arguments), failure = next_dispatch_failure()] {
    if (job->has_finished) {
      job->has_started = job->has_finished = false;  // A graph may run it again.
      return Step::Advanced;
    }
    if (job->has_started || !runner_is_free() || failure == Failure::Hang) return Step::Hung;
    if (failure) {
      job->context->sticky_error = failure == Failure::Fault  ? IllegalAddress
                                   : failure == Failure::Trap ? LaunchFailed
                                                              : EccError;
      return Step::Advanced;
    }
    start_job(job);  // It runs once the mutex is free.
    prepare_job(*job, *function, arguments);
    return Step::Hung;
  }};
}

// From one pointer per parameter, or from a buffer in `extra`. False if they are not all there.
bool read_arguments(const CubinKernel& kernel, void** pointers, void** extra,
                    std::vector<uint64_t>& arguments) {
  enum : uint64_t { kEnd, kBuffer, kBufferSize };
  if (pointers != nullptr && extra != nullptr) return false;
  const char* buffer = nullptr;
  size_t buffer_size = 0;
  for (; extra != nullptr && extra[0] != nullptr; extra += 2) {
    const auto key = reinterpret_cast<uint64_t>(extra[0]);
    if (key == kBuffer) buffer = static_cast<const char*>(extra[1]);
    if (key == kBufferSize) buffer_size = *static_cast<const size_t*>(extra[1]);
  }
  for (const auto& [offset, size] : kernel.parameters) {
    if (size > sizeof(uint64_t) || arguments.size() == kMostArguments)
      stop("twins take at most 512 arguments, of at most 8 bytes each");
    if (pointers == nullptr && (buffer == nullptr || offset + size > buffer_size)) return false;
    const void* value = pointers != nullptr ? pointers[arguments.size()] : buffer + offset;
    if (!host_has_mapped(reinterpret_cast<uint64_t>(value), size))
      violation("missing-argument", "the address given for parameter {} is not mapped",
                arguments.size());
    std::memcpy(&arguments.emplace_back(), value, size);
  }
  return true;
}

void write_error_log(std::string_view text, unsigned count, const int* options, void** values) {
  enum { kErrorLog = 5, kErrorLogSize = 6 };
  char* log = nullptr;
  size_t size = 0;
  for (unsigned index = 0; index < count; ++index) {
    if (options[index] == kErrorLog) log = static_cast<char*>(values[index]);
    if (options[index] == kErrorLogSize) size = reinterpret_cast<size_t>(values[index]);
  }
  if (log != nullptr) std::snprintf(log, size, "%.*s", static_cast<int>(text.size()), text.data());
}

}  // namespace

BATON_SIM_EXPORT cuModuleLoadDataEx(void** handle, const char* image, unsigned option_count,
                                    const int* options, void** values) {
  BATON_SIM_ENTER(Context);
  Cubin cubin;
  const ImageVerdict verdict = read_image(image, simulated_sm(), cubin);
  if (verdict == ImageVerdict::NotAnImage) return InvalidImage;
  if (verdict == ImageVerdict::WrongGpu) return NoBinaryForGpu;
  if (verdict == ImageVerdict::NeedsCompiler) {
    write_error_log("the simulator cannot compile PTX", option_count, options, values);
    return NoCompiler;
  }
  if (const Status status = wait_if_busy(call.context()); status != Success) return status;
  const auto module = std::make_shared<Module>(&call.context());
  {
    const Scheduler::Unlocked unlocked;
    module->twin = Twin::load_for(cubin.bytes);
    // The GPU's optimiser may have run every constructor already, where the host's has not.
    if (module->twin && !cubin.kernels.contains("nvptx$device$init"))
      module->twin->run_constructors();
  }
  place_globals(*module, cubin);
  for (const auto& [name, kernel] : cubin.kernels)
    module->functions[name] = functions().add(std::make_shared<Function>(module, name, kernel));
  count(Counter::executables_created);
  *handle = modules().add(module);
  return Success;
}

BATON_SIM_EXPORT cuModuleLoadData(void** handle, const char* image) {
  return cuModuleLoadDataEx(handle, image, 0, nullptr, nullptr);
}

BATON_SIM_EXPORT cuModuleUnload(const void* handle) {
  BATON_SIM_ENTER(Context);
  const auto module = modules().at(handle);
  for (const auto& [name, function] : module->functions) {
    constexpr long kTableAndCopy = 2;
    if (functions().at(function).use_count() > kTableAndCopy)
      violation("executable-destroyed-in-use", "a module was unloaded while {} is unfinished",
                name);
    functions().erase(function);
  }
  for (const auto& [name, bytes] : module->globals) remove_global(bytes.data());
  modules().erase(handle);
  count(Counter::executables_destroyed);
  flush_device_output();
  return wait_if_busy(*module->context);
}

BATON_SIM_EXPORT cuModuleGetFunction(void** function, const void* handle, const char* name) {
  BATON_SIM_ENTER(Context);
  const auto module = modules().at(handle);
  if (!module->functions.contains(name)) return NotFound;
  *function = module->functions[name];
  // Loading a kernel may synchronize the context.
  if (std::exchange(functions().at(*function)->is_loaded, true)) return Success;
  return wait_if_busy(*module->context);
}

BATON_SIM_EXPORT cuModuleGetGlobal_v2(const void** address, size_t* size, const void* handle,
                                      const char* name) {
  BATON_SIM_ENTER(Context);
  const std::string_view bytes = modules().at(handle)->global(name);
  if (bytes.data() == nullptr) return NotFound;
  if (address != nullptr) *address = bytes.data();
  if (size != nullptr) *size = bytes.size();
  return Success;
}

enum FunctionAttribute {
  kMaxThreads = 0,
  kStaticShared = 1,
  kLocalBytes = 3,
  kRegisterCount = 4,
  kMaxDynamicShared = 8
};

BATON_SIM_EXPORT cuFuncGetAttribute(unsigned* value, int attribute, const void* handle) {
  BATON_SIM_ENTER(Driver);
  const auto function = functions().at(handle);
  if (attribute == kMaxThreads)
    *value = function->kernel.max_threads;
  else if (attribute == kStaticShared)
    *value = function->kernel.static_shared_bytes;
  else if (attribute == kLocalBytes)
    *value = function->kernel.local_bytes;
  else if (attribute == kRegisterCount)
    *value = function->kernel.registers;
  else if (attribute == kMaxDynamicShared)
    *value = function->dynamic_shared_limit;
  else
    stop(fmt::format("function attribute {} is not simulated", attribute));
  return Success;
}

BATON_SIM_EXPORT cuFuncSetAttribute(const void* handle, int attribute, unsigned value) {
  BATON_SIM_ENTER(Driver);
  const auto function = functions().at(handle);
  if (attribute != kMaxDynamicShared ||
      value > kMaxSharedBytes - function->kernel.static_shared_bytes)
    return InvalidValue;
  function->dynamic_shared_limit = value;
  return Success;
}

BATON_SIM_EXPORT cuFuncGetParamInfo(const void* handle, size_t index, size_t* offset,
                                    size_t* size) {
  BATON_SIM_ENTER(Driver);
  const auto function = functions().at(handle);
  if (index >= function->kernel.parameters.size()) return InvalidValue;
  *offset = function->kernel.parameters[index].offset;
  if (size != nullptr) *size = function->kernel.parameters[index].size;
  return Success;
}

BATON_SIM_EXPORT cuLaunchKernel(const void* handle, unsigned grid_x, unsigned grid_y,
                                unsigned grid_z, unsigned block_x, unsigned block_y,
                                unsigned block_z, unsigned shared_bytes, const void* stream_handle,
                                void** pointers, void** extra) {
  // The stream names the context: stock libomptarget launches from threads that have none.
  const Call call(__func__, stream_handle != nullptr ? Needs::Driver : Needs::Context);
  if (call.refusal() != Success) return call.refusal();
  const auto stream =
      stream_handle != nullptr ? find_stream(stream_handle) : stream_for(call, nullptr);
  Context* context = end_of(*stream).context;
  if (context->sticky_error != Success) return context->sticky_error;
  const auto function = functions().at(handle);
  if (function->module->context != context) return InvalidHandle;
  const auto within = [](uint64_t value, uint64_t limit) { return value >= 1 && value <= limit; };
  std::vector<uint64_t> arguments;
  if (!within(grid_x, INT32_MAX) || !within(grid_y, 65535) || !within(grid_z, 65535) ||
      !within(block_x, kMaxBlockThreads) || !within(block_y, kMaxBlockThreads) ||
      !within(block_z, 64) || block_x * block_y * block_z > function->kernel.max_threads ||
      shared_bytes > function->dynamic_shared_limit ||
      !read_arguments(function->kernel, pointers, extra, arguments))
    return InvalidValue;
  context->heap_is_fixed |= function->kernel.uses_heap;
  count(Counter::dispatches);
  trace("dispatch device={} kernel={} blocks={}x{}x{} group={}x{}x{} shared={}", context->device,
        function->name, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes);
  enqueue(stream, launch_operation(function, std::move(arguments), shared_bytes));
  return Success;
}

}  // namespace baton::sim::cuda
