// Runs every program of test/programs on stock libomptarget 16, 17 and 18 with Baton's plugins.
#include <gtest/gtest.h>

#include <filesystem>

#include "test/openmp/matrix.h"
#include "test/rtl/commands.h"
#include "test/rtl/stock_faults.h"
#include "test/support/expect.h"

namespace baton::test {
namespace {

bool has_word(const std::string& list, const std::string& word) {
  return (' ' + list + ' ').find(' ' + word + ' ') != std::string::npos;
}

// Stock 17 is packaged without its x86-64 plugin, and takes that of 16.
Command with_own_plugin(Command command, int version, const std::string& plugin,
                        const TemporaryFolder& folder) {
  namespace fs = std::filesystem;
  const std::string name = "/libomptarget.rtl." + (plugin == "host" ? "x86_64" : plugin);
  const std::string own = version == 18 ? toolchain_dir(18) + "/stock" + name + ".so"
                                        : toolchain_dir(16) + "/stock" + name + ".nextgen.so";
  fs::create_symlink(own, folder.path() + name + (version == 16 ? ".nextgen.so" : ".so"));
  command.environment["LD_LIBRARY_PATH"].insert(0, folder.path() + ':');
  return command;
}

// A case stays excused only for as long as it also fails with stock's own plugin.
void confirm(const StockFault& fault, const Case& each, const Command& with_own) {
  if (is_sanitized()) return;  // None of our code would run.
  const Outcome outcome = run(with_own);
  EXPECT_FALSE(each.is_met_by(outcome)) << "it is not so that " << fault.reason << ": " << outcome;
}

bool takes_over_faults(const Program& program, const Configuration& configuration, const Case& each,
                       const Command& command) {
  const std::string& name = each.arguments.empty() ? program.name : each.arguments[0];
  for (const StockFault& fault : stock_faults) {
    if (!has_word(fault.cases, name) || !has_word(fault.versions, std::to_string(program.clang)) ||
        !has_word(fault.plugins, configuration.plugin))
      continue;
    if (fault.fails_promptly && std::string(fault.plugins).starts_with(configuration.plugin) &&
        missing_stock(16).empty()) {
      const TemporaryFolder folder;
      confirm(fault, each, with_own_plugin(command, program.clang, configuration.plugin, folder));
    }
    return true;
  }
  return false;
}

// Sanitizers are slow, so they take each plugin under one version.
bool loads_plugins(int clang, const Configuration& configuration) {
  if (is_sanitized() && !is_full && clang != (configuration.plugin == "host" ? 18 : 16))
    return false;
  return clang <= 18 && is_built_for(clang, configuration);
}

const Matrix matrix{{{"stock_host", "host", "x86_64"},
                     {"stock_amdgpu", "amdgpu", "gfx90a", {}, false},
                     {"stock_cuda", "cuda", "sm_90", {}, false}},
                    loads_plugins,
                    through_stock,
                    takes_over_faults};
const bool is_registered = (register_matrix(matrix), true);

}  // namespace
}  // namespace baton::test
