#include "runtime/construct/bare_storage.h"

namespace baton {
namespace {

// From clang 22, an item for attaching `p` follows that of `p[0:n]`.
bool is_one_range(const abi::MapArrays& arrays, std::uint64_t allowed_type) {
  return (arrays.count == 1 || (arrays.count == 2 && arrays.types[1] == abi::map::attach)) &&
         !(arrays.types[0] & ~allowed_type) && arrays.sizes[0] > 0 && !arrays.mappers;
}

}  // namespace

[[gnu::noinline, gnu::flatten]] bool try_map_bare_storage(TargetDevice& device,
                                                          const abi::MapArrays& arrays) {
  // Part of a struct or array would have to keep its alignment.
  if (!is_one_range(arrays, 0) || arrays.bases[0] != arrays.begins[0] || device.is_unified())
    return false;
  const auto begin = reinterpret_cast<std::uintptr_t>(arrays.begins[0]);
  const auto size = static_cast<std::size_t>(arrays.sizes[0]);

  MappingTable::Locked table(device.table());
  if (table.find(begin, size)) return false;
  if (arrays.count == 2) {
    const auto pointer = reinterpret_cast<std::uintptr_t>(arrays.bases[1]);
    if (pointer - begin < size || table.find(pointer, sizeof(void*))) return false;
  }
  const auto storage = device.context().memory(MemoryKind::device).allocate(size);
  if (!storage) return false;
  Entry& entry = table.insert(
      {begin, begin + size, begin, *storage, arrays.names ? arrays.names[0] : nullptr});
  entry.count = 1;
  table.update_openness(entry);
  return true;
}

[[gnu::noinline, gnu::flatten]] bool try_unmap_bare_storage(TargetDevice& device,
                                                            const abi::MapArrays& arrays) {
  if (!is_one_range(arrays, abi::map::remove)) return false;
  const auto begin = reinterpret_cast<std::uintptr_t>(arrays.begins[0]);
  const auto size = static_cast<std::size_t>(arrays.sizes[0]);

  MappingTable::Locked table(device.table());
  Entry* entry = table.find(begin, size);
  if (!entry || !entry->contains(begin, size) || !entry->is_open() || entry->is_permanent() ||
      entry->hold_count > 0 || (entry->count > 1 && arrays.types[0] != abi::map::remove))
    return false;
  table.revoke(*entry);
  return true;
}

}  // namespace baton
