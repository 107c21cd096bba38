// The files of the disk cache, as bytes. docs/jit.md gives the format. Nothing here touches a disk.
#pragma once

#include <string>

#include "baton/elf.h"

namespace baton::jit {

inline constexpr std::uint32_t entry_version = 1;
inline constexpr std::uint64_t max_entry_bytes = std::uint64_t{2} << 30;
inline constexpr std::size_t digest_digits = 32;

// XXH3's 128 bits, in lower-case hexadecimal.
std::string digest(Bytes bytes);

// Everything that decides what code comes out of a compile.
struct Key {
  std::string bitcode;  // Its digest.
  std::string producer;
  std::string target;
  std::string options;
  std::string user;

  bool operator==(const Key&) const = default;

  // A digest of all the fields, which names the entry's file.
  std::string name() const;
};

struct Entry {
  Key key;
  std::string compiler;  // The path of the clang that made the code, for people to read.
  std::string code;
};

std::string encode_entry(const Entry& entry);

// Succeeds only on what encode_entry wrote. The bytes may be anything.
Result<Entry> parse_entry(Bytes bytes);

inline Bytes bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

inline std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace baton::jit
