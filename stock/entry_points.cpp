// The __tgt_rtl_* functions of one plugin name for one LLVM version, both set by the build.
//
// There is no deinit_plugin or unregister_lib. Stock 16 calls the first whenever any library is
// unregistered, and goes on using devices and that library's variables afterwards.
#include "stock/adapter.h"

using namespace baton;
using namespace baton::rtl;
using std::int32_t;
using std::int64_t;

namespace {

// Stock calls init_plugin before anything else.
Slot* slot = nullptr;

}  // namespace

BATON_EXPORT Status __tgt_rtl_init_plugin() {
  slot = &adapter::init_plugin(BATON_SLOT_NAME);
  return Status::success;
}

BATON_EXPORT int32_t __tgt_rtl_number_of_devices() { return adapter::number_of_devices(*slot); }

BATON_EXPORT int32_t __tgt_rtl_is_valid_binary(const abi::DeviceImage* image) {
  return adapter::is_valid_binary(*slot, *image);
}

// Stock 18 takes the result for a status, and earlier versions ignore it.
BATON_EXPORT int64_t __tgt_rtl_init_requires(int64_t requirements) {
  adapter::init_requires(*slot, requirements);
  return 0;
}

// Devices open on first use instead: stock 18 calls this for all of them at start-up.
BATON_EXPORT Status __tgt_rtl_init_device(int32_t /*device*/) { return Status::success; }

BATON_EXPORT void __tgt_rtl_print_device_info(int32_t device) {
  adapter::print_device_info(*slot, device);
}

#if BATON_LLVM_VERSION < 18

BATON_EXPORT Status __tgt_rtl_register_lib(const abi::BinaryDescriptor* library) {
  adapter::register_lib(*slot, *library);
  return Status::success;
}

BATON_EXPORT const EntryTable* __tgt_rtl_load_binary(int32_t device,
                                                     const abi::DeviceImage* image) {
  StockImage* loaded = adapter::load_binary(*slot, device, *image);
  return loaded ? adapter::entry_table(*loaded) : nullptr;
}

#else

BATON_EXPORT Status __tgt_rtl_load_binary(int32_t device, const abi::DeviceImage* image,
                                          StockImage** loaded) {
  *loaded = adapter::load_binary(*slot, device, *image);
  return *loaded ? Status::success : Status::failure;
}

BATON_EXPORT Status __tgt_rtl_get_global(StockImage* image, std::uint64_t /*size*/,
                                         const char* name, void** address) {
  return adapter::get_global(*image, name, address);
}

BATON_EXPORT Status __tgt_rtl_get_function(StockImage* image, const char* name,
                                           StockKernel** kernel) {
  return adapter::get_function(*image, name, kernel);
}

BATON_EXPORT Status __tgt_rtl_set_device_offset(int32_t first_number) {
  adapter::set_device_offset(*slot, first_number);
  return Status::success;
}

BATON_EXPORT int32_t __tgt_rtl_use_auto_zero_copy(int32_t device) {
  return adapter::use_auto_zero_copy(*slot, device);
}

#endif

BATON_EXPORT void* __tgt_rtl_data_alloc(int32_t device, int64_t size, void* /*host*/,
                                        AllocationKind kind) {
  return adapter::data_alloc(*slot, device, size, kind);
}

BATON_EXPORT Status __tgt_rtl_data_delete(int32_t device, void* address, AllocationKind /*kind*/) {
  return adapter::data_delete(*slot, device, address);
}

BATON_EXPORT Status __tgt_rtl_data_submit(int32_t device, void* to, void* from, int64_t size) {
  return adapter::data_submit(*slot, device, to, from, size, nullptr);
}

BATON_EXPORT Status __tgt_rtl_data_submit_async(int32_t device, void* to, void* from, int64_t size,
                                                AsyncInfo* async) {
  return adapter::data_submit(*slot, device, to, from, size, async);
}

BATON_EXPORT Status __tgt_rtl_data_retrieve(int32_t device, void* to, void* from, int64_t size) {
  return adapter::data_retrieve(*slot, device, to, from, size, nullptr);
}

BATON_EXPORT Status __tgt_rtl_data_retrieve_async(int32_t device, void* to, void* from,
                                                  int64_t size, AsyncInfo* async) {
  return adapter::data_retrieve(*slot, device, to, from, size, async);
}

// Whether there is a direct path depends on the allocation, so data_exchange finds out.
BATON_EXPORT int32_t __tgt_rtl_is_data_exchangable(int32_t /*from*/, int32_t /*to*/) { return 1; }

// Stock's only caller waits at once, so an asynchronous form would gain nothing.
BATON_EXPORT Status __tgt_rtl_data_exchange(int32_t from_device, void* from, int32_t to_device,
                                            void* to, int64_t size) {
  return adapter::data_exchange(*slot, to_device, to, from_device, from, size);
}

BATON_EXPORT Status __tgt_rtl_launch_kernel(int32_t device, StockKernel* kernel, void** bases,
                                            std::ptrdiff_t* offsets,
                                            const abi::KernelArguments* construct,
                                            AsyncInfo* async) {
  return adapter::launch_kernel(
      *slot, device, {kernel, bases, offsets, construct, BATON_LLVM_VERSION >= 18}, async);
}

BATON_EXPORT Status __tgt_rtl_synchronize(int32_t device, AsyncInfo* async) {
  return adapter::synchronize(*slot, device, *async);
}

BATON_EXPORT Status __tgt_rtl_query_async(int32_t device, AsyncInfo* async) {
  return adapter::query_async(*slot, device, *async);
}

BATON_EXPORT Status __tgt_rtl_create_event(int32_t device, Event** event) {
  return adapter::create_event(*slot, device, event);
}

BATON_EXPORT Status __tgt_rtl_record_event(int32_t device, Event* event, AsyncInfo* async) {
  return adapter::record_event(*slot, device, event, *async);
}

BATON_EXPORT Status __tgt_rtl_wait_event(int32_t device, Event* event, AsyncInfo* async) {
  return adapter::wait_event(*slot, device, event, *async);
}

BATON_EXPORT Status __tgt_rtl_sync_event(int32_t /*device*/, Event* event) {
  return adapter::sync_event(event);
}

BATON_EXPORT Status __tgt_rtl_destroy_event(int32_t device, Event* event) {
  return adapter::destroy_event(*slot, device, event);
}

BATON_EXPORT Status __tgt_rtl_data_lock(int32_t number, void* host, int64_t size, void** view) {
  return adapter::data_lock(*slot, number, host, size, view);
}

BATON_EXPORT Status __tgt_rtl_data_unlock(int32_t number, void* host) {
  return adapter::data_unlock(*slot, number, host);
}

BATON_EXPORT Status __tgt_rtl_init_device_info(int32_t number, InteropHandles* handles,
                                               const char** /*error*/) {
  return adapter::init_device_info(*slot, number, *handles);
}

BATON_EXPORT Status __tgt_rtl_init_async_info(int32_t number, InteropQueue** queue) {
  return adapter::init_async_info(*slot, number, queue);
}
