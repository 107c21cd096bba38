// What libbaton-rtl.so offers to the small libraries that LLVM's libomptarget 16 to 18 ("stock")
// opens. Each function serves the __tgt_rtl_* call of the same name, for all three versions.
//
// A function that returns a Status has printed the cause of a failure. A batch that fails on the
// device ends the program, because stock drops the status of some waits.
#pragma once

#include <atomic>

#include "common/base/compiler_abi.h"

namespace baton::rtl {

class Slot;
class Stream;
class Event;
class StockImage;
struct StockKernel;

// Stock makes one for each construct, and synchronizes or queries it until it is null again.
struct AsyncInfo {
  // Another thread may poll it. libomp orders that, but ThreadSanitizer cannot see so.
  std::atomic<Stream*> stream;
};

struct EntryTable {
  const abi::OldEntry* begin;
  const abi::OldEntry* end;
};

struct InteropHandles {
  void* context;
  void* device;
};

// Stock's AsyncInfo as the program sees it, through omp_ipr_targetsync.
struct InteropQueue {
  void* native_handle;
};

// Argument i is bases[i] + offsets[i].
struct LaunchCall {
  StockKernel* kernel;
  void* const* bases;
  const std::ptrdiff_t* offsets;
  const abi::KernelArguments* construct;
  bool has_hidden_argument;  // Clang 18's kernels take one more, first, that stock does not pass.
};

enum class AllocationKind : std::int32_t { device, host, shared, unspecified };
enum class Status : std::int32_t { success = 0, failure = -1 };

#pragma GCC visibility push(default)
namespace adapter {

// `name` is amdgpu, cuda or x86_64. May start the driver.
Slot& init_plugin(const char* name) noexcept;
std::int32_t number_of_devices(Slot& slot) noexcept;
void register_lib(Slot& slot, const abi::BinaryDescriptor& library) noexcept;
bool is_valid_binary(Slot& slot, const abi::DeviceImage& image) noexcept;
void init_requires(Slot& slot, std::uint64_t requirements) noexcept;
void set_device_offset(Slot& slot, std::int32_t first_number) noexcept;
bool use_auto_zero_copy(Slot& slot, std::int32_t device) noexcept;
void print_device_info(Slot& slot, std::int32_t device) noexcept;

// Null after a failure. Stock 16 and 17 take a table of all entries; 18 asks for each by name.
StockImage* load_binary(Slot& slot, std::int32_t device, const abi::DeviceImage& image) noexcept;
const EntryTable* entry_table(StockImage& image) noexcept;
Status get_global(StockImage& image, const char* name, void** address) noexcept;
Status get_function(StockImage& image, const char* name, StockKernel** kernel) noexcept;

void* data_alloc(Slot& slot, std::int32_t device, std::size_t size, AllocationKind kind) noexcept;
Status data_delete(Slot& slot, std::int32_t device, void* address) noexcept;

// Without an AsyncInfo, these wait.
Status data_submit(Slot& slot, std::int32_t device, void* to, const void* from, std::size_t size,
                   AsyncInfo* async) noexcept;
Status data_retrieve(Slot& slot, std::int32_t device, void* to, const void* from, std::size_t size,
                     AsyncInfo* async) noexcept;
Status launch_kernel(Slot& slot, std::int32_t device, const LaunchCall& call,
                     AsyncInfo* async) noexcept;

// Fails silently where the hardware has no direct path; stock then goes through the host.
Status data_exchange(Slot& slot, std::int32_t to_device, void* to, std::int32_t from_device,
                     const void* from, std::size_t size) noexcept;

Status synchronize(Slot& slot, std::int32_t device, AsyncInfo& async) noexcept;
Status query_async(Slot& slot, std::int32_t device, AsyncInfo& async) noexcept;

// A device that runs everything at once has only the null event.
Status create_event(Slot& slot, std::int32_t device, Event** event) noexcept;
Status record_event(Slot& slot, std::int32_t device, Event* event, AsyncInfo& async) noexcept;
Status wait_event(Slot& slot, std::int32_t device, Event* event, AsyncInfo& async) noexcept;
Status sync_event(Event* event) noexcept;
Status destroy_event(Slot& slot, std::int32_t device, Event* event) noexcept;

// For these four, stock passes the program's device number rather than the plugin's own.
Status data_lock(Slot& slot, std::int32_t number, void* host, std::size_t size,
                 void** view) noexcept;
Status data_unlock(Slot& slot, std::int32_t number, void* host) noexcept;
Status init_device_info(Slot& slot, std::int32_t number, InteropHandles& handles) noexcept;
Status init_async_info(Slot& slot, std::int32_t number, InteropQueue** queue) noexcept;

}  // namespace adapter
#pragma GCC visibility pop

}  // namespace baton::rtl
