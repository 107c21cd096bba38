#include "runtime/program/loaded_object.h"

#include <link.h>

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

}  // namespace baton
