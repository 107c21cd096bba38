#include "plugins/host/host_plugin.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "baton/elf.h"
#include "plugins/host/host_module.h"
#include "plugins/host/host_queue.h"

namespace baton::host {
namespace {

constexpr std::size_t device_count = 4;
constexpr std::size_t huge_page_bytes = 2 << 20;

// For an alignment beyond a page's, this maps more than is needed and gives the two ends back.
Result<void*> map_pages(std::size_t size, std::size_t alignment) {
  const std::size_t page = getpagesize();
  const std::size_t padding = alignment > page ? alignment - page : 0;
  if (size > SIZE_MAX - padding)
    return fail(ErrorKind::out_of_resources, "no machine has that much memory");
  void* mapped =
      mmap(nullptr, size + padding, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED)
    return fail(ErrorKind::out_of_resources, "mmap failed: {}", std::strerror(errno));
  const std::size_t before = -reinterpret_cast<std::uintptr_t>(mapped) % alignment;
  std::byte* start = static_cast<std::byte*>(mapped) + before;
  if (before > 0) munmap(mapped, before);
  if (before < padding) munmap(start + size + -size % page, padding - before);
  return start;
}

class HostDevice final : public v2::Device {
 public:
  Routes routes() const override { return {.pageable = true}; }
  NativeHandles native_handles() override { return {this, this}; }

  Result<void*> allocate(MemoryKind /*kind*/, std::size_t size, std::size_t alignment) override {
    void* address = BATON_TRY(map_pages(size, alignment));
    // As on a GPU, large buffers get large pages: they fill sooner, and miss the TLB less.
    if (size >= huge_page_bytes) madvise(address, size, MADV_HUGEPAGE);
    return address;
  }

  void release(MemoryKind /*kind*/, void* address, std::size_t size) override {
    munmap(address, size);
  }

  Result<void*> lock(void* host, std::size_t /*size*/) override { return host; }
  void unlock(void* /*host*/) override {}
  void* find_pinned(const void* /*host*/, std::size_t /*size*/) override { return nullptr; }
  Result<bool> reach(v2::Device& /*owner*/, const void* /*address*/) override { return true; }

  Result<std::unique_ptr<Module>> load(Image image) override { return load_module(image); }

  Result<std::unique_ptr<v2::Queue>> create_queue(QueueUse /*use*/) override {
    return std::make_unique<HostQueue>();
  }
};

class HostPlugin final : public v2::Plugin {
 public:
  bool recognizes(Image image) const override {
    const auto header = ElfFile::peek(image);
    return header && header->e_machine == EM_X86_64;
  }

  Result<std::vector<DeviceInfo>> discover() override {
    std::vector<DeviceInfo> devices;
    devices.reserve(device_count);
    for (std::size_t i = 0; i < device_count; ++i)
      devices.push_back({.vendor = Vendor::cpu,
                         .name = "host CPU",
                         .architecture = "x86_64",
                         .uid = fmt::format("HOST-{}", i),
                         .driver = "none",
                         .memory_bytes = std::uint64_t(sysconf(_SC_PHYS_PAGES)) * getpagesize(),
                         .reaches_pageable_memory = true,
                         .runs_in_submit = true});
    return devices;
  }

  v2::DeviceProperties properties(std::size_t /*device*/) const override {
    return {.runs_host_code = true, .batches_in_flight = max_batches_in_flight};
  }

  Result<> check_image(std::size_t /*device*/, Image image) const override {
    return check_shared_object(image);
  }

  Result<std::unique_ptr<v2::Device>> open(std::size_t /*device*/,
                                           const DeviceOptions& /*options*/) override {
    return std::make_unique<HostDevice>();
  }
};

}  // namespace

std::unique_ptr<v2::Plugin> create_plugin() { return std::make_unique<HostPlugin>(); }

}  // namespace baton::host
