// What `baton check` calls.
#include "sim/core/address_space.h"
#include "sim/gfx9/access_watch.h"

void baton_sim_watch(baton::AccessWatcher watcher) { baton::sim::gfx9::access_watcher = watcher; }

std::byte* baton_sim_bytes(uint64_t address) {
  const auto block = baton::sim::address_space().find(address);
  return block ? block->bytes_at(address) : nullptr;
}
