#include "runtime/mapping/table_routines.h"

#include "runtime/program/source_text.h"
#include "runtime/table/transaction.h"

namespace baton {
namespace {

// A routine holds nothing from one transaction to the next, so its claim lasts no longer.
struct RoutineTransaction : private Claim, Transaction {
  explicit RoutineTransaction(MappingTable& table)
      : Claim(table), Transaction(static_cast<Claim&>(*this)) {}

  Entry* find(const void* host, std::size_t size = 0) {
    return index().find(reinterpret_cast<std::uintptr_t>(host), size);
  }

  // Returns what is in the way, if anything is.
  const Entry* insert_permanent(const void* host, std::size_t size, std::byte* storage,
                                Entry::Origin origin) {
    if (const Entry* other = find(host, size)) return other;
    const auto begin = reinterpret_cast<std::uintptr_t>(host);
    index().insert(*new Entry{.begin = begin,
                              .end = begin + size,
                              .base = begin,
                              .storage = {storage},
                              .origin = origin});
    return nullptr;
  }
};

}  // namespace

void* find_mapped(MappingTable& table, const void* host) {
  RoutineTransaction turn(table);
  const Entry* entry = turn.find(host);
  if (!entry || !entry->storage.address || entry->state == Entry::State::closing) return nullptr;
  return reinterpret_cast<void*>(entry->translate(reinterpret_cast<std::uintptr_t>(host)));
}

Result<> associate(MappingTable& table, const void* host, std::size_t size, std::byte* storage) {
  const auto begin = reinterpret_cast<std::uintptr_t>(host);
  if (size == 0 || begin + size < begin) return fail("the size {} is impossible", size);
  RoutineTransaction turn(table);
  const Entry* other = turn.insert_permanent(host, size, storage, Entry::Origin::associated);
  if (!other ||
      (other->begin == begin && other->size() == size && other->storage.address == storage))
    return {};
  return fail("{} overlaps {}, which is already mapped", describe_range(nullptr, begin, size),
              describe_range(other->name, other->begin, other->size()));
}

Result<> disassociate(MappingTable& table, const void* host) {
  RoutineTransaction turn(table);
  Entry* entry = turn.find(host);
  if (!entry || entry->begin != reinterpret_cast<std::uintptr_t>(host) ||
      entry->origin != Entry::Origin::associated)
    return fail("{} has not been associated on this device", host);
  if (entry->hold_count > 0) return fail("{} is held by a construct with ompx_hold", host);
  turn.force_unmap(*entry);
  return {};
}

bool map_symbol(MappingTable& table, const void* host, std::size_t size, std::byte* storage) {
  RoutineTransaction turn(table);
  return !turn.insert_permanent(host, size, storage, Entry::Origin::declare_target);
}

void unmap_symbol(MappingTable& table, const void* host) {
  RoutineTransaction turn(table);
  if (Entry* entry = turn.find(host)) turn.force_unmap(*entry);
}

void wait_for_memory(MappingTable& table) { RoutineTransaction(table).wait_for_memory(); }

void unmap_all(MappingTable& table) {
  RoutineTransaction turn(table);
  turn.index().for_each([&](Entry& entry) {
    if (entry.origin != Entry::Origin::declare_target) turn.force_unmap(entry);
  });
}

void for_each_entry(MappingTable& table, const EntryVisitor& visit) {
  RoutineTransaction(table).index().for_each(visit);
}

void with_entry(MappingTable& table, std::uintptr_t begin, std::size_t size,
                const EntryVisitor& visit) {
  RoutineTransaction turn(table);
  EntryIndex& index = turn.index();
  if (const Entry* entry = size > 0 ? index.find(begin, size) : index.find_for_pointer(begin))
    visit(*entry);
}

}  // namespace baton
