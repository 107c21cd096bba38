#include "tools/cache/cache_command.h"

#include <algorithm>
#include <ctime>
#include <ranges>

#include "common/base/report.h"
#include "common/base/setting_values.h"
#include "common/image/jit/cache_directory.h"
#include "common/image/jit/jit.h"
#include "common/image/jit/recipe.h"
#include "tools/program/program_file.h"
#include "tools/system/exit_status.h"

namespace baton::tools {
namespace {

using jit::CacheDirectory;

std::string local_time(time_t seconds) {
  char text[32] = "?";
  if (tm parts{}; localtime_r(&seconds, &parts)) strftime(text, sizeof text, "%F %R", &parts);
  return text;
}

std::string describe(const Result<jit::Entry>& entry) {
  if (!entry) return "unusable: " + entry.error().message;
  const jit::Key& key = entry->key;
  const auto level = std::min(key.options.find(" -O"), key.options.size());
  return fmt::format("{}{}, {} by {}{}", key.target, key.options.substr(level, 4), key.producer,
                     entry->compiler, key.user.empty() ? "" : ", key " + key.user);
}

std::string count_entries(std::size_t count, std::uint64_t bytes) {
  return fmt::format("{} {}, {}", count, count == 1 ? "entry" : "entries", format_bytes(bytes));
}

Result<std::string> parse_architecture(std::string_view text) {
  std::string architecture = to_lower(trim(text));
  if (architecture == "x86-64" || architecture == "host") architecture = "x86_64";
  if (jit::vendor_of_architecture(architecture) == Vendor::other)
    return fail(
        "--arch \"{}\" is not valid: use a name such as gfx90a, gfx90a:xnack+, sm_90 or "
        "x86_64",
        text);
  return architecture;
}

Failure no_bitcode_for(const ProgramFile& program, std::span<const OffloadImage> images,
                       std::string_view architecture) {
  std::string kinds;
  for (const OffloadImage& image : images) {
    kinds += (kinds.empty() ? "" : "; ") + image.kind();
    if (image.is_bitcode())
      kinds += fmt::format(" ({})", jit::distance_to(image, architecture).error().message);
  }
  return fail("{} has no bitcode for {}. It has: {}. Build it with -fopenmp-target-jit",
              program.path(), architecture, kinds.empty() ? "no device code" : kinds);
}

Result<> warm(const ProgramFile& program, const std::string& architecture) {
  const std::vector<OffloadImage> images = BATON_TRY(program.images());
  const OffloadImage* image = jit::nearest_bitcode(images, architecture);
  if (!image) return no_bitcode_for(program, images, architecture);
  const auto code = jit::wait_for_code(*image, architecture, settings().jit);
  if (!code || code->obstacle)
    return fail("{} for {}: {}", program.path(), architecture,
                code ? code->obstacle->message : code.error().message);
  fmt::print("{} for {}: {} {}\n", program.path(), architecture,
             code->was_cached ? "already in" : "compiled into", code->entry_path);
  return {};
}

}  // namespace

Result<int> list_cache(const CacheOptions& /*options*/) {
  const CacheDirectory cache = BATON_TRY(CacheDirectory::open(settings().jit));
  const auto items = BATON_TRY(cache.list());
  std::size_t count = 0;
  std::uint64_t bytes = 0;
  for (const auto& item : std::views::reverse(items)) {
    if (!item.is_entry()) continue;
    fmt::print("{}  {:>9}  {}  {}\n", item.file_name, format_bytes(item.size),
               local_time(item.last_use.tv_sec), describe(cache.read(item.file_name)));
    ++count;
    bytes += item.size;
  }
  fmt::print("{} of {}, in {}\n", count_entries(count, bytes),
             format_bytes(settings().jit.cache_bytes), cache.path());
  return exit_status::success;
}

Result<int> clear_cache(const CacheOptions& /*options*/) {
  const CacheDirectory cache = BATON_TRY(CacheDirectory::open(settings().jit));
  std::size_t count = 0;
  std::uint64_t bytes = 0;
  int status = exit_status::success;
  for (const auto& item : BATON_TRY(cache.list())) {
    if (const auto removed = cache.remove(item.file_name); !removed) {
      report("error: " + removed.error().message);
      status = exit_status::failure;
    } else if (item.is_entry()) {
      ++count;
      bytes += item.size;
    }
  }
  fmt::print("removed {}, from {}\n", count_entries(count, bytes), cache.path());
  return status;
}

Result<int> warm_cache(const CacheOptions& options) {
  if (!settings().jit.use_cache) return fail("BATON_CACHE is off, so there is no cache to fill");
  std::vector<std::string> architectures;
  architectures.reserve(options.architectures.size());
  for (const std::string& text : options.architectures)
    architectures.push_back(BATON_TRY(parse_architecture(text)));
  BATON_TRY(CacheDirectory::open(settings().jit));
  for (const std::string& path : options.programs) {
    const ProgramFile program = BATON_TRY(ProgramFile::open(path));
    for (const std::string& architecture : architectures) BATON_TRY(warm(program, architecture));
  }
  return exit_status::success;
}

}  // namespace baton::tools
