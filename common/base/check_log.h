// The file in which a process under `baton check` leaves its findings for the command.
//
// The process maps it, appends records and counts repeats in place, so that what it has found
// survives any crash. A header comes first, then the records, each followed by its texts.
#pragma once

#include <array>
#include <cstdint>

namespace baton::check_log {

inline constexpr std::array<char, 16> signature = {"baton check log"};
inline constexpr std::uint32_t version = 1;
inline constexpr std::size_t file_bytes = std::size_t{8} << 20;

// tools/check/wording.cpp says what each means, and how severe it is.
enum class Kind : std::uint32_t {
  uninitialized,
  read_outside,
  write_outside,
  use_after_unmap,
  beyond_host_block,  // `detail` is the number of bytes that the host has.
  beyond_host_memory,
  copy_outside,
  host_pointer,
  held_host_pointer,
  stray_access,

  maybe_uninitialized,
  maybe_read_outside,
  maybe_host_pointer,
  stale_read,
  dropped_results,
  overwritten_results,
  results_left,
  piled_up,             // `detail` is the number of mappings.
  piled_up_references,  // `detail` is the reference count.

  repeated_upload,
  round_trip,
  unchanged_download,
  unused_storage,
  unused_upload,
  left_mapped,
  unguarded,
};
inline constexpr std::size_t kind_count = static_cast<std::size_t>(Kind::unguarded) + 1;

struct Header {
  std::array<char, 16> signature;
  std::uint32_t version;
  std::uint32_t is_full;     // Later findings did not fit.
  std::uint64_t used_bytes;  // With this header. Stored once a record is whole.
};

// The texts follow, each ending in a zero: the data's name, and then the file, the function and
// the code address of each of three places. Any may be empty.
struct Record {
  std::uint32_t size;  // With the texts; a multiple of 8.
  Kind kind;
  std::uint64_t count;
  std::uint64_t total_bytes;

  // Of the first occurrence. Offsets count from the start of the section.
  std::int64_t begin;
  std::int64_t end;
  std::uint64_t section_bytes;
  std::uint64_t detail;
  std::uint32_t device;

  // Where it happened, where the data was mapped, and a construct that has to do with it.
  std::array<std::uint32_t, 3> lines;
};

static_assert(sizeof(Header) == 32 && sizeof(Record) == 72);

}  // namespace baton::check_log
