#include "sim/kfd/buffers.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "sim/core/counters.h"
#include "sim/core/failures.h"
#include "sim/core/report.h"
#include "sim/hsa/host_mappings.h"
#include "sim/kfd/machine.h"

namespace baton::sim::kfd {
namespace {

// ROCr 5.2 takes the low 32 bits of a doorbell's offset for its place among its GPU's doorbells.
constexpr uint64_t kBetweenDoorbellPages = uint64_t{1} << 32;
// Written pages take up the host's memory, so only the start of a buffer is poisoned.
constexpr uint64_t kPoisonedBytes = 256 << 10;

void* map_part_of(int file, uint64_t offset, uint64_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file,
                     static_cast<off_t>(offset));
  if (start == MAP_FAILED) return nullptr;
  madvise(start, size, MADV_DONTDUMP);
  return start;
}

bool permits(const Buffer& buffer, gfx9::Access access) {
  if (access == gfx9::Access::read) return true;
  const uint32_t needed = access == gfx9::Access::write ? KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE
                                                        : KFD_IOC_ALLOC_MEM_FLAGS_EXECUTABLE;
  return (buffer.flags & needed) != 0;
}

int refuse_lock(int error) {
  count(Counter::refused_locks);
  return error;
}

}  // namespace

Buffer::Buffer(const kfd_ioctl_alloc_memory_of_gpu_args& request, std::byte* bytes)
    : region{request.va_addr, round_up_to_page(request.size), bytes},
      flags(request.flags),
      gpu(find_gpu(request.gpu_id)) {}

Buffer::~Buffer() {
  if (!is_host_pages()) munmap(region.host, region.size);
}

bool Buffer::is_lock() const {
  return is_host_pages() && reinterpret_cast<uint64_t>(region.host) != region.base;
}

Buffers& buffers() {
  // Never destroyed: programs call a driver from their destructors.
  static Buffers& instance = *new Buffers;
  return instance;
}

Buffers::Buffers() : file_(memfd_create("baton-sim-kfd", MFD_CLOEXEC)) {
  bool is_ready = file_ >= 0 && ftruncate(file_, doorbell_offset(kMaxDevices, 0)) == 0;
  for (int gpu = 0; is_ready && gpu < machine().gpu_count; ++gpu) {
    doorbells_[gpu] = static_cast<uint64_t*>(
        map_part_of(file_, doorbell_offset(gpu, 0), kDoorbellsPerGpu * sizeof(uint64_t)));
    is_ready = doorbells_[gpu] != nullptr;
  }
  if (!is_ready) {
    stop(fmt::format("cannot create the in-memory file for the GPUs' memory: {}", strerror(errno)));
  }
}

int Buffers::open_file() const { return fcntl(file_, F_DUPFD_CLOEXEC, 0); }

