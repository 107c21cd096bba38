#include "runtime/program/library.h"

namespace baton {
namespace {

// An old `requires` entry also starts with a null word, but is followed by a name's address.
bool has_versioned_entries(Bytes table) {
  const auto first = read_at<abi::Entry>(table, 0);
  return first && first->zero == 0 && first->version < 0x100 && first->language < 0x100 &&
         first->flags < 0x100 && table.size() % sizeof(abi::Entry) == 0;
}

Result<> add_entry(const abi::Entry& entry, Library& library) {
  namespace flag = abi::entry_flag;
  if (entry.flags & ~flag::known)
    return fail("offload entry {} has flags {:#x}, which Baton does not know", entry.name,
                entry.flags);
  if (entry.flags & flag::requirements) {
    library.requirements |= entry.data;
  } else if (entry.flags & flag::constructor) {
    library.constructors.emplace_back(entry.name);
  } else if (entry.flags & flag::destructor) {
    library.destructors.emplace_back(entry.name);
  } else if (entry.flags & flag::indirect) {
    library.indirect_functions.push_back({entry.address, entry.name});
  } else if (entry.flags & flag::virtual_table) {
    library.indirect_functions.push_back({entry.address, entry.name, entry.size});
  } else if (entry.size == 0) {
    library.regions.push_back({entry.address, entry.name});
  } else {
    library.variables.push_back({entry.address, entry.size, entry.name});
  }
  return {};
}

Result<> decode_entries(Bytes table, Library& library) {
  if (!has_versioned_entries(table)) {
    for (std::size_t at = 0; const auto old = read_at<abi::OldEntry>(table, at); at += sizeof *old)
      BATON_TRY(add_entry({.flags = old->flags,
                           .address = old->address,
                           .name = old->name,
                           .size = old->size,
                           .data = old->data},
                          library));
    return {};
  }
  for (std::size_t at = 0; const auto entry = read_at<abi::Entry>(table, at); at += sizeof *entry) {
    if (entry->version != 1)
      return fail("its offload entries have version {}, and Baton knows only 1", entry->version);
    if (entry->language == abi::language_openmp) BATON_TRY(add_entry(*entry, library));
  }
  return {};
}

Result<> decode(const abi::BinaryDescriptor& descriptor, Library& library) {
  for (std::int32_t i = 0; i < descriptor.image_count; ++i)
    library.images.push_back(
        BATON_TRY(unwrap_image({descriptor.images[i].begin, descriptor.images[i].end})));
  BATON_TRY(decode_entries({descriptor.entries_begin, descriptor.entries_end}, library));
  if (library.requirements & abi::requirement::reverse_offload)
    return fail("it requires reverse_offload, which Baton does not provide");
  if (library.requirements & ~abi::requirement::known)
    return fail("it has requirements {:#x}, which Baton does not know", library.requirements);
  return {};
}

}  // namespace

std::string Library::name() const {
  return object && !object->path.empty() ? object->path : "the program";
}

Library decode_library(const abi::BinaryDescriptor& descriptor, std::uint64_t requirements) {
  Library library{.descriptor = &descriptor,
                  .object = find_loaded_object(&descriptor),
                  .requirements = requirements};
  if (const auto decoded = decode(descriptor, library); !decoded)
    library.problem =
        fail("{} cannot offload: {}", library.name(), decoded.error().message).value();
  return library;
}

}  // namespace baton
