#include "runtime/program/registry.h"

#include <algorithm>

#include "common/base/once.h"

namespace baton {

Result<> Registry::Snapshot::check() const {
  for (const auto& library : libraries)
    if (library->problem) return Failure(*library->problem);
  return {};
}

void Registry::add_requirements(std::uint64_t requirements) {
  const std::lock_guard lock(mutex_);
  announced_requirements_ |= requirements;
}

void Registry::add(const abi::BinaryDescriptor& descriptor) {
  const std::lock_guard lock(mutex_);
  drop_unmapped(&descriptor);
  members_.push_back({std::make_shared<Library>(
      decode_library(descriptor, std::exchange(announced_requirements_, 0)))});
  advance_epoch();
}

void Registry::remove(const abi::BinaryDescriptor& descriptor) {
  const std::lock_guard lock(mutex_);
  for (Member& member : members_)
    if (member.library->descriptor == &descriptor) member.is_leaving = true;
  advance_epoch();
}

Registry::Snapshot Registry::snapshot() {
  const std::lock_guard lock(mutex_);
  drop_unmapped(nullptr);
  Snapshot snapshot{.taken_at = epoch()};
  std::uint64_t requirements = announced_requirements_;
  for (const auto& [library, is_leaving] : members_) {
    snapshot.libraries.push_back(library);
    requirements |= library->requirements;
    if (is_leaving) snapshot.holds_for_epoch = false;
  }
  snapshot.requires_unified_memory = requirements & abi::requirement::unified_shared_memory;
  return snapshot;
}

// A reopened library may come back at the same address, where it looks as if it had never left.
// A descriptor outside any object was built at run time, and may be freed once unregistered.
void Registry::drop_unmapped(const abi::BinaryDescriptor* reused) {
  const auto dropped = std::erase_if(members_, [&](const Member& member) {
    const Library& library = *member.library;
    return library.descriptor == reused ||
           (member.is_leaving &&
            (!library.object || find_loaded_object(library.descriptor) != library.object));
  });
  if (dropped > 0) advance_epoch();
}

Registry& registry() {
  return made_once([] { return new Registry; });
}

}  // namespace baton
