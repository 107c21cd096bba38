// The CUDA driver as the hand-written regions call it, and the objects that they share.
#pragma once

#include "perf/gpu_check/driver.h"
#include "plugins/cuda/driver_api.h"

struct CUgraph_st;
struct CUgraphExec_st;
struct CUmemcpyAttributes_st;

// Beyond the plugin's lists, and checked against cuda.h like them. Older drivers lack some.
#define BATON_CUDA_TECHNIQUE_FUNCTIONS(X)                                                         \
  X(copy_batch, cuMemcpyBatchAsync_v2, DeviceAddress*, DeviceAddress*, std::size_t*, std::size_t, \
    CUmemcpyAttributes_st*, std::size_t*, std::size_t, StreamHandle)                              \
  X(begin_capture, cuStreamBeginCapture_v2, StreamHandle, int)                                    \
  X(end_capture, cuStreamEndCapture, StreamHandle, CUgraph_st**)                                  \
  X(instantiate_graph, cuGraphInstantiateWithFlags, CUgraphExec_st**, CUgraph_st*,                \
    unsigned long long)                                                                           \
  X(launch_graph, cuGraphLaunch, CUgraphExec_st*, StreamHandle)

#define BATON_CUDA_CALL(name, ...) \
  check_status(calls.name ? calls.name(__VA_ARGS__) : api::error_not_found, #name)

namespace baton::cuda {

struct Calls {
#define BATON_DECLARE_CALL(name, symbol, ...) Status (*name)(__VA_ARGS__);
  BATON_CUDA_REQUIRED_FUNCTIONS(BATON_DECLARE_CALL)
  BATON_CUDA_TECHNIQUE_FUNCTIONS(BATON_DECLARE_CALL)
#undef BATON_DECLARE_CALL
};

inline Calls calls;
inline ContextHandle context;
inline StreamHandle stream;
inline ModuleHandle module;

inline DeviceAddress address_of(const void* pointer) {
  return reinterpret_cast<DeviceAddress>(pointer);
}

// These put a part of the region, or all three, into the stream.
void queue_upload(const Transfer& upload, StreamHandle into = stream);
void queue_kernel(const Region& region);
void queue_download(const Transfer& download, StreamHandle into = stream);
void queue_region(const Region& region);

extern const Technique techniques[];

}  // namespace baton::cuda
