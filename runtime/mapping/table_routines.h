// What routines and images do to a device's data environment, outside any construct. Any thread may
// call, and none waits for another's copies.
#pragma once

#include <functional>

#include "runtime/table/mapping_table.h"

namespace baton {

// The device's address for a host address, or null if that is not mapped.
void* find_mapped(MappingTable& table, const void* host);

// omp_target_associate_ptr and its inverse.
Result<> associate(MappingTable& table, const void* host, std::size_t size, std::byte* storage);
Result<> disassociate(MappingTable& table, const void* host);

// For a `declare target` variable. False if something is mapped there already.
bool map_symbol(MappingTable& table, const void* host, std::size_t size, std::byte* storage);
void unmap_symbol(MappingTable& table, const void* host);

// Waits for the constructs in flight that will free memory.
void wait_for_memory(MappingTable& table);

// Unmaps all but the images' symbols.
void unmap_all(MappingTable& table);

// It must not call into the runtime.
using EntryVisitor = std::function<void(const Entry&)>;

void for_each_entry(MappingTable& table, const EntryVisitor& visit);

// For the lowest entry that shares a byte with the range, if there is one. An empty range is a
// pointer, which may lie before the section that it refers to.
void with_entry(MappingTable& table, std::uintptr_t begin, std::size_t size,
                const EntryVisitor& visit);

}  // namespace baton
