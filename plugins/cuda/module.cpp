#include "plugins/cuda/module.h"

#include <cstring>

#include "plugins/cuda/queue.h"

namespace baton::cuda {
namespace {

struct ReleaseDeviceMemory {
  Context* context;

  void operator()(void* address) const {
    context->release(context->driver().free_device, device_address(address));
  }
};

}  // namespace

Result<std::unique_ptr<Module>> CudaModule::load(Context& context, std::uint32_t warp_size,
                                                 Image image, ImageContents contents) {
  BATON_TRY(context.enter());
  auto module = std::make_unique<CudaModule>(context, warp_size, image, std::move(contents));
  std::array<char, 4096> log{};
  std::array options = {api::jit_error_log, api::jit_error_log_size};
  std::array<void*, 2> values = {log.data(), reinterpret_cast<void*>(log.size() - 1)};
  ModuleHandle handle = nullptr;
  Result<> loaded = context.call(context.driver().load_module, &handle, module->image_.data(),
                                 options.size(), options.data(), values.data());
  if (!loaded) {
    if (log.front() != '\0') loaded.error().message += fmt::format(": {}", log.data());
    return Failure(std::move(loaded.error()));
  }
  module->handle_ = handle;
  return module;
}

CudaModule::CudaModule(Context& context, std::uint32_t warp_size, Image image,
                       ImageContents contents)
    : context_(context),
      warp_size_(warp_size),
      contents_(std::move(contents)),
      image_(image.size() / sizeof(std::uint64_t) + 1) {
  std::memcpy(image_.data(), image.data(), image.size());
}

CudaModule::~CudaModule() {
  if (handle_) context_.release(context_.driver().unload_module, handle_);
}

Result<const Kernel*> CudaModule::find_kernel(const std::string& name) {
  {
    const std::lock_guard lock(kernels_mutex_);
    if (const auto known = kernels_.find(name); known != kernels_.end()) return known->second.get();
  }
  // Loading a kernel may wait for the device, so no lock is held here.
  BATON_TRY(context_.enter());
  auto kernel = std::make_unique<CudaKernel>();
  kernel->name = name;
  const auto& get_function = context_.driver().get_function;
  const Status status = get_function(&kernel->handle, handle_, name.c_str());
  if (status == api::error_not_found) return nullptr;
  BATON_TRY(context_.check(status, get_function.name));
  BATON_TRY(describe(*kernel));

  const std::lock_guard lock(kernels_mutex_);
  return kernels_.try_emplace(name, std::move(kernel)).first->second.get();
}

Result<> CudaModule::describe(CudaKernel& kernel) {
  const Driver& driver = context_.driver();
  int max_threads = 0;
  int dynamic_shared_limit = 0;
  BATON_TRY(context_.call(driver.get_function_attribute, &max_threads, api::function_max_threads,
                          kernel.handle));
  BATON_TRY(context_.call(driver.get_function_attribute, &dynamic_shared_limit,
                          api::function_max_dynamic_shared, kernel.handle));
  kernel.info = {static_cast<std::uint32_t>(max_threads), warp_size_};
  kernel.dynamic_shared_limit = dynamic_shared_limit;
  kernel.may_print = contents_.may_print;
  if (driver.get_parameter.address) kernel.parameter_count = BATON_TRY(count_parameters(kernel));
  return {};
}

// The driver tells the count only by refusing the first index that is too large.
Result<std::size_t> CudaModule::count_parameters(const CudaKernel& kernel) {
  const auto& get_parameter = context_.driver().get_parameter;
  for (std::size_t index = 0;; ++index) {
    std::size_t offset = 0;
    std::size_t size = 0;
    const Status status = get_parameter(kernel.handle, index, &offset, &size);
    if (status == api::error_invalid_value) return index;
    BATON_TRY(context_.check(status, get_parameter.name));
    if (size > sizeof(std::uint64_t))
      return fail("parameter {} of kernel {} has {} bytes, and at most 8 can be passed", index,
                  kernel.name, size);
  }
}

Result<std::optional<Global>> CudaModule::find_global(const std::string& name) {
  // The runtime looks for a client in every image, and most have none.
  if (HostServices::is_rpc_client(name) && !contents_.host_services.has_rpc_client &&
      !contents_.has_unread_code)
    return std::nullopt;
  BATON_TRY(context_.enter());
  DeviceAddress address = 0;
  std::size_t size = 0;
  const auto& get_global = context_.driver().get_global;
  const Status status = get_global(&address, &size, handle_, name.c_str());
  if (status == api::error_not_found) return std::nullopt;
  BATON_TRY(context_.check(status, get_global.name));
  return Global{reinterpret_cast<void*>(address), size};
}

Result<> CudaModule::wait_for_constructors() {
  return wait_for_function_array("init", contents_.constructors);
}

Result<> CudaModule::wait_for_destructors() {
  return wait_for_function_array("fini", contents_.destructors);
}

// NVIDIA's linker builds no .init_array. Clang leaves each function's address in a global of its
// own, and a kernel that walks an array between two bounds (backwards, for destructors). Gathering
// the array and setting the bounds is up to the loader.
Result<> CudaModule::wait_for_function_array(std::string_view phase,
                                             const std::vector<std::string>& names) {
  if (names.empty() && !contents_.has_unread_code) return {};
  const Launch launch{BATON_TRY(find_kernel(fmt::format("nvptx$device${}", phase)))};
  if (!launch.kernel && names.empty()) return {};
  if (!launch.kernel)
    return fail("the image has {}, but no kernel nvptx$device${} to call it: rebuild the program",
                names.front(), phase);

  std::vector<Copy> uploads;
  for (const std::string& name : names)
    if (const auto global = BATON_TRY(find_global(name)))
      uploads.push_back({nullptr, global->address, sizeof(void*), Route::device});
  const auto start = BATON_TRY(find_global(fmt::format("__{}_array_start", phase)));
  const auto end = BATON_TRY(find_global(fmt::format("__{}_array_end", phase)));
  if (uploads.empty() || !start || !end)
    return fail(
        "cannot find the image's {} array: if it is a compressed fat binary, build it with "
        "--compress=false",
        phase);

  DeviceAddress address = 0;
  BATON_TRY(
      context_.call(context_.driver().allocate_device, &address, uploads.size() * sizeof(void*)));
  void** const first = reinterpret_cast<void**>(address);
  const std::unique_ptr<void, ReleaseDeviceMemory> array(first, {&context_});
  void** next = first;
  for (Copy& upload : uploads) upload.to = next++;
  // Clang 19's kernel calls no destructor unless the last one lies above the lower bound, and so
  // would miss a lone one. The bound is only compared, so it can be a byte lower.
  const DeviceAddress lower_bound = address - (phase == "fini" && uploads.size() == 1 ? 1 : 0);
  uploads.push_back({start->address, &lower_bound, sizeof lower_bound, Route::pageable});
  uploads.push_back({end->address, &next, sizeof next, Route::pageable});

  const auto queue = BATON_TRY(CudaQueue::create(context_));
  return queue->submit_and_wait({.uploads = uploads, .launch = &launch});
}

}  // namespace baton::cuda
