// One block of device storage, and what is known of its bytes. Hold the Lock.
//
// Most of that is read off the bytes themselves, so that accesses which nobody saw still count:
//
//   nothing has set a byte    no copy has reached it, and it still holds the pattern
//   the host has changed it   the host's byte differs from what was last copied
//   a kernel has changed it   the device's byte differs from what was last copied
#pragma once

#include <memory>
#include <vector>

#include "runtime/observe/check/findings.h"
#include "runtime/observe/check/ranges.h"

namespace baton::observe::check {

// A NaN as a float and as half of a double, an integer far from zero, and no address.
inline constexpr std::uint32_t unset_pattern = 0x7ff7a5c3;

// Storage that is allocated but seldom touched must not fill the machine.
inline constexpr std::size_t max_patterned_bytes = std::size_t{256} << 20;

using FindBytes = std::byte* (*)(std::uint64_t device_address);

// All ranges are of device addresses.
struct Section {
  enum class Role : std::uint8_t {
    internal,   // A region's private item, or storage that has yet to be given a role.
    mapped,     // It stands for host memory.
    allocated,  // By a routine such as omp_target_alloc.
  };

  // On the CPU: which of its pages are protected, and why.
  struct Pages {
    RangeSet armed;
    RangeSet suspect;                                  // An access to these could be a mistake.
    RangeSet unset;                                    // These may have bytes that nothing has set.
    std::map<std::uintptr_t, std::uint32_t> patience;  // Accesses to see before opening a page.
    std::size_t credit = 0;                            // Bytes that may be scanned.
    bool was_scanned = false;
  };

  struct Upload {
    Range range;
    const Place* place = nullptr;
    std::uint64_t launches_before = 0;
  };

  Range reserved;                  // An access in here belongs to this section.
  Range usable;                    // The part of that with memory behind it.
  Range bytes;                     // The part of that which the program may use.
  std::uintptr_t view_offset = 0;  // From a device address to where the host finds its byte.
  FindBytes find_bytes = nullptr;  // On the simulator.
  bool is_protectable = false;

  Role role = Role::internal;
  Subject subject;
  std::uintptr_t host = 0;
  const Place* released_at = nullptr;
  bool is_released = false;
  bool is_inherited = false;  // From the parent process.
  bool is_exposed = false;    // The program has its device address, and may give it to anybody.
  bool is_used = false;       // A kernel has touched it, or may have.
  bool is_written = false;    // By a kernel.
  std::uint32_t references = 0;
  std::uint32_t running_kernels = 0;
  const Place* last_kernel = nullptr;
  const Place* last_copy = nullptr;
  bool was_downloaded_last = false;
  Upload last_upload;
  std::vector<std::weak_ptr<Section>> pointees;  // Of the pointers that are attached in it.

  RangeSet given;     // A copy has set these.
  RangeSet mirrored;  // The last copy left these equal on both sides.
  Pages pages;

  // The simulator takes its memory with it when it shuts down, which may be before the program
  // ends.
  bool has_memory() const { return !find_bytes || find_bytes(bytes.begin); }

  std::byte* view(std::uintptr_t address) const {
    return reinterpret_cast<std::byte*>(address + view_offset);
  }
  std::uintptr_t host_address(std::uintptr_t address) const {
    return host + (address - bytes.begin);
  }

  // Only its mirrored bytes mean anything.
  std::byte* last_copied(std::uintptr_t address) const {
    return last_copied_.get() + (address - bytes.begin);
  }
  void mirror(Range range, const void* values);
  void forget_contents();

  Range patterned() const { return bytes.within(Range::at(bytes.begin, max_patterned_bytes)); }
  void fill_with_pattern(Range range) const;
  bool holds_pattern(Range range) const;
  bool is_unset(Range range) const;
  bool is_wholly_unset() const { return given.empty() && !is_written; }

  // Whether the device has what the host had, and the host has something else by now.
  bool is_stale(Range range) const;

  Finding finding(Kind kind, const Place* place, Range range) const {
    return {kind, place, subject, static_cast<std::int64_t>(range.begin - bytes.begin),
            static_cast<std::int64_t>(range.end - bytes.begin)};
  }

 private:
  std::unique_ptr<std::byte[]> last_copied_;
};

// All sections, among them those that have been released and whose addresses are held back.
class Sections {
 public:
  void insert(const std::shared_ptr<Section>& section) {
    by_address_.emplace(section->reserved.begin, section);
  }
  void erase(const Section& section) { by_address_.erase(section.reserved.begin); }

  // The one whose reserved range holds the address, or null.
  std::shared_ptr<Section> around(std::uintptr_t address) const;
  std::shared_ptr<Section> live_around(std::uintptr_t address) const {
    auto section = around(address);
    return section && !section->is_released ? section : nullptr;
  }

  template <class Visitor>
  void for_each_live(Visitor visit) const {
    for (const auto& [address, section] : by_address_)
      if (!section->is_released) visit(*section);
  }

 private:
  std::map<std::uintptr_t, std::shared_ptr<Section>> by_address_;
};

Sections& sections();

}  // namespace baton::observe::check
