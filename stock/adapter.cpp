#include "stock/adapter.h"

#include "common/backend/device_rules.h"
#include "common/base/report.h"
#include "stock/slot.h"

namespace baton::rtl::adapter {
namespace {

Status status_of(std::string_view what, const Result<>& result) {
  if (result) return Status::success;
  report(fmt::format("error: {}: {}", what, result.error().message));
  return Status::failure;
}

// Calls action(StockDevice&), which returns a Result<>.
template <class Action>
Status on_device(Slot& slot, std::int32_t index, std::string_view what, Action action) {
  const auto device = slot.device(index);
  const Result<> result = device ? action(**device) : Failure(device.error());
  if (result) return Status::success;
  return status_of(fmt::format("{} on device {}", what, slot.number_of(index)), result);
}

// Calls action(Stream&), which returns a Result<>, with the construct's stream.
template <class Action>
Result<> on_stream(StockDevice& device, AsyncInfo* async, Action action) {
  if (async && !device.is_synchronous()) {
    Stream* stream = async->stream;
    if (!stream) stream = &device.take_stream();
    Result<> result = action(*stream);
    async->stream.store(stream, std::memory_order_release);
    return result;
  }
  Stream& stream = device.take_stream();
  Result<> result = action(stream);
  stream.wait();
  device.give_back(stream);
  return result;
}

template <class T, class Value>
Result<> store(T* place, Result<Value> value) {
  *place = static_cast<T>(BATON_TRY(std::move(value)));
  return {};
}

}  // namespace

Slot& init_plugin(const char* name) noexcept { return Slot::named(name); }

std::int32_t number_of_devices(Slot& slot) noexcept { return slot.device_count(); }

void register_lib(Slot& slot, const abi::BinaryDescriptor& library) noexcept {
  slot.explain_misfit(library);
}

bool is_valid_binary(Slot& slot, const abi::DeviceImage& image) noexcept {
  return slot.accept(image);
}

void init_requires(Slot& slot, std::uint64_t requirements) noexcept {
  slot.set_requirements(requirements);
}

void set_device_offset(Slot& slot, std::int32_t first_number) noexcept {
  slot.set_first_number(first_number);
}

bool use_auto_zero_copy(Slot& slot, std::int32_t device) noexcept {
  return prefers_zero_copy(slot.info(device), slot.properties(device), settings());
}

void print_device_info(Slot& slot, std::int32_t device) noexcept {
  baton::print_device_info(slot.number_of(device), slot.plugin_name(), slot.info(device));
}

StockImage* load_binary(Slot& slot, std::int32_t device, const abi::DeviceImage& image) noexcept {
  StockImage* loaded = nullptr;
  on_device(slot, device, "loading an image",
            [&](StockDevice&) { return store(&loaded, slot.load_and_wait(device, image)); });
  return loaded;
}

const EntryTable* entry_table(StockImage& image) noexcept { return &image.table(); }

Status get_global(StockImage& image, const char* name, void** address) noexcept {
  return status_of("finding a variable", store(address, image.find(name)));
}

Status get_function(StockImage& image, const char* name, StockKernel** kernel) noexcept {
  return status_of("finding a kernel", store(kernel, image.find(name)));
}

void* data_alloc(Slot& slot, std::int32_t device, std::size_t size, AllocationKind kind) noexcept {
  void* address = nullptr;
  on_device(slot, device, "allocating",
            [&](StockDevice& target) { return store(&address, target.allocate(size, kind)); });
  return address;
}

Status data_delete(Slot& slot, std::int32_t device, void* address) noexcept {
  return status_of("freeing device memory", slot.release(device, address));
}

Status data_submit(Slot& slot, std::int32_t device, void* to, const void* from, std::size_t size,
                   AsyncInfo* async) noexcept {
  return on_device(slot, device, "an upload", [&](StockDevice& target) {
    return on_stream(target, async, [&](Stream& stream) {
      stream.upload(to, from, size, target.dead_bytes_after(to, size));
      return Result<>();
    });
  });
}

Status data_retrieve(Slot& slot, std::int32_t device, void* to, const void* from, std::size_t size,
                     AsyncInfo* async) noexcept {
  return on_device(slot, device, "a download", [&](StockDevice& target) {
    return on_stream(target, async, [&](Stream& stream) {
      stream.download(to, from, size);
      return Result<>();
    });
  });
}

// Stock launches destructors as it unregisters a library, which may be after the driver has gone.
Status launch_kernel(Slot& slot, std::int32_t device, const LaunchCall& call,
                     AsyncInfo* async) noexcept {
  StockKernel& kernel = *call.kernel;
  if (kernel.is_destructor && slot.has_lost_driver()) return Status::success;
  return on_device(slot, device, kernel.name, [&](StockDevice& target) {
    if (kernel.is_destructor) return kernel.image.wait_for_destructor(kernel);
    return on_stream(target, async, [&](Stream& stream) { return stream.launch(call); });
  });
}

Status data_exchange(Slot& slot, std::int32_t to_device, void* to, std::int32_t from_device,
                     const void* from, std::size_t size) noexcept {
  bool is_copied = size == 0;
  on_device(slot, to_device, "a copy from a device", [&](StockDevice& target) -> Result<> {
    StockDevice& source = *BATON_TRY(slot.device(from_device));
    return is_copied ? Result<>()
                     : store(&is_copied, target.copy_and_wait(source, {to, from, size}));
  });
  return is_copied ? Status::success : Status::failure;
}

Status synchronize(Slot& slot, std::int32_t device, AsyncInfo& async) noexcept {
  Stream* stream = async.stream.exchange(nullptr);
  if (!stream) return Status::success;
  return on_device(slot, device, "waiting", [&](StockDevice& target) {
    stream->wait();
    target.give_back(*stream);
    return Result<>();
  });
}

Status query_async(Slot& slot, std::int32_t device, AsyncInfo& async) noexcept {
  return on_device(slot, device, "polling", [&](StockDevice& target) {
    if (Stream* stream = async.stream; stream && stream->poll())
      target.give_back(*async.stream.exchange(nullptr));
    return Result<>();
  });
}

Status create_event(Slot& slot, std::int32_t device, Event** event) noexcept {
  return on_device(slot, device, "creating an event", [&](StockDevice& target) {
    *event = target.is_synchronous() ? nullptr : &target.events().take();
    return Result<>();
  });
}

Status record_event(Slot& slot, std::int32_t device, Event* event, AsyncInfo& async) noexcept {
  if (!event) return Status::success;
  return on_device(slot, device, "recording an event", [&](StockDevice& target) {
    return on_stream(target, &async, [&](Stream& stream) {
      stream.record(*event);
      return Result<>();
    });
  });
}

Status wait_event(Slot& slot, std::int32_t device, Event* event, AsyncInfo& async) noexcept {
  if (!event) return Status::success;
  return on_device(slot, device, "waiting for an event", [&](StockDevice& target) {
    return on_stream(target, &async, [&](Stream& stream) {
      stream.wait_for(*event);
      return Result<>();
    });
  });
}

Status sync_event(Event* event) noexcept {
  if (event) event->latest().end.wait();
  return Status::success;
}

Status destroy_event(Slot& slot, std::int32_t device, Event* event) noexcept {
  if (!event || slot.has_lost_driver()) return Status::success;
  return on_device(slot, device, "destroying an event", [&](StockDevice& target) {
    event->set({});
    target.events().give_back(*event);
    return Result<>();
  });
}

Status data_lock(Slot& slot, std::int32_t number, void* host, std::size_t size,
                 void** view) noexcept {
  return on_device(slot, slot.index_of(number), "locking host memory", [&](StockDevice& target) {
    const DeviceContext& context = target.context();
    return store(view, context.pins().lock_for_program(context.device(), host, size));
  });
}

Status data_unlock(Slot& slot, std::int32_t number, void* host) noexcept {
  return on_device(slot, slot.index_of(number), "unlocking host memory", [&](StockDevice& target) {
    return target.context().pins().unlock_for_program(host);
  });
}

Status init_device_info(Slot& slot, std::int32_t number, InteropHandles& handles) noexcept {
  return on_device(slot, slot.index_of(number), "interop", [&](StockDevice& target) {
    const NativeHandles native = target.context().device().native_handles();
    handles = {native.context, native.device};
    return Result<>();
  });
}

Status init_async_info(Slot& slot, std::int32_t number, InteropQueue** queue) noexcept {
  return on_device(slot, slot.index_of(number), "interop",
                   [&](StockDevice& target) { return store(queue, target.interop_queue()); });
}

}  // namespace baton::rtl::adapter
