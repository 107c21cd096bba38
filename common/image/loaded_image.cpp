#include "common/image/loaded_image.h"

#include <algorithm>
#include <cstring>

#include "common/base/report.h"
#include "common/image/jit/jit.h"
#include "common/rpc/server.h"

namespace baton {
namespace {

constexpr std::size_t default_heap_bytes = 512 * MiB;
constexpr std::size_t smallest_default_heap_bytes = 1 * MiB;

// Clang 16 knows only the first four fields.
struct DeviceEnvironment {
  std::uint32_t debug_bits;
  std::uint32_t device_count;
  std::uint32_t device_number;
  std::uint32_t dynamic_shared_bytes;
  std::uint64_t clock_hz;
  const void* indirect_table;
  std::uint64_t indirect_count;
  std::uint64_t hardware_parallelism;
};

// The start of <kernel>_kernel_environment. Clang 23 dropped the last field.
struct KernelConfiguration {
  std::uint8_t uses_state_machine;
  std::uint8_t may_nest_parallelism;
  ExecutionMode mode;
  std::int32_t min_threads, max_threads;
  std::int32_t min_teams, max_teams;
  std::int32_t reduction_bytes_per_team;
  std::int32_t reduction_teams;
};

static_assert(sizeof(DeviceEnvironment) == 48 && sizeof(KernelConfiguration) == 28);
constexpr std::size_t kernel_environment_bytes = 48;
constexpr std::size_t clang23_kernel_environment_bytes = 40;

bool has_global_reduction_scratch(const OffloadImage& image) {
  constexpr std::string_view symbol = "openmp_teams_reductions_buffer";
  return memmem(image.code.data(), image.code.size(), symbol.data(), symbol.size()) != nullptr;
}

// libomp answers omp_get_device_num with the host's number, even inside a region.
constexpr std::size_t max_numbered_host_devices = 64;

template <int number>
int constant_device_number() {
  return number;
}

template <int... numbers>
void* device_number_function(std::size_t number, std::integer_sequence<int, numbers...>) {
  constexpr std::array functions = {constant_device_number<numbers>...};
  return reinterpret_cast<void*>(functions[number]);
}

// A host address and its device address. The table of these is sorted.
using IndirectPair = std::array<std::uintptr_t, 2>;

Result<std::unique_ptr<Module>> load_module(DeviceContext& context, Image code) {
  return context.retry_after_trim([&] { return context.device().load(code); });
}

// Adds to the image's description where its code came from.
Result<std::unique_ptr<Module>> compile_and_load(DeviceContext& context, const OffloadImage& image,
                                                 std::string& description) {
  const auto compiled =
      BATON_TRY(jit::wait_for_loadable_code(image, context.info(), context.settings().jit));
  const std::string origin = compiled.entry_path.empty()
                                 ? "compiled just now and not cached"
                                 : "compiled as cache entry " + compiled.entry_path;
  description += ", " + origin;
  auto module = load_module(context, std::as_bytes(std::span(compiled.code)));
  if (!module) module.error().message += fmt::format(" (the code was {})", origin);
  return module;
}

}  // namespace

LoadedImage::LoadedImage(DeviceContext& context, std::unique_ptr<Module> module,
                         const OffloadImage& image, std::string description)
    : context_(context),
      module_(std::move(module)),
      description_(std::move(description)),
      shares_reduction_scratch_(!context.properties().runs_host_code &&
                                has_global_reduction_scratch(image)),
      job_(context) {}

LoadedImage::~LoadedImage() {
  rpc_servers_.clear();
  module_.reset();
  for (const auto& [address, size] : allocations_)
    context_.device().release(MemoryKind::device, address, size);
}

Result<std::unique_ptr<LoadedImage>> LoadedImage::load_and_wait(DeviceContext& context,
                                                                const OffloadImage& image,
                                                                const Placement& placement) {
  std::string description =
      fmt::format("the {} image of {} bytes", image.kind(), image.code.size());
  if (!placement.owner.empty()) description += " in " + placement.owner;
  auto module = BATON_TRY(image.is_bitcode() ? compile_and_load(context, image, description)
                                             : load_module(context, image.code));
  std::unique_ptr<LoadedImage> loaded(
      new LoadedImage(context, std::move(module), image, std::move(description)));
  if (!context.properties().runs_host_code) {
    BATON_TRY(loaded->write_device_environment(placement));
    BATON_TRY(loaded->provide_heap());
    BATON_TRY(loaded->serve_rpc_clients(placement));
  } else if (placement.device_number < max_numbered_host_devices) {
    BATON_TRY(loaded->module_->redirect_import(
        "omp_get_device_num",
        device_number_function(placement.device_number,
                               std::make_integer_sequence<int, max_numbered_host_devices>())));
  }
  return loaded;
}

Result<> LoadedImage::write_device_environment(const Placement& placement) {
  const auto target = BATON_TRY(find_global("__omp_rtl_device_environment"));
  if (!target) return {};
  const DeviceInfo& info = context_.info();
  const Global indirect_table = BATON_TRY(write_indirect_table(placement.indirect_functions));
  const DeviceEnvironment environment{
      .debug_bits = context_.settings().device_debug_bits,
      .device_count = placement.device_count,
      .device_number = placement.device_number,
      .dynamic_shared_bytes = context_.settings().launch.dynamic_shared_bytes,
      .clock_hz = info.clock_hz,
      .indirect_table = indirect_table.address,
      .indirect_count = indirect_table.size / sizeof(IndirectPair),
      .hardware_parallelism = std::uint64_t{info.compute_units} * info.waves_per_compute_unit};
  return write_and_wait(*target, &environment, std::min(sizeof environment, target->size));
}

Result<Global> LoadedImage::write_indirect_table(std::span<const IndirectFunction> functions) {
  if (functions.empty()) return Global{};
  std::vector<IndirectPair> table;
  for (const IndirectFunction& function : functions) {
    const std::byte* on_device = BATON_TRY(wait_for_address(function));
    for (std::size_t at = 0; at == 0 || at < function.table_bytes; at += sizeof(void*))
      table.push_back({reinterpret_cast<std::uintptr_t>(function.host_address) + at,
                       reinterpret_cast<std::uintptr_t>(on_device) + at});
  }
  std::ranges::sort(table);
  const std::size_t size = table.size() * sizeof table[0];
  void* address = BATON_TRY(allocate(size));
  BATON_TRY(job_.upload_and_wait(address, table.data(), size));
  return Global{address, size};
}

// On AMD, the device runtime's malloc cuts from a block that the host provides.
Result<> LoadedImage::provide_heap() {
  if (!context_.properties().needs_heap_block) return {};
  const auto pool = BATON_TRY(find_global("__omp_rtl_device_memory_pool"));
  if (!pool) return {};

  const auto chosen = context_.settings().device.heap_bytes;
  std::size_t size =
      chosen.value_or(std::min<std::size_t>(default_heap_bytes, context_.info().memory_bytes / 16));
  if (size == 0) return {};
  auto heap = allocate(size);
  while (!heap && heap.error().kind == ErrorKind::out_of_resources && !chosen &&
         size > smallest_default_heap_bytes)
    heap = allocate(size /= 2);
  if (!heap)
    return fail(heap.error().kind, "no device heap of {} (see LIBOMPTARGET_HEAP_SIZE): {}",
                format_bytes(size), heap.error().message);

  // That malloc takes the heap to end at the address of this variable plus its second field.
  const auto begin = reinterpret_cast<std::uintptr_t>(*heap);
  const std::array value = {begin, begin + size - reinterpret_cast<std::uintptr_t>(pool->address)};
  return write_and_wait(*pool, value.data(), sizeof value);
}

// From clang 20 on, the device runtime brings a client that only optimisation removes. So one that
// cannot be served is no reason to refuse the image.
Result<> LoadedImage::serve_rpc_clients(const Placement& placement) {
  for (const std::string_view name : rpc::client_symbols) {
    const auto symbol = BATON_TRY(find_global(std::string(name)));
    if (!symbol) continue;
    const std::string client =
        fmt::format("{} of {} on device {}", name, description_, placement.device_number);
    if (const auto dialect = rpc::dialect_of(name, symbol->size))
      rpc_servers_.push_back(
          BATON_TRY(rpc::Server::start_and_wait(context_, job_, *symbol, *dialect, client)));
    else
      report(fmt::format(
          "warning: {} has {} bytes, a layout that Baton does not know; it gets no RPC server, so "
          "a kernel that calls the host will fault",
          client, symbol->size));
  }
  return {};
}

// These blocks live as long as the image, and would only distort the cache's idea of peak use.
Result<void*> LoadedImage::allocate(std::size_t size) {
  const auto attempt = [&] {
    return context_.device().allocate(MemoryKind::device, size, allocation_alignment);
  };
  return allocations_.emplace_back(BATON_TRY(context_.retry_after_trim(attempt)), size).address;
}

Result<const KernelPlan*> LoadedImage::wait_for_kernel(const std::string& name) {
  if (const auto found = kernels_.find(name); found != kernels_.end()) return &found->second;
  const auto find = [&] { return module_->find_kernel(name); };
  KernelPlan plan{name, BATON_TRY(context_.retry_after_trim(find))};
  if (!plan.kernel) return fail("kernel {} is missing from {}", name, description_);
  plan.traits.hardware = plan.kernel->info;
  if (!context_.properties().runs_host_code) BATON_TRY(read_traits(plan));
  if (shares_reduction_scratch_) plan.shared_reduction_scratch = &reduction_scratch_;
  return &kernels_.emplace(name, std::move(plan)).first->second;
}

// Read from the device, since not every kind of image can be read as a file.
Result<> LoadedImage::read_traits(KernelPlan& plan) {
  KernelConfiguration configuration{};
  if (const auto source = BATON_TRY(find_global(plan.name + "_kernel_environment"))) {
    plan.has_clang23_environment = source->size == clang23_kernel_environment_bytes;
    if (source->size != kernel_environment_bytes && !plan.has_clang23_environment)
      return fail(
          "kernel {} has a kernel environment of {} bytes, a layout that Baton does not know",
          plan.name, source->size);
    BATON_TRY(job_.download_and_wait(&configuration, source->address, sizeof configuration));
  } else if (const auto mode = BATON_TRY(find_global(plan.name + "_exec_mode"))) {
    BATON_TRY(job_.download_and_wait(&configuration.mode, mode->address, 1));
  }

  using enum ExecutionMode;
  constexpr std::array known_modes = {bare, generic, spmd, generic_as_spmd, spmd_without_loop};
  if (std::ranges::count(known_modes, configuration.mode) == 0)
    return fail("kernel {} has execution mode {}, which Baton does not know", plan.name,
                static_cast<int>(configuration.mode));
  plan.traits.mode = configuration.mode;
  plan.traits.min_threads = std::max(configuration.min_threads, 0);
  plan.traits.max_threads = std::max(configuration.max_threads, 0);
  plan.reduction_bytes_per_team = std::max(configuration.reduction_bytes_per_team, 0);
  plan.reduction_teams = std::max(configuration.reduction_teams, 0);
  return {};
}

// A driver may put an image's variables on the device only when the first is looked up.
Result<std::optional<Global>> LoadedImage::find_global(const std::string& name) {
  return context_.retry_after_trim([&] { return module_->find_global(name); });
}

Result<std::byte*> LoadedImage::wait_for_address(const IndirectFunction& function) {
  const Global pointer = BATON_TRY(variable(function.device_pointer_name, sizeof(void*)));
  std::byte* address = nullptr;
  BATON_TRY(job_.download_and_wait(static_cast<void*>(&address), pointer.address, sizeof address));
  return address;
}

Result<Global> LoadedImage::variable(const std::string& name, std::size_t host_size) {
  const auto found = BATON_TRY(find_global(name));
  if (!found) return fail("variable {} is missing from {}", name, description_);
  if (found->size < host_size)
    return fail("variable {} has {} bytes on the host but {} on the device", name, host_size,
                found->size);
  return *found;
}

Result<> LoadedImage::write_and_wait(const Global& global, const void* value, std::size_t size) {
  if (size > global.size)
    return fail("a variable of {} bytes in {} cannot hold {}", global.size, description_, size);
  return job_.upload_and_wait(global.address, value, size);
}

Result<> LoadedImage::run_and_wait(const std::string& kernel) {
  job_.launch = {BATON_TRY(wait_for_kernel(kernel))->kernel};
  return job_.start_and_wait();
}

}  // namespace baton
