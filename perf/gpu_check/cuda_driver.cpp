// A region as hand-written calls to the CUDA Driver API.
#include <dlfcn.h>

#include <cstdio>

#include "perf/gpu_check/cuda_calls.h"

namespace baton::cuda {
namespace {

DeviceHandle device;
FunctionHandle region_kernel;
FunctionHandle stencil_kernel;
StreamHandle lane_streams[LANES];

void start() {
  void* library = open_library("libcuda.so.1");
#define FIND_FUNCTION(name, symbol, ...) \
  calls.name = reinterpret_cast<decltype(calls.name)>(dlsym(library, #symbol));
  BATON_CUDA_REQUIRED_FUNCTIONS(FIND_FUNCTION)
  BATON_CUDA_TECHNIQUE_FUNCTIONS(FIND_FUNCTION)
  BATON_CUDA_CALL(init, 0);
}

void open_first_gpu() {
  BATON_CUDA_CALL(get_device, &device, 0);
  BATON_CUDA_CALL(retain_context, &context, device);
  BATON_CUDA_CALL(set_context, context);
  BATON_CUDA_CALL(create_stream, &stream, api::stream_non_blocking);
}

void describe() {
  char name[256] = "";
  int major = 0;
  int minor = 0;
  int version = 0;
  BATON_CUDA_CALL(get_device_name, name, sizeof name, device);
  BATON_CUDA_CALL(get_device_attribute, &major, api::device_major, device);
  BATON_CUDA_CALL(get_device_attribute, &minor, api::device_minor, device);
  BATON_CUDA_CALL(get_version, &version);
  std::printf("%s\nsm_%d%d\nCUDA %d.%d\n", name, major, minor, version / 1000, version % 1000 / 10);
}

void load(const void* image, size_t /*bytes*/) {
  BATON_CUDA_CALL(load_module, &module, image, 0, nullptr, nullptr);
  BATON_CUDA_CALL(get_function, &region_kernel, module, KERNEL_NAME);
  BATON_CUDA_CALL(get_function, &stencil_kernel, module, STENCIL_NAME);
}

void* allocate_device(size_t bytes) {
  DeviceAddress address = 0;
  BATON_CUDA_CALL(allocate_device, &address, bytes);
  return reinterpret_cast<void*>(address);
}

void* allocate_pinned(size_t bytes) {
  void* address = nullptr;
  BATON_CUDA_CALL(allocate_host, &address, bytes, 0);
  return address;
}

void run(const Region* region) {
  queue_region(*region);
  BATON_CUDA_CALL(wait_for_stream, stream);
}

void launch_one_thread(FunctionHandle kernel, const uint64_t* values, StreamHandle into) {
  void* arguments[KERNEL_ARGUMENTS];
  for (int i = 0; i < KERNEL_ARGUMENTS; ++i) arguments[i] = const_cast<uint64_t*>(&values[i]);
  BATON_CUDA_CALL(launch, kernel, 1, 1, 1, 1, 1, 1, 0, into, arguments, nullptr);
}

void queue_chain(const Chain* chain) {
  StreamHandle& lane = lane_streams[chain->lane];
  if (!lane) BATON_CUDA_CALL(create_stream, &lane, api::stream_non_blocking);
  queue_upload(chain->upload, lane);
  for (int i = 0; i < chain->launches; ++i)
    launch_one_thread(chain->is_stencil ? stencil_kernel : region_kernel, chain->arguments[i],
                      lane);
  queue_download(chain->download, lane);
}

void wait_for_chain(const Chain* chain) {
  BATON_CUDA_CALL(wait_for_stream, lane_streams[chain->lane]);
}

}  // namespace

void queue_upload(const Transfer& upload, StreamHandle into) {
  if (upload.bytes != 0)
    BATON_CUDA_CALL(upload, address_of(upload.to), upload.from, upload.bytes, into);
}

void queue_kernel(const Region& region) {
  launch_one_thread(region_kernel, region.arguments, stream);
}

void queue_download(const Transfer& download, StreamHandle into) {
  if (download.bytes != 0)
    BATON_CUDA_CALL(download, download.to, address_of(download.from), download.bytes, into);
}

void queue_region(const Region& region) {
  queue_upload(region.upload);
  queue_kernel(region);
  queue_download(region.download);
}

extern "C" const Driver cuda_driver = {start,           open_first_gpu,  describe, load,
                                       allocate_device, allocate_pinned, run,      queue_chain,
                                       wait_for_chain,  techniques};

}  // namespace baton::cuda
