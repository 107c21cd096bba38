// A region as hand-written calls to the CUDA Driver API.
#include <cstdio>

#include "perf/gpu_check/driver.h"
#include "plugins/cuda/driver_api.h"

namespace baton::cuda {
namespace {

struct Functions {
#define DECLARE_FUNCTION(name, symbol, ...) Status (*name)(__VA_ARGS__);
  BATON_CUDA_REQUIRED_FUNCTIONS(DECLARE_FUNCTION)
} functions;

#define CALL(name, ...) check_status(functions.name(__VA_ARGS__), #name)

DeviceHandle device;
StreamHandle stream;
FunctionHandle kernel;

void start() {
  void* library = open_library("libcuda.so.1");
#define FIND_FUNCTION(name, symbol, ...) \
  functions.name = reinterpret_cast<decltype(functions.name)>(find_function(library, #symbol));
  BATON_CUDA_REQUIRED_FUNCTIONS(FIND_FUNCTION)
  CALL(init, 0);
}

void open_first_gpu() {
  ContextHandle context = nullptr;
  CALL(get_device, &device, 0);
  CALL(retain_context, &context, device);
  CALL(set_context, context);
  CALL(create_stream, &stream, api::stream_non_blocking);
}

void describe() {
  char name[256] = "";
  int major = 0;
  int minor = 0;
  int version = 0;
  CALL(get_device_name, name, sizeof name, device);
  CALL(get_device_attribute, &major, api::device_major, device);
  CALL(get_device_attribute, &minor, api::device_minor, device);
  CALL(get_version, &version);
  std::printf("%s\nsm_%d%d\nCUDA %d.%d\n", name, major, minor, version / 1000, version % 1000 / 10);
}

void load(const void* image, size_t /*bytes*/) {
  ModuleHandle module = nullptr;
  CALL(load_module, &module, image, 0, nullptr, nullptr);
  CALL(get_function, &kernel, module, KERNEL_NAME);
}

void* allocate_device(size_t bytes) {
  DeviceAddress address = 0;
  CALL(allocate_device, &address, bytes);
  return reinterpret_cast<void*>(address);
}

void* allocate_pinned(size_t bytes) {
  void* address = nullptr;
  CALL(allocate_host, &address, bytes, 0);
  return address;
}

void run(const Region* region) {
  const Transfer& up = region->upload;
  const Transfer& down = region->download;
  void* arguments[KERNEL_ARGUMENTS];
  for (int i = 0; i < KERNEL_ARGUMENTS; ++i)
    arguments[i] = const_cast<uint64_t*>(&region->arguments[i]);
  if (up.bytes != 0)
    CALL(upload, reinterpret_cast<DeviceAddress>(up.to), up.from, up.bytes, stream);
  CALL(launch, kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
  if (down.bytes != 0)
    CALL(download, down.to, reinterpret_cast<DeviceAddress>(down.from), down.bytes, stream);
  CALL(wait_for_stream, stream);
}

}  // namespace

extern "C" const Driver cuda_driver = {start,           open_first_gpu,  describe, load,
                                       allocate_device, allocate_pinned, run};

}  // namespace baton::cuda
