// What the simulated AMD GPU offers `baton check`, beside HSA. Look the functions up with dlsym.
#pragma once

#include <cstddef>
#include <cstdint>

namespace baton {

// What becomes of a value that a kernel has loaded, from the least telling to the most. Compilers
// load bytes that the source never reads, to set a bit-field or to spare a branch.
enum class ValueUse : std::uint8_t { dropped, unknown, stored, computed };

// One lane's access to global memory.
struct SimulatedAccess {
  std::uint64_t address = 0;
  std::uint32_t size = 0;
  bool reads = false;
  bool writes = false;
  bool has_faulted = false;  // The kernel ends here. Its size is unknown.
  ValueUse use = ValueUse::unknown;
};

// Called before each access, and again if it faults, with none of the simulator's locks held.
using AccessWatcher = void (*)(const SimulatedAccess&);

}  // namespace baton

extern "C" {

[[gnu::visibility("default")]] void baton_sim_watch(baton::AccessWatcher watcher);

// Where the host finds the byte that devices have at this address. Null if there is none.
[[gnu::visibility("default")]] std::byte* baton_sim_bytes(std::uint64_t address);
}
