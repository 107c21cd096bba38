// Commands that run the programs of cmake/Offload.cmake on Baton or on a stock runtime.
//
//   if (const auto why = regions.missing("gfx90a"); !why.empty()) GTEST_SKIP() << why;
//   const Outcome outcome = run(regions.on_baton("amdgpu", {"scalar", "10"}));
//   EXPECT_TRUE(outcome.passed()) << outcome;
#pragma once

#include <string>
#include <vector>

#include "test/support/process.h"

namespace baton::test {

std::string source_dir();
std::string build_dir();
std::string lib_dir();  // lib/baton in the build tree.

bool is_sanitized();

// How many seeds a sweep takes: a sanitizer makes every run several times slower.
inline int seeds_of(int usual) { return is_sanitized() ? (usual + 4) / 5 : usual; }

// The folder with bin/clang, stock/ and libomp/; empty if that version was not found.
std::string toolchain_dir(int clang);

// Why a test that needs this version's stock runtime is skipped; empty if it is here.
std::string missing_stock(int version);

// The `baton` command of the build tree.
Command baton_command(const std::vector<std::string>& arguments);

// The same, for running a shell, which would crash with a sanitizer preloaded. The script may
// preload $SANITIZER into what it starts.
Command baton_command_for_shell(const std::vector<std::string>& arguments);

// The command with libbaton-tasks.so preloaded, as `baton run` would have it.
Command with_tasks(Command command);

struct Program {
  std::string name;  // As given to baton_offload_program, or libNAME.so.
  int clang = 19;
  std::string folder;  // Its FOLDER, if it has one.

  [[nodiscard]] std::string path() const;

  // Why a test that needs this compiler and target (x86_64, gfx90a, gfx942 or sm_90) is skipped;
  // empty if both are here.
  [[nodiscard]] std::string missing(const std::string& target = "x86_64") const;

  // `plugin` is the value of LIBOMPTARGET_PLUGIN; empty leaves it unset. The simulated drivers are
  // on the search path, and OMP_TARGET_OFFLOAD is left alone.
  [[nodiscard]] Command on_baton(const std::string& plugin,
                                 const std::vector<std::string>& arguments = {}) const;

  // Stock offers the devices of every image in the program, its four x86-64 ones first. The
  // simulated drivers are on the search path, behind `first_folder` and stock's own.
  [[nodiscard]] Command on_stock(int version, const std::vector<std::string>& arguments = {},
                                 const std::string& first_folder = "") const;
};

// Repeats one region of a named kind: `regions scalar 10`.
inline const Program regions{"regions"};

}  // namespace baton::test
