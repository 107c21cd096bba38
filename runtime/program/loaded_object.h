// Which executable or shared library an address lies in.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace baton {

struct LoadedObject {
  std::uintptr_t base = 0;
  std::string path;  // Empty for the executable.

  bool operator==(const LoadedObject&) const = default;
};

// Held during a search and across fork: a child would inherit the loader's own lock as taken.
inline constinit std::mutex loaded_objects_mutex;

// Unlike dladdr, this does not wait for a dlopen that is running constructors on another thread.
std::optional<LoadedObject> find_loaded_object(const void* address);

struct AddressRange {
  std::uintptr_t begin;
  std::uintptr_t end;
};

// Grows whenever an object is loaded.
std::uint64_t count_of_loads();

// The segments of all loaded objects that cannot be written, in address order.
std::vector<AddressRange> list_read_only_ranges();

}  // namespace baton
