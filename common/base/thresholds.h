// Every size at which Baton changes how it moves or keeps data. Those in Thresholds can be set; see
// settings.cpp. The defaults follow published costs, and have not been tuned on a GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace baton {

inline constexpr std::size_t KiB = 1024;
inline constexpr std::size_t MiB = 1024 * KiB;

struct Thresholds {
  // Copies up to this size go through the copy kernel, which needs no hand-off to an engine.
  std::uint64_t kernel_copy_bytes = 64 * KiB;

  // While other batches are in flight, so do downloads up to this size: on an engine they would
  // wait behind, or hold up, the downloads of every other thread.
  std::uint64_t busy_kernel_copy_bytes = 1 * MiB;

  // From this size, the driver is asked whether the host memory is already pinned. The question
  // takes a process-wide lock, which costs more than staging a smaller copy.
  std::uint64_t pinned_probe_bytes = 64 * KiB;

  // From this size, pageable memory is locked for the batch, or given to a driver that stages it.
  std::uint64_t direct_copy_bytes = 1 * MiB;

  // The most staging memory that one batch holds. Beyond it, each refill costs a wait.
  std::uint64_t staging_bytes = 16 * MiB;

  // The most unused device memory that stays cached. By default, a share of the device's memory.
  std::optional<std::uint64_t> cached_bytes;

  bool operator==(const Thresholds&) const = default;
};

inline constexpr std::uint64_t default_cached_share_of_device = 8;  // One eighth.
inline constexpr std::size_t max_cached_pinned_bytes = 256 * MiB;

// Below its limit, a cache also keeps no more than twice the peak use, or this if it is more.
inline constexpr std::size_t always_cacheable_bytes = 64 * MiB;

// A construct's new storage shares blocks, so that it moves in one copy. Any survivor keeps its
// whole block, so data constructs, whose maps end at different times, share smaller ones.
inline constexpr std::size_t region_block_bytes = 1 * MiB;
inline constexpr std::size_t data_block_bytes = 64 * KiB;

// The widest gap of dead or merely read bytes that one copy spans to save a second.
inline constexpr std::size_t max_copy_gap_bytes = 4 * KiB;

// Without the copy kernel, an AMD region's downloads up to this size in all are queued behind its
// kernel. More wait until it has finished, which costs a second wait but keeps the engine free.
inline constexpr std::size_t max_engine_bytes_behind_kernel = 1 * MiB;

inline constexpr std::size_t max_devices = 256;

// With more nowait constructs in flight on a device, the next one waits for its own batch.
inline constexpr std::size_t max_batches_in_background = 64;

}  // namespace baton
