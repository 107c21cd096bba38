#include "test/support/offload.h"

#include <unistd.h>

#include "build_facts.h"

namespace baton::test {
namespace {

struct Toolchain {
  int version = 0;
  std::string folder;
  std::string targets;
};

Toolchain find_toolchain(int version) {
  for (const Toolchain& toolchain : std::vector<Toolchain>{BATON_TOOLCHAIN_ROWS}) {
    if (toolchain.version == version) return toolchain;
  }
  return {};
}

std::string folder_of(const Program& program) {
  const std::string folder = build_dir() + "/offload/clang" + std::to_string(program.clang);
  return program.folder.empty() ? folder : folder + '/' + program.folder;
}

// Idle OpenMP threads would otherwise spin, and starve the tests that run beside this one. libomp
// warns whenever a team asks for more threads than the machine has cores.
Command prepared(const Command& plain) {
  Command command = plain.with({{"KMP_BLOCKTIME", "0"}, {"KMP_WARNINGS", "0"}});
  if (!is_sanitized()) return command;
  // libomp is not instrumented: it keeps memory and threads at exit, and its synchronisation is
  // invisible.
  return command.with({{"LD_PRELOAD", BATON_SANITIZER_LIBRARY},
                       {"ASAN_OPTIONS", "detect_leaks=0"},
                       {"TSAN_OPTIONS",
                        "ignore_noninstrumented_modules=1:die_after_fork=0:atexit_sleep_ms=0:"
                        "report_thread_leaks=0"}});
}

Command command_for(const Program& program, const std::vector<std::string>& arguments,
                    const std::string& runtime_folders) {
  const std::string search_path = runtime_folders + ':' + toolchain_dir(program.clang) +
                                  "/libomp:" + lib_dir() + "/sim:" + folder_of(program);
  return prepared({program.path(), arguments, {{"LD_LIBRARY_PATH", search_path}}});
}

}  // namespace

std::string source_dir() { return BATON_SOURCE_DIR; }
std::string build_dir() { return BATON_BUILD_DIR; }
std::string lib_dir() { return BATON_LIB_DIR; }
bool is_sanitized() { return !std::string(BATON_SANITIZER_LIBRARY).empty(); }
std::string toolchain_dir(int clang) { return find_toolchain(clang).folder; }

std::string missing_stock(int version) {
  const std::string folder = toolchain_dir(version);
  if (!folder.empty() && access((folder + "/stock/libomptarget.so").c_str(), R_OK) == 0) return "";
  return "no stock libomptarget " + std::to_string(version) + ": run scripts/toolchains";
}

Command baton_command(const std::vector<std::string>& arguments) {
  return prepared({build_dir() + "/bin/baton",
                   arguments,
                   {{"LD_LIBRARY_PATH", toolchain_dir(19) + "/libomp"}}});
}

Command baton_command_for_shell(const std::vector<std::string>& arguments) {
  Command command = baton_command(arguments).with({{"SANITIZER", BATON_SANITIZER_LIBRARY}});
  command.environment.erase("LD_PRELOAD");
  return command;
}

Command with_tasks(Command command) {
  command.environment["LD_PRELOAD"] += ' ' + lib_dir() + "/libbaton-tasks.so";
  return command;
}

std::string Program::path() const { return folder_of(*this) + '/' + name; }

std::string Program::missing(const std::string& target) const {
  if (find_toolchain(clang).targets.find(target) != std::string::npos) return "";
  return "no clang " + std::to_string(clang) + " for " + target + ": run scripts/toolchains";
}

Command Program::on_baton(const std::string& plugin,
                          const std::vector<std::string>& arguments) const {
  Command command = command_for(*this, arguments, lib_dir());
  if (!plugin.empty()) command.environment["LIBOMPTARGET_PLUGIN"] = plugin;
  return command;
}

Command Program::on_stock(int version, const std::vector<std::string>& arguments,
                          const std::string& first_folder) const {
  const std::string stock = toolchain_dir(version) + "/stock";
  return command_for(*this, arguments, first_folder.empty() ? stock : first_folder + ':' + stock);
}

}  // namespace baton::test
