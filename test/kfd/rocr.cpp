#include "test/kfd/rocr.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace baton::test {
namespace {

bool is_debians(const Rocr& rocr) { return rocr.release == "5.2"; }

std::string folder_of(const Rocr& rocr) {
  return BATON_TOOLCHAINS "/rocr-" + rocr.release + "/lib";
}

void search_first(Command& command, const std::string& folder) {
  std::string& folders = command.environment["LD_LIBRARY_PATH"];
  folders = folders.empty() ? folder : folder + ':' + folders;
}

}  // namespace

std::string Rocr::name() const {
  std::string text = "rocr_" + release;
  std::ranges::replace(text, '.', '_');
  return text;
}

std::string Rocr::missing() const {
  if (is_debians(*this)) return "";
  if (access((folder_of(*this) + "/libhsa-runtime64.so.1").c_str(), R_OK) == 0) return "";
  return "no ROCr " + release + ": run scripts/toolchains rocr-" + release;
}

Command Rocr::found_by(Command command) const {
  if (!is_debians(*this)) search_first(command, folder_of(*this));
  return command;
}

Command Rocr::under(const Command& command) const {
  Command changed =
      command.with({{"LD_PRELOAD", "libbaton-kfd.so"}, {"HSA_TOOLS_LIB", "libbaton-kfd.so"}});
  const std::string simulators = lib_dir() + "/sim";
  std::string& folders = changed.environment["LD_LIBRARY_PATH"];
  const std::vector<std::string> before = split(folders, ':');
  folders = simulators + "/kfd";
  for (const std::string& folder : before)
    if (folder != simulators) folders += ':' + folder;
  folders += ":" BATON_SYSTEM_ROCR_FOLDER;  // Ahead of a search path that is linked in.
  return found_by(changed);
}

std::vector<Rocr> tested_releases() {
  const char* setting = std::getenv("BATON_TEST_ROCR");
  std::vector<Rocr> releases;
  for (const std::string& release : split(setting != nullptr ? setting : "5.2 6.3", ' '))
    releases.push_back({release});
  return releases;
}

}  // namespace baton::test
