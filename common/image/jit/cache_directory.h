// The disk cache: a directory that any number of processes, on any number of machines, use at once.
//
// An entry is written under a name of its own and then renamed, so it appears whole. A reader
// copies it into memory and verifies that copy. Anyone may delete anything at any time. Files that
// are not named like the cache's own are left alone.
#pragma once

#include "common/base/settings.h"
#include "common/image/jit/entry.h"
#include "common/image/jit/file.h"

namespace baton::jit {

class CacheDirectory {
 public:
  struct Item {
    std::string file_name;
    std::uint64_t size = 0;
    timespec last_use{};

    bool is_entry() const;  // Otherwise a claim, or an entry that is being written.
  };

  // Creates the directory if need be. The default one must be the user's and closed to others.
  static Result<CacheDirectory> open(const JitSettings& settings);

  const std::string& path() const { return path_; }
  std::string path_of(const Key& key) const;
  int descriptor() const { return directory_.descriptor(); }
  mode_t file_mode() const { return file_mode_; }

  // The code, if a sound entry has exactly this key. That counts as a use.
  std::optional<std::string> find(const Key& key) const;

  // Also evicts the least recently used entries that the size limit has no room for.
  Result<> store(const Entry& entry) const;

  // Least recently used first.
  Result<std::vector<Item>> list() const;

  // Does not count as a use. The error says what is wrong with the file.
  Result<Entry> read(const std::string& file_name) const;

  // Succeeds if the file has already gone.
  Result<> remove(const std::string& file_name) const;

 private:
  CacheDirectory() = default;

  Result<Entry> read(const File& file, const std::string& file_name) const;
  Result<> publish(const std::string& name, std::string_view bytes) const;
  void evict_all_but(const std::string& file_name) const;

  std::string path_;
  File directory_;
  mode_t file_mode_ = 0;
  std::uint64_t size_limit_ = 0;
  bool is_named_by_user_ = false;
};

inline constexpr std::string_view entry_suffix = ".entry";
inline constexpr std::string_view claim_suffix = ".claim";

}  // namespace baton::jit
