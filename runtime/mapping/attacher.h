// Points the device's copies of pointers at the device's copies of what they point to.
#pragma once

#include "runtime/clauses/map_items.h"
#include "runtime/mapping/copy_list.h"
#include "runtime/table/holdings.h"

namespace baton {

// The values that it queues for upload live here, until its next use.
class Attacher {
 public:
  using Locked = MappingTable::Locked;

  // Handles the links whose slots are mapped. Call once the construct's entries exist, and before
  // its own uploads are listed, so that those go around the slots.
  // False if there was nothing to write.
  bool attach_mapped(Locked& table, const MapItems& clauses, bool is_unified, Holdings& holdings,
                     CopyList& uploads);

  // The initial bytes of each private item: the host's, or a copy with its pointers translated.
  void prepare_privates(Locked& table, const MapItems& clauses);
  const void* private_bytes(std::size_t index) const { return private_sources_[index]; }

 private:
  struct Write {
    Entry* entry;
    std::uintptr_t slot;
    std::uintptr_t value;
  };

  std::vector<Write> writes_;
  std::vector<std::byte> patched_;
  std::vector<std::byte*> private_sources_;
};

}  // namespace baton
