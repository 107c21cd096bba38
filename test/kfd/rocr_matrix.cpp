// Runs every program of test/programs on the real ROCr, with Baton and with stock LLVM 19. Stock
// works on real GPUs, so it is the check on the simulated kernel driver.
#include <elf.h>
#include <gtest/gtest.h>

#include <deque>
#include <filesystem>

#include "test/kfd/rocr.h"
#include "test/kfd/stock_19_faults.h"
#include "test/openmp/matrix.h"

namespace baton::test {
namespace {

namespace fs = std::filesystem;

// Stock cannot be told a plugin. Given x86-64 device code, it numbers four such devices first, and
// then mixes up the numbers of its GPUs. So it gets copies in which that code is for no machine.
const TemporaryFolder gpu_only_copies;

std::string copy_without_host_images(const fs::path& original) {
  const std::string copy = gpu_only_copies.path() / original.filename();
  if (fs::exists(copy)) return copy;
  std::string bytes = read_file(original);
  for (size_t image = 0; (image = bytes.find(ELFMAG, image + 1)) != std::string::npos;) {
    char& machine = bytes.at(image + offsetof(Elf64_Ehdr, e_machine));
    if (machine == EM_X86_64) machine = EM_NONE;
  }
  write_file(copy, bytes);
  fs::permissions(copy, fs::perms::owner_all);
  return copy;
}

Command with_baton(const Program& program, const std::string& plugin,
                   const std::vector<std::string>& arguments) {
  return program.on_baton(plugin, arguments);
}

// Only the programs read LIBOMPTARGET_PLUGIN here, to learn which cases apply.
Command with_stock(const Program& program, const std::string& plugin,
                   const std::vector<std::string>& arguments) {
  for (const auto& file : fs::directory_iterator(fs::path(program.path()).parent_path()))
    if (file.path().extension() == ".so") copy_without_host_images(file);
  Command command = program.on_stock(19, arguments).with({{"LIBOMPTARGET_PLUGIN", plugin}});
  command.program = copy_without_host_images(command.program);
  return command;
}

// A case stays excused only for as long as it fails.
bool excuses_stock(const Program& program, const Configuration& configuration, const Case& each,
                   const Command& command) {
  const std::string& name = each.arguments.empty() ? program.name : each.arguments[0];
  for (const Stock19Fault& fault : stock_19_faults) {
    if (!contains(' ' + std::string(fault.cases) + ' ', ' ' + name + ' ') ||
        !configuration.name.starts_with(Rocr{fault.release}.name()))
      continue;
    if (!fault.fails_promptly) return true;
    const Outcome outcome = run(command);
    EXPECT_FALSE(each.is_met_by(outcome))
        << "it is not so that " << fault.reason << ": " << outcome;
    EXPECT_FALSE(outcome.timed_out || outcome.says("is not simulated")) << outcome;
    return true;
  }
  return false;
}

bool is_clang_19(int clang, const Configuration&) { return clang == 19; }

// All programs of one compiler have the same search path, so any one's command will do.
Configuration on_release(const Rocr& rocr, const std::string& name, const Command& any_command) {
  return {rocr.name() + '_' + name, "amdgpu", "gfx90a", rocr.under(any_command).environment};
}

Configuration on_mi300(const Rocr& rocr) {
  const Command any_command = Program{"regions", 19, "gfx942"}.on_baton("amdgpu");
  Configuration configuration =
      on_release(rocr, "baton_gfx942", any_command.with({{"BATON_SIM_ARCH", "gfx942"}}));
  configuration.target = configuration.folder = "gfx942";
  return configuration;
}

bool register_releases() {
  static std::deque<Matrix> matrices;
  for (const Rocr& rocr : tested_releases()) {
    if (!rocr.missing().empty()) continue;  // The other tests of this release say so.
    const Configuration baton = on_release(rocr, "baton", regions.on_baton("amdgpu"));
    Configuration engines = on_release(rocr, "baton_engine", regions.on_baton("amdgpu"));
    engines.settings["BATON_COPY"] = "engine";
    engines.ordinary_driver = false;
    std::vector<Configuration> all = {baton, engines};
    if (rocr.release != "5.2") all.push_back(on_mi300(rocr));  // 5.2 is older than that GPU.
    register_matrix(matrices.emplace_back(Matrix{all, is_clang_19, with_baton}));

    const Configuration stock =
        on_release(rocr, "stock", regions.on_stock(19, {}, gpu_only_copies.path()));
    register_matrix(matrices.emplace_back(Matrix{{stock}, is_clang_19, with_stock, excuses_stock}));
  }
  return true;
}

const bool releases_are_registered = register_releases();

}  // namespace
}  // namespace baton::test
