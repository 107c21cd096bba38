#include "runtime/program/loaded_object.h"

#include <link.h>

#include <algorithm>
#include <span>

namespace baton {

std::optional<LoadedObject> find_loaded_object(const void* address) {
  struct Search {
    std::uintptr_t address;
    std::optional<LoadedObject> found;
  } search{reinterpret_cast<std::uintptr_t>(address)};

  const std::lock_guard lock(loaded_objects_mutex);
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* data) {
        auto& [wanted, found] = *static_cast<Search*>(data);
        for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum))
          if (segment.p_type == PT_LOAD &&
              wanted - (object->dlpi_addr + segment.p_vaddr) < segment.p_memsz)
            found = LoadedObject{object->dlpi_addr, object->dlpi_name};
        return found ? 1 : 0;
      },
      &search);
  return search.found;
}

std::uint64_t count_of_loads() {
  std::uint64_t count = 0;
  const std::lock_guard lock(loaded_objects_mutex);
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* found) {
        *static_cast<std::uint64_t*>(found) = object->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

std::vector<AddressRange> list_read_only_ranges() {
  std::vector<AddressRange> ranges;
  const std::lock_guard lock(loaded_objects_mutex);
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* found) {
        for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          const std::uintptr_t begin = object->dlpi_addr + segment.p_vaddr;
          // Constants that hold addresses become read-only once they have been relocated.
          if (segment.p_type == PT_GNU_RELRO ||
              (segment.p_type == PT_LOAD && !(segment.p_flags & PF_W)))
            static_cast<decltype(ranges)*>(found)->push_back({begin, begin + segment.p_memsz});
        }
        return 0;
      },
      &ranges);
  std::ranges::sort(ranges, {}, &AddressRange::end);
  return ranges;
}

}  // namespace baton
