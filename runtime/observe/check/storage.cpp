#include "runtime/observe/check/storage.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>

#include "runtime/observe/check/copies.h"
#include "runtime/observe/check/lock.h"
#include "runtime/observe/check/page_watch.h"

namespace baton::observe::check {
namespace {

constexpr std::size_t most_held_back = 1024;

class SectionSource : public BlockSource {
 public:
  Result<void*> allocate(std::size_t size, std::size_t alignment) final {
    const auto section = std::make_shared<Section>();
    if (!place(*section, size, alignment)) {
      give_back_released(0, 0);
      BATON_TRY(place(*section, size, alignment));
    }
    section->subject.size = size;
    section->fill_with_pattern(section->patterned());
    const Lock lock;
    sections().insert(section);
    return section->bytes.pointer();
  }

  void release(void* address) final {
    {
      const Lock lock;
      const auto section = sections().around(reinterpret_cast<std::uintptr_t>(address));
      page_watch().open_all(*section);
      if (section->has_memory()) note_release(*section, current_place);
      section->forget_contents();
      section->is_released = true;
      section->released_at = current_place;
      forbid(*section);
      released_.push_back(section);
      released_bytes_ += section->reserved.size();
    }
    give_back_released(most_held_back, most_bytes_held_back_);
  }

 protected:
  explicit SectionSource(std::size_t most_bytes_held_back)
      : most_bytes_held_back_(most_bytes_held_back) {}
  ~SectionSource() = default;

 private:
  // Sets the section's three ranges. Only `forbid` is called with the Lock held.
  virtual Result<> place(Section& section, std::size_t size, std::size_t alignment) = 0;
  virtual void forbid(const Section& section) = 0;
  virtual void give_back(const Section& section) = 0;

  void give_back_released(std::size_t count_to_keep, std::size_t bytes_to_keep) {
    std::vector<std::shared_ptr<Section>> leaving;
    {
      const Lock lock;
      for (; released_.size() > count_to_keep || released_bytes_ > bytes_to_keep;
           released_.pop_front()) {
        released_bytes_ -= released_.front()->reserved.size();
        sections().erase(*leaving.emplace_back(released_.front()));
      }
    }
    for (const auto& section : leaving) give_back(*section);
  }

  const std::size_t most_bytes_held_back_;
  std::deque<std::shared_ptr<Section>> released_;
  std::size_t released_bytes_ = 0;
};

class CpuSource final : public SectionSource {
 public:
  CpuSource() : SectionSource(std::size_t{64} << 30) {}

 private:
  // Each takes two or more of the 65,530 mappings that a process may have.
  static constexpr std::size_t most_guarded = 10'000;

  Result<> place(Section& section, std::size_t size, std::size_t alignment) override {
    if (guarded_count_ < most_guarded && place_between_guards(section, size, alignment)) {
      ++guarded_count_;
      return {};
    }
    void* address = nullptr;
    if (const int error = posix_memalign(&address, alignment, size))
      return fail(ErrorKind::out_of_resources, "posix_memalign failed: {}", std::strerror(error));
    section.reserved = section.usable = section.bytes = Range::at(address, size);
    section.is_used = true;
    const Lock lock;
    findings().add({Kind::unguarded, current_place, {}, 0, static_cast<std::int64_t>(size)});
    return {};
  }

  // The last whole unit of alignment ends with a page, so few bytes follow in the next.
  static bool place_between_guards(Section& section, std::size_t size, std::size_t alignment) {
    const std::size_t pages = (size + alignment + 2 * page_bytes) & -page_bytes;
    const std::size_t guard = std::clamp<std::size_t>(pages, 2 << 20, 1 << 30);
    const std::size_t reserved = pages + 2 * guard;
    void* start = mmap(nullptr, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return false;
    section.reserved = Range::at(start, reserved);
    const std::size_t whole_units = size & -alignment;
    const std::uintptr_t boundary = Range::at(section.reserved.begin + guard, whole_units)
                                        .rounded_out(std::max(alignment, page_bytes))
                                        .end;
    section.bytes = Range::at(boundary - whole_units, size);
    section.usable = section.bytes.rounded_out(page_bytes);
    if (mprotect(section.usable.pointer(), section.usable.size(), PROT_READ | PROT_WRITE) != 0) {
      munmap(start, reserved);
      return false;
    }
    if (size >= 2 << 20) madvise(start, reserved, MADV_HUGEPAGE);
    section.is_protectable = true;
    section.fill_with_pattern({section.usable.begin, section.bytes.begin});
    section.fill_with_pattern({section.bytes.end, section.usable.end});
    return true;
  }

  void forbid(const Section& section) override {
    if (!section.is_protectable) return;
    --guarded_count_;
    static_cast<void>(mmap(section.reserved.pointer(), section.reserved.size(), PROT_NONE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
  }

  void give_back(const Section& section) override {
    if (!section.is_protectable) return std::free(section.reserved.pointer());
    munmap(section.reserved.pointer(), section.reserved.size());
  }

  static constinit inline std::atomic<std::size_t> guarded_count_ = 0;  // Of all devices.
};

// The simulator shows every access, so its guards are ordinary memory.
class SimulatedSource final : public SectionSource {
 public:
  SimulatedSource(v2::Device& device, FindBytes find_bytes)
      : SectionSource(256 << 20), device_(device), find_bytes_(find_bytes) {}

 private:
  Result<> place(Section& section, std::size_t size, std::size_t alignment) override {
    const std::size_t guard = std::max<std::size_t>(alignment, 16 << 10);
    void* start = BATON_TRY(device_.allocate(MemoryKind::device, size + 2 * guard, alignment));
    section.reserved = section.usable = Range::at(start, size + 2 * guard);
    section.bytes = Range::at(section.reserved.begin + guard, size);
    section.find_bytes = find_bytes_;
    section.view_offset =
        reinterpret_cast<std::uintptr_t>(find_bytes_(section.bytes.begin)) - section.bytes.begin;
    return {};
  }

  void forbid(const Section& /*section*/) override {}

  void give_back(const Section& section) override {
    device_.release(MemoryKind::device, section.reserved.pointer(), section.reserved.size());
  }

  v2::Device& device_;
  const FindBytes find_bytes_;
};

}  // namespace

BlockSource& make_cpu_storage() { return *new CpuSource; }

BlockSource& make_simulated_storage(v2::Device& device, FindBytes find_bytes) {
  return *new SimulatedSource(device, find_bytes);
}

}  // namespace baton::observe::check
