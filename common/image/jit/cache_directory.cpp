#include "common/image/jit/cache_directory.h"

#include <dirent.h>
#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "common/base/report.h"

namespace baton::jit {
namespace {

constexpr std::string_view part_suffix = ".part";

// Finer times of use would have every rank of a large job write to the file server.
constexpr time_t use_resolution_seconds = 60;

// A claim or a part that nobody has touched for this long was left by a dead process.
constexpr time_t litter_seconds = 3600;

std::string entry_file_name(const Key& key) { return key.name().append(entry_suffix); }

bool is_cache_file_name(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef") == digest_digits &&
         name[digest_digits] == '.' &&
         (name.ends_with(entry_suffix) || name.ends_with(claim_suffix) ||
          name.ends_with(part_suffix));
}

bool only_user_may_write(const struct stat& status) {
  return status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

Result<File> open_or_make_directory(const std::string& path, mode_t mode) {
  const auto open_it = [&] { return File(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)); };
  if (File directory = open_it()) return directory;
  if (errno != ENOENT) return system_failure();
  for (auto slash = path.find('/', 1); slash != path.npos; slash = path.find('/', slash + 1))
    mkdir(path.substr(0, slash).c_str(), mode);
  if (mkdir(path.c_str(), mode) != 0 && errno != EEXIST) return system_failure();
  if (File directory = open_it()) return directory;
  return system_failure();
}

}  // namespace

bool CacheDirectory::Item::is_entry() const { return file_name.ends_with(entry_suffix); }

Result<CacheDirectory> CacheDirectory::open(const JitSettings& settings) {
  CacheDirectory cache;
  cache.is_named_by_user_ = !settings.cache_directory.empty();
  cache.path_ = cache.is_named_by_user_ ? settings.cache_directory : settings.default_directory;
  cache.size_limit_ = settings.cache_bytes;
  if (cache.path_.empty())
    return fail("there is no cache directory; set BATON_CACHE_DIR, XDG_CACHE_HOME or HOME");

  auto directory = open_or_make_directory(cache.path_, cache.is_named_by_user_ ? 0755 : 0700);
  if (!directory)
    return fail("cannot open the cache directory {}: {}", cache.path_, directory.error().message);
  cache.directory_ = *std::move(directory);

  // All later access goes through the descriptor, so it is this directory that gets used.
  const struct stat status = BATON_TRY(cache.directory_.status());
  if (!cache.is_named_by_user_ && !only_user_may_write(status))
    return fail(
        "others may write to the cache directory {}; make it yours alone, or name it in "
        "BATON_CACHE_DIR if you trust them",
        cache.path_);
  cache.file_mode_ = 0600 | (cache.is_named_by_user_ ? status.st_mode & 0066 : 0);
  return cache;
}

std::string CacheDirectory::path_of(const Key& key) const {
  return path_ + '/' + entry_file_name(key);
}

std::optional<std::string> CacheDirectory::find(const Key& key) const {
  const std::string file_name = entry_file_name(key);
  const File file = File::open(descriptor(), file_name);
  auto entry = read(file, file_name);
  if (!entry || entry->key != key) return std::nullopt;
  const auto status = file.status();
  if (status && std::abs(time(nullptr) - status->st_mtime) >= use_resolution_seconds) file.touch();
  return std::move(entry->code);
}

Result<Entry> CacheDirectory::read(const std::string& file_name) const {
  return read(File::open(descriptor(), file_name), file_name);
}

Result<Entry> CacheDirectory::read(const File& file, const std::string& file_name) const {
  if (!file) return system_failure();
  if (!is_named_by_user_ && !only_user_may_write(BATON_TRY(file.status())))
    return fail("others may have written to it");
  const std::string bytes = BATON_TRY(file.read_all(max_entry_bytes));
  Entry entry = BATON_TRY(parse_entry(bytes_of(bytes)));
  if (entry_file_name(entry.key) != file_name) return fail("it holds the entry of another key");
  return entry;
}

Result<> CacheDirectory::store(const Entry& entry) const {
  const std::string bytes = encode_entry(entry);
  if (const auto room = std::min(size_limit_, max_entry_bytes); bytes.size() > room)
    return fail("an entry of {} does not fit the cache, which has room for {} (BATON_CACHE_SIZE)",
                format_bytes(bytes.size()), format_bytes(room));
  if (const auto published = publish(entry.key.name(), bytes); !published)
    return fail("cannot write to the cache directory {}: {}", path_, published.error().message);
  evict_all_but(entry_file_name(entry.key));
  return {};
}

// There is no fsync: what a crash leaves half written fails its checksum.
Result<> CacheDirectory::publish(const std::string& name, std::string_view bytes) const {
  std::uint64_t unique = 0;
  if (getrandom(&unique, sizeof unique, GRND_NONBLOCK) != sizeof unique) unique = gettid();
  const std::string part = fmt::format("{}.{:016x}{}", name, unique, part_suffix);
  const std::string whole = fmt::format("{}{}", name, entry_suffix);
  Result<> result = write_new_file(descriptor(), part, file_mode_, bytes);
  if (result && renameat(descriptor(), part.c_str(), descriptor(), whole.c_str()) != 0)
    result = system_failure();
  if (!result) (void)remove(part);
  return result;
}

void CacheDirectory::evict_all_but(const std::string& file_name) const {
  const auto items = list();
  if (!items) return;
  std::uint64_t total = 0;
  for (const Item& item : *items) total += item.is_entry() ? item.size : 0;
  for (const Item& item : *items) {
    if (!item.is_entry()) {
      if (time(nullptr) - item.last_use.tv_sec > litter_seconds) (void)remove(item.file_name);
    } else if (total > size_limit_ && item.file_name != file_name && remove(item.file_name)) {
      total -= item.size;
    }
  }
}

Result<std::vector<CacheDirectory::Item>> CacheDirectory::list() const {
  dirent** found = nullptr;
  const auto is_ours = [](const dirent* row) -> int { return is_cache_file_name(row->d_name); };
  const int count = scandirat(descriptor(), ".", &found, is_ours, nullptr);
  if (count < 0)
    return fail("cannot list the cache directory {}: {}", path_, system_failure().value().message);
  std::vector<Item> items;
  for (dirent* row : std::span(found, count)) {
    if (struct stat status{}; fstatat(descriptor(), row->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
      items.push_back({row->d_name, static_cast<std::uint64_t>(status.st_size), status.st_mtim});
    std::free(row);
  }
  std::free(static_cast<void*>(found));
  std::ranges::sort(items, {}, [](const Item& item) {
    return std::pair(item.last_use.tv_sec, item.last_use.tv_nsec);
  });
  return items;
}

Result<> CacheDirectory::remove(const std::string& file_name) const {
  if (unlinkat(descriptor(), file_name.c_str(), 0) == 0 || errno == ENOENT) return {};
  return fail("cannot remove {}/{}: {}", path_, file_name, system_failure().value().message);
}

}  // namespace baton::jit