bool Buffers::is_file(int descriptor) const {
  struct stat ours{}, theirs{};
  return fstat(file_, &ours) == 0 && fstat(descriptor, &theirs) == 0 &&
         ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

uint64_t Buffers::doorbell_offset(int gpu, uint32_t index) {
  return kAddressLimit + gpu * kBetweenDoorbellPages + index * sizeof(uint64_t);
}

uint64_t& Buffers::doorbell(int gpu, uint32_t index) const { return doorbells_[gpu][index]; }

std::shared_ptr<Buffer> Buffers::find(uint64_t address) const {
  auto next = buffers_.upper_bound(address);
  if (next == buffers_.begin()) return nullptr;
  const std::shared_ptr<Buffer>& buffer = (--next)->second;
  return address - buffer->region.base < buffer->region.size ? buffer : nullptr;
}

// For an address that is in no buffer.
RangeSet::Range Buffers::gap_around(uint64_t address) const {
  const auto next = buffers_.upper_bound(address);
  const uint64_t end = next == buffers_.end() ? kAddressLimit : next->first;
  if (next == buffers_.begin()) return {0, end};
  const gfx9::Region& before = std::prev(next)->second->region;
  return {before.base + before.size, end};
}

bool Buffers::overlaps_a_buffer(uint64_t address, uint64_t size) const {
  return find(address) != nullptr || gap_around(address).end - address < size;
}

int Buffers::check_request(const kfd_ioctl_alloc_memory_of_gpu_args& request) const {
  const int gpu = find_gpu(request.gpu_id);
  if (gpu < 0 || request.size == 0 || request.va_addr % kPageSize != 0 ||
      request.va_addr >= kAddressLimit || overlaps_a_buffer(request.va_addr, request.size)) {
    return EINVAL;
  }
  if ((request.flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR) != 0 &&
      request.mmap_offset != request.va_addr) {
    if (is_exhausted(Failure::Locks)) return refuse_lock(ENOMEM);
    const bool writable = (request.flags & KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE) != 0;
    const hsa::HostMapping pages = hsa::find_host_mapping(request.mmap_offset, writable);
    return pages.contains(request.mmap_offset, request.size) ? 0 : refuse_lock(EFAULT);
  }
  if (is_exhausted(Failure::Memory)) return ENOMEM;
  const bool fits = request.size <= settings().device_memory_bytes - device_bytes_[gpu];
  return fits || (request.flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM) == 0 ? 0 : ENOMEM;
}

void Buffers::count_allocation(const Buffer& buffer) {
  count(buffer.is_lock() ? Counter::locks : Counter::allocations);
  if (buffer.is_device_memory()) {
    raise_peak(Counter::peak_device_bytes, device_bytes_[buffer.gpu] += buffer.region.size);
  } else if (!buffer.is_lock()) {
    raise_peak(Counter::peak_pinned_bytes, pinned_bytes_ += buffer.region.size);
  }
}

int Buffers::allocate(kfd_ioctl_alloc_memory_of_gpu_args& request) {
  const std::lock_guard lock(mutex_);
  if (const int error = check_request(request)) return error;
  // A userptr request passes the host's address in the field that others get their offset in.
  if ((request.flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR) == 0) request.mmap_offset = request.va_addr;
  void* bytes = (request.flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR) != 0
                    ? reinterpret_cast<void*>(request.mmap_offset)
                    : map_part_of(file_, request.mmap_offset, request.size);
  if (bytes == nullptr) return ENOMEM;
  auto buffer = std::make_shared<Buffer>(request, static_cast<std::byte*>(bytes));
  if (buffer->is_device_memory()) {
    std::memset(bytes, kPoisonByte, std::min(buffer->region.size, kPoisonedBytes));
  }
  count_allocation(*buffer);
  request.handle = request.va_addr;
  buffers_.emplace(request.handle, std::move(buffer));
  return 0;
}

int Buffers::free(uint64_t handle) {
  const std::lock_guard lock(mutex_);
  const auto entry = buffers_.find(handle);
  if (entry == buffers_.end()) return EINVAL;
  const Buffer& buffer = *entry->second;
  count(buffer.is_lock() ? Counter::unlocks : Counter::frees);
  if (!buffer.is_lock()) {
    (buffer.is_device_memory() ? device_bytes_[buffer.gpu] : pinned_bytes_) -= buffer.region.size;
  }
  if (!buffer.is_host_pages()) madvise(buffer.region.host, buffer.region.size, MADV_REMOVE);
  if (buffer.has_run) ++code_generation;
  buffers_.erase(entry);
  return 0;
}

int Buffers::set_mapped(uint64_t handle, std::span<const uint32_t> gpu_ids, bool mapped) {
  const std::lock_guard lock(mutex_);
  const auto entry = buffers_.find(handle);
  if (entry == buffers_.end()) return EINVAL;
  uint32_t& mapped_to = entry->second->mapped_to;
  for (const uint32_t id : gpu_ids) {
    const int gpu = find_gpu(id);
    if (gpu < 0) return EINVAL;
    mapped_to = mapped ? mapped_to | device_bit(gpu) : mapped_to & ~device_bit(gpu);
  }
  return 0;
}

int Buffers::set_svm_attributes(const kfd_ioctl_svm_args& request) {
  const std::lock_guard lock(mutex_);
  if (!machine().has_svm) return EPERM;
  if (request.size == 0 || (request.start_addr | request.size) % kPageSize != 0) return EINVAL;
  if (overlaps_a_buffer(request.start_addr, request.size)) return refuse_lock(EADDRINUSE);
  if (!host_has_mapped(request.start_addr, request.size)) return refuse_lock(EFAULT);
  const std::span attributes(request.attrs, request.nattr);
  if (!attributes.empty() && attributes[0].type == KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE) {
    if (is_exhausted(Failure::Locks)) return refuse_lock(ENOMEM);
    count(Counter::locks);
  }
  for (const auto& [type, value] : attributes) {
    if (type == KFD_IOCTL_SVM_ATTR_NO_ACCESS) stop("withdrawing access by SVM is not simulated");
    // The other attributes say where pages should lie and how they are cached.
    if (type != KFD_IOCTL_SVM_ATTR_ACCESS && type != KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE) continue;
    const int gpu = find_gpu(value);
    if (gpu < 0) return EINVAL;
    svm_ranges_[gpu].insert({request.start_addr, request.start_addr + request.size});
  }
  return 0;
}

Reach Buffers::reach(int gpu, uint64_t address, gfx9::Access access) {
  std::unique_lock lock(mutex_);
  if (const std::shared_ptr<Buffer> buffer = find(address)) {
    if ((buffer->mapped_to & device_bit(gpu)) == 0 || !permits(*buffer, access)) return {};
    buffer->has_run |= access == gfx9::Access::execute;
    return {buffer->region, buffer};
  }
  const bool is_locked = svm_ranges_[gpu].intersects({address, address + 1});
  if (access == gfx9::Access::execute || !(xnack || is_locked)) return {};
  const RangeSet::Range gap = gap_around(address);
  const RangeSet::Range allowed = xnack ? gap : svm_ranges_[gpu].range_around(address);
  lock.unlock();

  const hsa::HostMapping pages = hsa::find_host_mapping(address, access == gfx9::Access::write);
  if (!pages.contains(address, 1)) return {};
  const uint64_t begin = std::max({gap.begin, allowed.begin, pages.begin});
  const uint64_t end = std::min({gap.end, allowed.end, pages.end});
  return {{begin, end - begin, reinterpret_cast<std::byte*>(begin)}, nullptr};
}

std::string Buffers::explain_fault(int gpu, uint64_t address) const {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<Buffer> buffer = find(address);
  if (!buffer) return fmt::format("{:#x} is neither allocated nor locked", address);
  return fmt::format("the {} bytes at {:#x} {}", buffer->region.size, buffer->region.base,
                     (buffer->mapped_to & device_bit(gpu)) == 0 ? "are not mapped for this GPU"
                                                                : "do not permit that access");
}

int Buffers::owner_of(uint64_t address) const {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<Buffer> buffer = find(address);
  return buffer && buffer->is_device_memory() ? buffer->gpu : kHost;
}

uint64_t Buffers::free_device_bytes(int gpu) const {
  const std::lock_guard lock(mutex_);
  return settings().device_memory_bytes - device_bytes_[gpu];
}

}  // namespace baton::sim::kfd
