#include "tools/flags/flags.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "tools/program/installation.h"
#include "tools/system/exit_status.h"

namespace baton::tools {
namespace {

// NVIDIA's driver has a printf of its own, and x86-64 code uses the host's.
Result<bool> needs_device_library(std::string_view architecture) {
  const auto is_numbered = [&](std::string_view prefix) {
    return architecture.starts_with(prefix) &&
           architecture.find_first_of("0123456789") == prefix.size();
  };
  if (is_numbered("gfx")) return true;
  if (is_numbered("sm_") || architecture == "x86_64") return false;
  return fail("'{}' is no architecture like gfx90a, sm_90 or x86_64", architecture);
}

// cmake/package/BatonOffloadProgram.cmake makes the same choice.
Result<std::string> find_device_library(int clang) {
  if (clang < 19) return fail("the device library needs clang 19 or later, not {}", clang);
  const int dialect = clang >= 23 ? 23 : std::min(clang, 20);
  std::string path =
      fmt::format("{}/device/libbaton-device{}.a", BATON_TRY(runtime_folder()), dialect);
  std::error_code error;
  if (!std::filesystem::exists(path, error)) return fail("the device library {} is missing", path);
  return path;
}

// Only where it must be: $(baton flags) keeps quotes as they are, though make and eval remove them.
std::string quoted_for_shell(const std::string& path) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) || letter > 127 ||
           std::string_view("/._-+,=@%~").find(letter) != std::string_view::npos;
  };
  if (std::ranges::all_of(path, is_plain)) return path;
  std::string quoted = "'";
  for (const char letter : path) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + '\'';
}

}  // namespace

Result<int> print_flags(const FlagsOptions& options) {
  bool is_needed = false;
  for (const std::string& architecture : options.architectures)
    is_needed |= BATON_TRY(needs_device_library(architecture));
  // The outer two keep clang quiet in a command that only compiles.
  if (is_needed)
    fmt::print("--start-no-unused-arguments -Xlinker {} --end-no-unused-arguments",
               quoted_for_shell(BATON_TRY(find_device_library(options.clang))));
  fmt::print("\n");
  return exit_status::success;
}

}  // namespace baton::tools
