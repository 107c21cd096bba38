#include "runtime/mapping/table_routines.h"

#include "runtime/program/source_text.h"
#include "runtime/table/transaction.h"

namespace baton {
namespace {

template <class Work>
auto in_transaction(MappingTable& table, Work work) {
  Claim claim(table);
  Transaction transaction(claim);
  return work(transaction);
}

// Returns what is in the way, if anything is.
const Entry* insert_permanent(Transaction& table, std::uintptr_t begin, std::size_t size,
                              std::byte* storage, Entry::Origin origin) {
  if (const Entry* other = table.index().find(begin, size)) return other;
  table.index().insert(std::make_unique<Entry>(Entry{
      .begin = begin, .end = begin + size, .base = begin, .storage = {storage}, .origin = origin}));
  return nullptr;
}

}  // namespace

void* find_mapped(MappingTable& table, const void* host) {
  const auto address = reinterpret_cast<std::uintptr_t>(host);
  return in_transaction(table, [&](Transaction& turn) -> void* {
    const Entry* entry = turn.index().find(address, 0);
    if (!entry || !entry->storage.address || entry->state == Entry::State::closing) return nullptr;
    return reinterpret_cast<void*>(entry->translate(address));
  });
}

Result<> associate(MappingTable& table, const void* host, std::size_t size, std::byte* storage) {
  const auto begin = reinterpret_cast<std::uintptr_t>(host);
  if (size == 0 || begin + size < begin) return fail("the size {} is impossible", size);
  return in_transaction(table, [&](Transaction& turn) -> Result<> {
    const Entry* other = insert_permanent(turn, begin, size, storage, Entry::Origin::associated);
    if (!other ||
        (other->begin == begin && other->size() == size && other->storage.address == storage))
      return {};
    return fail("{} overlaps {}, which is already mapped", describe_range(nullptr, begin, size),
                describe_range(other->name, other->begin, other->size()));
  });
}

Result<> disassociate(MappingTable& table, const void* host) {
  const auto begin = reinterpret_cast<std::uintptr_t>(host);
  return in_transaction(table, [&](Transaction& turn) -> Result<> {
    Entry* entry = turn.index().find(begin, 0);
    if (!entry || entry->begin != begin || entry->origin != Entry::Origin::associated)
      return fail("{} has not been associated on this device", host);
    if (entry->hold_count > 0) return fail("{} is held by a construct with ompx_hold", host);
    turn.force_unmap(*entry);
    return {};
  });
}

bool map_symbol(MappingTable& table, const void* host, std::size_t size, std::byte* storage) {
  return in_transaction(table, [&](Transaction& turn) {
    return !insert_permanent(turn, reinterpret_cast<std::uintptr_t>(host), size, storage,
                             Entry::Origin::declare_target);
  });
}

void unmap_symbol(MappingTable& table, const void* host) {
  in_transaction(table, [&](Transaction& turn) {
    if (Entry* entry = turn.index().find(reinterpret_cast<std::uintptr_t>(host), 0))
      turn.force_unmap(*entry);
  });
}

void wait_for_memory(MappingTable& table) {
  in_transaction(table, [](Transaction& turn) { turn.wait_for_memory(); });
}

void unmap_all(MappingTable& table) {
  in_transaction(table, [](Transaction& turn) {
    turn.index().for_each([&](Entry& entry) {
      if (entry.origin != Entry::Origin::declare_target) turn.force_unmap(entry);
    });
  });
}

void for_each_entry(MappingTable& table, const EntryVisitor& visit) {
  in_transaction(table, [&](Transaction& turn) { turn.index().for_each(visit); });
}

void with_entry(MappingTable& table, std::uintptr_t begin, std::size_t size,
                const EntryVisitor& visit) {
  in_transaction(table, [&](Transaction& turn) {
    if (const Entry* entry = turn.index().find(begin, size)) visit(*entry);
  });
}

}  // namespace baton
