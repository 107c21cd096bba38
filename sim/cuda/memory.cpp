#include "sim/cuda/memory.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <fstream>
#include <sstream>

#include "sim/core/choices.h"
#include "sim/core/counters.h"
#include "sim/core/failures.h"
#include "sim/cuda/stream.h"

namespace baton::sim::cuda {
namespace {

// Block::tag. The core's kind of block says only that each is at its own address.
enum Tag { kRegistered, kDeviceMemory, kPinned, kManaged };

constexpr uint32_t kEveryDevice = ~uint32_t{0};
// The driver's staging buffer takes a pageable upload of this size whole.
constexpr uint64_t kLargestStagedUpload = 64 << 10;

std::map<uint64_t, uint64_t>& global_sizes() {
  static auto& instance = *new std::map<uint64_t, uint64_t>;
  return instance;
}

// The first byte of each registered range.
std::set<uint64_t>& registered_starts() {
  static auto& instance = *new std::set<uint64_t>;
  return instance;
}

uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

// What the driver knows of an address. It tracks bytes, not pages.
struct Range {
  uint64_t start = 0;
  uint64_t size = 0;             // 0 for pageable memory.
  std::shared_ptr<Block> block;  // Null for that, and for a module's global.

  bool holds(uint64_t address, uint64_t length) const {
    return address - start < size && length <= size - (address - start);
  }
  bool is(Tag tag) const { return block && block->tag == tag; }
  bool is_on_device() const { return is(kDeviceMemory) || (size != 0 && !block); }
};

Range range_at(uint64_t address) {
  const auto locks = address_space().find_locks(address);
  if (const auto block = locks.empty() ? address_space().find(address) : locks.front()) {
    const Range range{block->requested_address, block->requested_size, block};
    if (range.holds(address, 1)) return range;
  }
  if (const auto after = global_sizes().upper_bound(address); after != global_sizes().begin()) {
    const Range range{std::prev(after)->first, std::prev(after)->second};
    if (range.holds(address, 1)) return range;
  }
  return {};
}

void protect(uint64_t address, uint64_t size, bool is_open) {
  const uint64_t first_page = address & -kPageSize;
  if (mprotect(reinterpret_cast<void*>(first_page), address + size - first_page,
               is_open ? PROT_READ | PROT_WRITE : PROT_NONE) != 0)
    stop("cannot change the protection of simulated device memory");
}

Status allocate(Context& context, Tag tag, size_t size, void* result) {
  if (size == 0) return InvalidValue;
  if (is_exhausted(Failure::Memory)) return OutOfMemory;
  const int owner = tag == kDeviceMemory ? context.device : kHost;
  const auto block = address_space().allocate(MemoryKind::Pinned, owner, size, tag);
  if (!block) return OutOfMemory;
  count(Counter::allocations);
  if (tag == kDeviceMemory) {
    // A kernel that is running may be told the address, as a device's malloc is.
    protect(block->address, block->size, context.memory_is_open);
    context.device_memory.insert(block);
  }
  std::memcpy(result, &block->address, sizeof block->address);
  return Success;
}

// The driver may synchronize here, but need not: so it waits, and yet a block that an unfinished
// copy uses breaks a rule.
Status release(Context& current, const Range& range) {
  Context& context = range.is(kDeviceMemory) ? context_of(range.block->owner) : current;
  if (range.block->users == 0 && wait_if_busy(context) != Success) return context.sticky_error;
  if (context.sticky_error != Success) return context.sticky_error;
  context.device_memory.erase(range.block);
  if (range.is(kRegistered)) registered_starts().erase(range.start);
  address_space().release(range.block);
  count(range.is(kRegistered) ? Counter::unlocks : Counter::frees);
  return Success;
}

bool overlaps_a_registration(uint64_t address, uint64_t size) {
  const bool whole_pages = seed_has("ranges that share a page overlap");
  for (uint64_t page = address & -kPageSize; page < address + size; page += kPageSize) {
    const auto block = address_space().find(page);
    if (block && (whole_pages || block->tag != kRegistered ||
                  (block->requested_address < address + size &&
                   address < block->requested_address + block->requested_size)))
      return true;
  }
  return range_at(address).size != 0 || range_at(address + size - 1).size != 0;
}

bool has_read_only_page(uint64_t address, uint64_t size) {
  std::ifstream mappings("/proc/self/maps");
  for (std::string line; std::getline(mappings, line);) {
    uint64_t start = 0, end = 0;
    char dash = 0, readable = 0, writable = 0;
    std::istringstream(line) >> std::hex >> start >> dash >> end >> readable >> writable;
    if (start < address + size && address < end && writable != 'w') return true;
  }
  return false;
}

// One side of a copy.
struct End {
  uint64_t address;
  Range range = range_at(address);

