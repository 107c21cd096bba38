// The part of the CUDA Driver API that the plugin uses, so that it builds without the toolkit.
// test/cuda/driver_api_test.cpp holds every line of these lists against cuda.h.
#pragma once

#include <cstddef>

struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUmod_st;
struct CUstream_st;
struct CUuuid_st;

namespace baton::cuda {

using Status = int;
using DeviceHandle = int;
using ContextHandle = CUctx_st*;
using EventHandle = CUevent_st*;
using FunctionHandle = CUfunc_st*;
using ModuleHandle = CUmod_st*;
using StreamHandle = CUstream_st*;
using DeviceAddress = unsigned long long;

inline constexpr std::size_t uuid_bytes = 16;

// X(our name, the name in cuda.h, value)
#define BATON_CUDA_CONSTANTS(X)                                                      \
  X(success, CUDA_SUCCESS, 0)                                                        \
  X(error_invalid_value, CUDA_ERROR_INVALID_VALUE, 1)                                \
  X(error_out_of_memory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                \
  X(error_deinitialized, CUDA_ERROR_DEINITIALIZED, 4)                                \
  X(error_ecc_uncorrectable, CUDA_ERROR_ECC_UNCORRECTABLE, 214)                      \
  X(error_peer_unsupported, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, 217)                 \
  X(error_contained, CUDA_ERROR_CONTAINED, 226)                                      \
  X(error_not_found, CUDA_ERROR_NOT_FOUND, 500)                                      \
  X(error_not_ready, CUDA_ERROR_NOT_READY, 600)                                      \
  X(error_illegal_address, CUDA_ERROR_ILLEGAL_ADDRESS, 700)                          \
  X(error_launch_timeout, CUDA_ERROR_LAUNCH_TIMEOUT, 702)                            \
  X(error_peer_already_enabled, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, 704)         \
  X(error_assert, CUDA_ERROR_ASSERT, 710)                                            \
  X(error_too_many_peers, CUDA_ERROR_TOO_MANY_PEERS, 711)                            \
  X(error_hardware_stack, CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                      \
  X(error_illegal_instruction, CUDA_ERROR_ILLEGAL_INSTRUCTION, 715)                  \
  X(error_misaligned_address, CUDA_ERROR_MISALIGNED_ADDRESS, 716)                    \
  X(error_invalid_address_space, CUDA_ERROR_INVALID_ADDRESS_SPACE, 717)              \
  X(error_invalid_pc, CUDA_ERROR_INVALID_PC, 718)                                    \
  X(error_launch_failed, CUDA_ERROR_LAUNCH_FAILED, 719)                              \
  X(error_tensor_memory_leak, CUDA_ERROR_TENSOR_MEMORY_LEAK, 721)                    \
  X(error_mps_client_terminated, CUDA_ERROR_MPS_CLIENT_TERMINATED, 810)              \
  X(error_external_device, CUDA_ERROR_EXTERNAL_DEVICE, 911)                          \
  X(device_max_block_threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)          \
  X(device_max_grid_x, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5)                        \
  X(device_max_shared, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8)           \
  X(device_warp_size, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10)                             \
  X(device_multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)            \
  X(device_integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED, 18)                           \
  X(device_pci_bus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 33)                              \
  X(device_pci_slot, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, 34)                          \
  X(device_resident_threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39) \
  X(device_pci_domain, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, 50)                        \
  X(device_numa_node, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID, 134)                         \
  X(device_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                  \
  X(device_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                  \
  X(device_pageable_access, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 88)          \
  X(device_opt_in_shared, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
  X(function_max_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                \
  X(function_static_shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                  \
  X(function_local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 3)                     \
  X(function_registers, CU_FUNC_ATTRIBUTE_NUM_REGS, 4)                               \
  X(function_max_dynamic_shared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
  X(pointer_memory_type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                        \
  X(pointer_is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                          \
  X(pointer_range_start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)                  \
  X(pointer_range_size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)                         \
  X(memory_type_host, CU_MEMORYTYPE_HOST, 1)                                         \
  X(limit_stack, CU_LIMIT_STACK_SIZE, 0)                                             \
  X(limit_heap, CU_LIMIT_MALLOC_HEAP_SIZE, 2)                                        \
  X(jit_error_log, CU_JIT_ERROR_LOG_BUFFER, 5)                                       \
  X(jit_error_log_size, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                       \
  X(stream_non_blocking, CU_STREAM_NON_BLOCKING, 1)                                  \
  X(event_sleeps, CU_EVENT_BLOCKING_SYNC, 1)                                         \
  X(event_untimed, CU_EVENT_DISABLE_TIMING, 2)                                       \
  X(attach_global, CU_MEM_ATTACH_GLOBAL, 1)                                          \
  X(host_alloc_portable, CU_MEMHOSTALLOC_PORTABLE, 1)                                \
  X(host_alloc_mapped, CU_MEMHOSTALLOC_DEVICEMAP, 2)                                 \
  X(host_register_portable, CU_MEMHOSTREGISTER_PORTABLE, 1)                          \
  X(host_register_mapped, CU_MEMHOSTREGISTER_DEVICEMAP, 2)

// X(our name, exported symbol, parameter types). All return a Status, and enumerations are ints.
// Where the symbol has a suffix, the plain name is an older function with other parameters.
#define BATON_CUDA_REQUIRED_FUNCTIONS(X)                                                           \
  X(init, cuInit, unsigned)                                                                        \
  X(get_version, cuDriverGetVersion, int*)                                                         \
  X(get_error_name, cuGetErrorName, Status, const char**)                                          \
  X(get_error_text, cuGetErrorString, Status, const char**)                                        \
  X(get_device_count, cuDeviceGetCount, int*)                                                      \
  X(get_device, cuDeviceGet, DeviceHandle*, int)                                                   \
  X(get_device_name, cuDeviceGetName, char*, int, DeviceHandle)                                    \
  X(get_device_uuid, cuDeviceGetUuid_v2, CUuuid_st*, DeviceHandle)                                 \
  X(get_device_memory, cuDeviceTotalMem_v2, std::size_t*, DeviceHandle)                            \
  X(get_device_attribute, cuDeviceGetAttribute, int*, int, DeviceHandle)                           \
  X(can_access_peer, cuDeviceCanAccessPeer, int*, DeviceHandle, DeviceHandle)                      \
  X(retain_context, cuDevicePrimaryCtxRetain, ContextHandle*, DeviceHandle)                        \
  X(release_context, cuDevicePrimaryCtxRelease_v2, DeviceHandle)                                   \
  X(set_context, cuCtxSetCurrent, ContextHandle)                                                   \
  X(wait_for_context, cuCtxSynchronize)                                                            \
  X(set_limit, cuCtxSetLimit, int, std::size_t)                                                    \
  X(enable_peer, cuCtxEnablePeerAccess, ContextHandle, unsigned)                                   \
  X(allocate_device, cuMemAlloc_v2, DeviceAddress*, std::size_t)                                   \
  X(allocate_managed, cuMemAllocManaged, DeviceAddress*, std::size_t, unsigned)                    \
  X(allocate_host, cuMemHostAlloc, void**, std::size_t, unsigned)                                  \
  X(free_device, cuMemFree_v2, DeviceAddress)                                                      \
  X(free_host, cuMemFreeHost, void*)                                                               \
  X(register_host, cuMemHostRegister_v2, void*, std::size_t, unsigned)                             \
  X(unregister_host, cuMemHostUnregister, void*)                                                   \
  X(get_pointer_attributes, cuPointerGetAttributes, unsigned, int*, void**, DeviceAddress)         \
  X(upload, cuMemcpyHtoDAsync_v2, DeviceAddress, const void*, std::size_t, StreamHandle)           \
  X(download, cuMemcpyDtoHAsync_v2, void*, DeviceAddress, std::size_t, StreamHandle)               \
  X(copy_within, cuMemcpyDtoDAsync_v2, DeviceAddress, DeviceAddress, std::size_t, StreamHandle)    \
  X(copy_from_peer, cuMemcpyPeerAsync, DeviceAddress, ContextHandle, DeviceAddress, ContextHandle, \
    std::size_t, StreamHandle)                                                                     \
  X(fill, cuMemsetD8Async, DeviceAddress, unsigned char, std::size_t, StreamHandle)                \
  X(create_stream, cuStreamCreate, StreamHandle*, unsigned)                                        \
  X(destroy_stream, cuStreamDestroy_v2, StreamHandle)                                              \
  X(query_stream, cuStreamQuery, StreamHandle)                                                     \
  X(wait_for_stream, cuStreamSynchronize, StreamHandle)                                            \
  X(make_stream_follow, cuStreamWaitEvent, StreamHandle, EventHandle, unsigned)                    \
  X(create_event, cuEventCreate, EventHandle*, unsigned)                                           \
  X(destroy_event, cuEventDestroy_v2, EventHandle)                                                 \
  X(record_event, cuEventRecord, EventHandle, StreamHandle)                                        \
  X(query_event, cuEventQuery, EventHandle)                                                        \
  X(wait_for_event, cuEventSynchronize, EventHandle)                                               \
  X(load_module, cuModuleLoadDataEx, ModuleHandle*, const void*, unsigned, int*, void**)           \
  X(unload_module, cuModuleUnload, ModuleHandle)                                                   \
  X(get_function, cuModuleGetFunction, FunctionHandle*, ModuleHandle, const char*)                 \
  X(get_global, cuModuleGetGlobal_v2, DeviceAddress*, std::size_t*, ModuleHandle, const char*)     \
  X(get_function_attribute, cuFuncGetAttribute, int*, int, FunctionHandle)                         \
  X(set_function_attribute, cuFuncSetAttribute, FunctionHandle, int, int)                          \
  X(launch, cuLaunchKernel, FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned,      \
    unsigned, unsigned, StreamHandle, void**, void**)

// Drivers before CUDA 12.4 lack the first, and those before 12.8 have the second without a suffix.
#define BATON_CUDA_OPTIONAL_FUNCTIONS(X)                                                        \
  X(get_parameter, cuFuncGetParamInfo, FunctionHandle, std::size_t, std::size_t*, std::size_t*) \
  X(elapsed_time, cuEventElapsedTime_v2, float*, EventHandle, EventHandle)

namespace api {
#define BATON_DEFINE_CONSTANT(name, cuda_name, value) inline constexpr int name = value;
BATON_CUDA_CONSTANTS(BATON_DEFINE_CONSTANT)
#undef BATON_DEFINE_CONSTANT
}  // namespace api

}  // namespace baton::cuda
