// Totals of what a program asked of the driver, and the BATON_SIM_STATS file. Thread-safe.
#pragma once

#include <cstdint>

namespace baton::sim {

// Each is also its key in the stats file.
#define BATON_SIM_COUNTERS(X) \
  X(waits)                    \
  X(hidden_waits)             \
  X(sleeping_waits)           \
  X(sleeps)                   \
  X(polls)                    \
  X(driver_calls)             \
  X(fallible_calls)           \
  X(engine_copies)            \
  X(peer_copies)              \
  X(bytes_copied)             \
  X(handler_hops)             \
  X(locks)                    \
  X(unlocks)                  \
  X(refused_locks)            \
  X(allocations)              \
  X(near_allocations)         \
  X(frees)                    \
  X(peak_device_bytes)        \
  X(peak_pinned_bytes)        \
  X(signals_created)          \
  X(signals_destroyed)        \
  X(queues_created)           \
  X(queues_destroyed)         \
  X(executables_created)      \
  X(executables_destroyed)    \
  X(dispatches)               \
  X(barrier_packets)          \
  X(packets)                  \
  X(sdma_packets)             \
  X(scratch_requests)         \
  X(doorbells)                \
  X(wave_instructions)        \
  X(devices_used)             \
  X(injected_failures)

enum class Counter {
#define BATON_SIM_ENUMERATOR(name) name,
  BATON_SIM_COUNTERS(BATON_SIM_ENUMERATOR)
#undef BATON_SIM_ENUMERATOR
};

// Returns the new total.
uint64_t count(Counter counter, uint64_t amount = 1);

void raise_peak(Counter counter, uint64_t value);

// Counts a driver call, in all and as "calls_FUNCTION". `function` must live for ever.
void count_call(const char* function);

// Counts the device in devices_used, once.
void note_device_used(int device);

// From now on this driver owns the stats file.
void open_stats();

// Does nothing before open_stats, or in a forked child.
void write_stats();

}  // namespace baton::sim

// Lets a test read a total while it runs, by its key. An unknown key stops the process.
extern "C" [[gnu::visibility("default")]] uint64_t baton_sim_counter(const char* key);
