#include "plugins/cuda/driver.h"

#include <dlfcn.h>

namespace baton::cuda {
namespace {

constexpr const char* library_name = "libcuda.so.1";

ErrorKind kind_of(Status status) {
  if (status == api::error_out_of_memory) return ErrorKind::out_of_resources;
  if (status == api::error_deinitialized) return ErrorKind::driver_gone;
  return ErrorKind::other;
}

}  // namespace

Result<> Driver::start() {
  void* library = dlopen(library_name, RTLD_NOW | RTLD_LOCAL);
  if (!library) return fail("cannot load the NVIDIA driver: {}", dlerror());

  const char* missing = nullptr;
  const auto find = [&](const char* symbol) {
    void* address = dlsym(library, symbol);
    if (!address) missing = symbol;
    return address;
  };
#define BATON_RESOLVE(entry, ...) \
  entry.address = reinterpret_cast<decltype(entry.address)>(find(entry.name));
  BATON_CUDA_REQUIRED_FUNCTIONS(BATON_RESOLVE)
  if (missing)
    return fail("{} lacks {}: install a driver for CUDA 11.4 or later", library_name, missing);
  BATON_CUDA_OPTIONAL_FUNCTIONS(BATON_RESOLVE)
  if (!elapsed_time.address) {
    elapsed_time.name = "cuEventElapsedTime";  // It has the same parameters.
    BATON_RESOLVE(elapsed_time)
  }
#undef BATON_RESOLVE

  return call(init, 0U);
}

Error Driver::describe(Status status, std::string_view operation) const {
  const char* name = nullptr;
  const char* text = nullptr;
  if (get_error_name(status, &name) != api::success || !name) name = "an unknown status";
  if (get_error_text(status, &text) != api::success || !text) text = "no description";
  if (status == api::error_deinitialized) text = "the driver has shut down";
  return {fmt::format("{} failed with {} ({}): {}", operation, name, status, text),
          kind_of(status)};
}

bool is_sticky(Status status) {
  switch (status) {
    case api::error_ecc_uncorrectable:
    case api::error_contained:
    case api::error_illegal_address:
    case api::error_launch_timeout:
    case api::error_assert:
    case api::error_hardware_stack:
    case api::error_illegal_instruction:
    case api::error_misaligned_address:
    case api::error_invalid_address_space:
    case api::error_invalid_pc:
    case api::error_launch_failed:
    case api::error_tensor_memory_leak:
    case api::error_mps_client_terminated:
    case api::error_external_device:
      return true;
    default:
      return false;
  }
}

}  // namespace baton::cuda