  void* pointer() const { return reinterpret_cast<void*>(address); }
  void set_open(uint64_t size, bool is_open) const {
    if (range.is(kDeviceMemory) && (is_open || !context_of(range.block->owner).memory_is_open))
      protect(address, size, is_open);
  }
};

// With `staged`, the source was read during the call.
Mark enqueue_copy(const std::shared_ptr<Stream>& stream, const End& to, const End& from,
                  uint64_t size, std::string staged = {}) {
  count(Counter::engine_copies);
  count(Counter::bytes_copied, size);
  trace("copy device={} engine={}2{} bytes={}", end_of(*stream).context->device,
        from.range.is_on_device() ? 'd' : 'h', to.range.is_on_device() ? 'd' : 'h', size);
  Operation copy{[to, from, size, staged = std::move(staged)] {
    for (const End* end : {&to, &from}) end->set_open(size, true);
    std::memcpy(to.pointer(), staged.empty() ? from.pointer() : staged.data(), size);
    for (const End* end : {&to, &from}) end->set_open(size, false);
    return Step::Advanced;
  }};
  copy.uses.emplace_back(to.range.block);
  copy.uses.emplace_back(from.range.block);
  copy.is_lazy = true;
  return enqueue(stream, std::move(copy));
}

enum class Direction { Upload, Download };
enum class Timing { Asynchronous, Synchronous };

Status copy_with_host(const Call& call, Direction direction, const End& device, const End& host,
                      uint64_t size, const void* stream_handle, Timing timing) {
  const auto stream = stream_for(call, stream_handle);
  if (size == 0) return Success;
  const bool is_pageable = host.range.size == 0;
  if (host.range.is_on_device() || (is_pageable && !host_has_mapped(host.address, size)))
    violation("bad-host-pointer", "{} got {} bytes at {:#x}, which are not host memory",
              call.function(), size, host.address);
  if (!device.range.holds(device.address, size)) return InvalidValue;
  // The host side must be pinned whole, or not at all.
  if (!is_pageable && !host.range.holds(host.address, size)) return InvalidValue;
  if (const auto next = registered_starts().upper_bound(host.address);
      next != registered_starts().end() && *next - host.address < size)
    return InvalidValue;

  const bool uploads = direction == Direction::Upload;
  const bool is_asynchronous = timing == Timing::Asynchronous;
  if (is_asynchronous && is_pageable && uploads && size <= kLargestStagedUpload) {
    const Status status = wait_for(end_of(*stream), Visibility::Hidden);
    if (status == Success)
      enqueue_copy(stream, device, host, size, {static_cast<char*>(host.pointer()), size});
    return status;
  }
  const Mark done = enqueue_copy(stream, uploads ? device : host, uploads ? host : device, size);
  if (!is_asynchronous) return wait_for(done, Visibility::Plain);
  if (!is_pageable) return Success;
  // That such a download blocks is no promise. It counts as a wait all the same.
  const bool returns_early = !uploads && seed_has("pageable downloads return early", 3);
  return wait_for(returns_early ? Mark{done.context} : done, Visibility::Hidden);
}

Status copy_on_devices(const Call& call, const End& to, const End& from, uint64_t size,
                       const void* stream_handle) {
  const auto stream = stream_for(call, stream_handle);
  if (size == 0) return Success;
  if (!to.range.holds(to.address, size) || !from.range.holds(from.address, size))
    return InvalidValue;
  if (to.address < from.address + size && from.address < to.address + size)
    violation("overlapping-copy", "{} copies {} bytes from {:#x} to {:#x}", call.function(), size,
              from.address, to.address);
  enqueue_copy(stream, to, from, size);
  return Success;
}

template <class Value>
void store(void* destination, Value value) {
  std::memcpy(destination, &value, sizeof value);
}

// The kernel places the real driver's pinned pages by the policy of the thread that asks for them.
bool thread_prefers_devices_node() {
  std::array<unsigned long, 16> nodes{};
  return syscall(SYS_get_mempolicy, nullptr, nodes.data(), sizeof nodes * 8, nullptr, 0) == 0 &&
         nodes[0] == 1UL << kNumaNode;
}

}  // namespace

void set_memory_open(const Context& context, bool is_open) {
  for (int device = 0; device < settings().device_count; ++device) {
    Context& owner = context_of(device);
    if (&owner != &context && (context.peers & device_bit(device)) == 0) continue;
    if (owner.sticky_error != Success) continue;  // A failed kernel's threads may still be running.
    owner.memory_is_open = is_open;
    for (const auto& block : owner.device_memory) protect(block->address, block->size, is_open);
  }
}

void free_device_memory(Context& context) {
  for (const auto& block : std::exchange(context.device_memory, {})) address_space().release(block);
}

bool is_device_memory(uint64_t address) {
  const auto block = address_space().find(address);
  return block && block->tag == kDeviceMemory;
}

bool device_can_address(uint64_t address, uint64_t size) {
  return range_at(address).holds(address, size);
}

void add_global(const void* address, uint64_t size) { global_sizes()[address_of(address)] = size; }
void remove_global(const void* address) { global_sizes().erase(address_of(address)); }

BATON_SIM_EXPORT cuMemAlloc_v2(uint64_t* address, size_t size) {
  BATON_SIM_ENTER(Context);
  return allocate(call.context(), kDeviceMemory, size, address);
}

BATON_SIM_EXPORT cuMemAllocManaged(uint64_t* address, size_t size, unsigned flags) {
  BATON_SIM_ENTER(Context);
  if (flags != 1 && flags != 2) return InvalidValue;
  return allocate(call.context(), kManaged, size, address);
}

BATON_SIM_EXPORT cuMemHostAlloc(void** address, size_t size, unsigned flags) {
  BATON_SIM_ENTER(Context);
  if (thread_prefers_devices_node()) count(Counter::near_allocations);
  return flags > 7 ? InvalidValue : allocate(call.context(), kPinned, size, address);
}

BATON_SIM_EXPORT cuMemAllocHost_v2(void** address, size_t size) {
  BATON_SIM_ENTER(Context);
  return allocate(call.context(), kPinned, size, address);
}

BATON_SIM_EXPORT cuMemFree_v2(uint64_t address) {
  BATON_SIM_ENTER(Context);
  if (address == 0) return Success;
  const Range range = range_at(address);
  if (range.start != address || !(range.is(kDeviceMemory) || range.is(kManaged)))
    violation("invalid-free", "cuMemFree got {:#x}, which is no device or managed allocation",
              address);
  return release(call.context(), range);
}

BATON_SIM_EXPORT cuMemFreeHost(void* address) {
  BATON_SIM_ENTER(Context);
  if (address == nullptr) return Success;
  const Range range = range_at(address_of(address));
  if (range.start != address_of(address) || !range.is(kPinned))
    violation("invalid-free", "cuMemFreeHost got {}, which is no pinned allocation", address);
  return release(call.context(), range);
}

BATON_SIM_EXPORT cuMemHostRegister_v2(void* address, size_t size, unsigned flags) {
  BATON_SIM_ENTER(Context);
  if (size == 0 || flags > 15 || !host_has_mapped(address_of(address), size)) return InvalidValue;
  // Such pages need a flag that these devices, like some real ones, do not support.
  constexpr unsigned kReadOnly = 8;
  if ((flags & kReadOnly) != 0) return NotSupported;
  if (has_read_only_page(address_of(address), size)) return InvalidValue;
  const bool overlaps = overlaps_a_registration(address_of(address), size);
  if (overlaps || is_exhausted(Failure::Locks) || (seed_has("refuses locks", 4) && chance(2))) {
    count(Counter::refused_locks);
    return overlaps ? AlreadyRegistered : OutOfMemory;
  }
  address_space().lock(address, size, kEveryDevice, /*aliased=*/false);
  registered_starts().insert(address_of(address));
  count(Counter::locks);
  return Success;
}

BATON_SIM_EXPORT cuMemHostUnregister(void* address) {
  BATON_SIM_ENTER(Context);
  const Range range = range_at(address_of(address));
  if (range.start != address_of(address) || !range.is(kRegistered)) return NotRegistered;
  return release(call.context(), range);
}

BATON_SIM_EXPORT cuPointerGetAttributes(unsigned count, const int* attributes, void** values,
                                        uint64_t address) {
  enum { kMemoryType = 2, kIsManaged = 8, kRangeStart = 11, kRangeSize = 12 };
  enum : unsigned { kNoType, kHostType, kDeviceType };
  BATON_SIM_ENTER(Driver);
  const Range range = range_at(address);
  const bool is_device_type = range.is_on_device() || range.is(kManaged);
  for (unsigned index = 0; index < count; ++index) {
    void* value = values[index];
    if (attributes[index] == kMemoryType)
      store(value, range.size == 0 ? kNoType : is_device_type ? kDeviceType : kHostType);
    else if (attributes[index] == kIsManaged)
      store(value, unsigned{range.is(kManaged)});
    else if (attributes[index] == kRangeStart)
      store(value, range.start);
    else if (attributes[index] == kRangeSize)
      store(value, range.size);
    else
      stop(fmt::format("pointer attribute {} is not simulated", attributes[index]));
  }
  return Success;
}

BATON_SIM_EXPORT cuMemcpyHtoD_v2(uint64_t to, const void* from, size_t size) {
  BATON_SIM_ENTER(Context);
  return copy_with_host(call, Direction::Upload, {to}, {address_of(from)}, size, nullptr,
                        Timing::Synchronous);
}

BATON_SIM_EXPORT cuMemcpyDtoH_v2(void* to, uint64_t from, size_t size) {
  BATON_SIM_ENTER(Context);
  return copy_with_host(call, Direction::Download, {from}, {address_of(to)}, size, nullptr,
                        Timing::Synchronous);
}

BATON_SIM_EXPORT cuMemcpyHtoDAsync_v2(uint64_t to, const void* from, size_t size, void* stream) {
  BATON_SIM_ENTER(Context);
  return copy_with_host(call, Direction::Upload, {to}, {address_of(from)}, size, stream,
                        Timing::Asynchronous);
}

BATON_SIM_EXPORT cuMemcpyDtoHAsync_v2(void* to, uint64_t from, size_t size, void* stream) {
  BATON_SIM_ENTER(Context);
  return copy_with_host(call, Direction::Download, {from}, {address_of(to)}, size, stream,
                        Timing::Asynchronous);
}

// Each attribute begins with the order in which the source may be read.
BATON_SIM_EXPORT cuMemcpyBatchAsync_v2(const uint64_t* to, const uint64_t* from,
                                       const size_t* sizes, size_t count, const int* attributes,
                                       const size_t* first_copies, size_t attribute_count,
                                       void* stream) {
  constexpr int kStreamOrder = 1;
  BATON_SIM_ENTER(Context);
  if (stream == nullptr || attribute_count == 0 || first_copies[0] != 0) return InvalidValue;
  if (attribute_count != 1 || *attributes != kStreamOrder)
    stop("only batches that read their sources in stream order are simulated");
  for (size_t index = 0; index < count; ++index) {
    const End target{to[index]}, source{from[index]};
    const bool uploads = target.range.is_on_device();
    const Status status = copy_with_host(call, uploads ? Direction::Upload : Direction::Download,
                                         uploads ? target : source, uploads ? source : target,
                                         sizes[index], stream, Timing::Asynchronous);
    if (status != Success) return status;
  }
  return Success;
}

BATON_SIM_EXPORT cuMemsetD8Async(uint64_t address, unsigned char value, size_t size, void* handle) {
  BATON_SIM_ENTER(Context);
  const auto stream = stream_for(call, handle);
  const End to{address};
  if (size == 0) return Success;
  if (!to.range.holds(address, size)) return InvalidValue;
  Operation fill{[to, value, size] {
    to.set_open(size, true);
    std::memset(to.pointer(), value, size);
    to.set_open(size, false);
    return Step::Advanced;
  }};
  fill.uses.emplace_back(to.range.block);
  fill.is_lazy = true;
  enqueue(stream, std::move(fill));
  return Success;
}

BATON_SIM_EXPORT cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t size, void* stream) {
  BATON_SIM_ENTER(Context);
  return copy_on_devices(call, {to}, {from}, size, stream);
}

BATON_SIM_EXPORT cuMemcpyPeerAsync(uint64_t to, const void* to_context, uint64_t from,
                                   const void* from_context, size_t size, void* stream) {
  BATON_SIM_ENTER(Context);
  for (const auto& [address, handle] : {std::pair(to, to_context), std::pair(from, from_context)}) {
    const Context* context = find_context(handle);
    if (context == nullptr) return InvalidContext;
    if (const Range range = range_at(address);
        range.is(kDeviceMemory) && range.block->owner != context->device)
      violation("wrong-context", "cuMemcpyPeerAsync got {:#x} of device {} as memory of device {}",
                address, range.block->owner, context->device);
  }
  count(Counter::peer_copies);
  return copy_on_devices(call, {to}, {from}, size, stream);
}

}  // namespace baton::sim::cuda
