// From bitcode to running code: reading it, choosing it, and running the compiler.
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sstream>

#include "common/backend/backend.h"
#include "common/image/jit/recipe.h"
#include "test/jit/rig.h"
#include "test/support/expect.h"
#include "tools/program/program_file.h"

namespace baton::test {
namespace {

const Environment compiler_from_path = {{"BATON_JIT_COMPILER", ""}};

void expect_quiet_pass(const Command& command) { EXPECT_EQ(expect_pass(command).err, ""); }

void expect_error(const Command& command, const std::vector<std::string>& parts) {
  const Outcome outcome = run(command);
  EXPECT_EQ(outcome.status, 1) << outcome;
  for (const std::string& part : parts) EXPECT_TRUE(contains(outcome.err, part)) << part << outcome;
}

tools::ProgramFile file_of(const Program& program) {
  return tools::ProgramFile::open(program.path()).value();
}

// Runs every case of a program of test/programs/cases.h. After the first there is no compiler,
// unless a case changes the GPU's features.
void run_cases(const Program& program, const std::string& plugin) {
  const JitRig rig;
  constexpr int skipped = 77;
  std::istringstream lines(run(rig.start(program, plugin, {"--list"})).out);
  int passes = 0;
  for (std::string name, variables, error; std::getline(lines, name, '|') &&
                                           std::getline(lines, variables, '|') &&
                                           std::getline(lines, error);) {
    Command command = rig.start(program, plugin, {name}).with(compiler_from_path);
    if (passes > 0 && !contains(variables, "HSA_XNACK")) command.environment["PATH"] = "/nowhere";
    std::istringstream words(variables);
    for (std::string word; words >> word;)
      command.environment[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
    if (!error.empty()) {
      expect_error(command, {error});
      continue;
    }
    const Outcome outcome = run(command);
    EXPECT_TRUE(outcome.passed() || outcome.status == skipped) << outcome;
    passes += outcome.passed();
  }
  EXPECT_GE(passes, 10);
}

using Build = std::pair<std::string, int>;

class JitProgram : public testing::TestWithParam<Build> {
 protected:
  const Program program{GetParam().first, GetParam().second};
};

TEST_P(JitProgram, PassesOnTheHost) {
  if (const auto why = program.missing(); !why.empty()) GTEST_SKIP() << why;
  run_cases(program, "host");
}

TEST_P(JitProgram, PassesOnAmd) {
  if (const auto why = program.missing("gfx90a"); !why.empty()) GTEST_SKIP() << why;
  run_cases(program, "amdgpu");
}

// The simulated driver cannot run PTX, but it gets it. The entry is left for ptxas to judge.
TEST_P(JitProgram, GivesCudaPtxWithEveryKernel) {
  if (const auto why = program.missing("sm_90"); !why.empty()) GTEST_SKIP() << why;
  const JitRig rig;
  const std::string listed = run(rig.start(program, "cuda", {"--list"})).out;
  expect_error(
      rig.start(program, "cuda", {listed.substr(0, listed.find('|'))}).with(compiler_from_path),
      {"the simulator cannot compile PTX", rig.cache()});
  const std::string ptx = read_entry(rig.files().at(0)).code;
  write_file(rig.path("image.ptx"), ptx);
  const Outcome assembled = run(
      {BATON_PTXAS, {"-O0", "-arch=sm_90", rig.path("image.ptx"), "-o", rig.path("image.cubin")}});
  EXPECT_EQ(assembled.status, 0) << assembled;

  // The host has a variable for each region, named after its kernel.
  const std::string bytes = read_file(program.path());
  int kernels = 0;
  for (const auto& symbol : ElfFile::parse(jit::bytes_of(bytes)).value().symbols(SHT_SYMTAB)) {
    if (!symbol.name.ends_with(".region_id")) continue;
    const std::string name(symbol.name.substr(1, symbol.name.rfind('.') - 1));
    EXPECT_TRUE(contains(ptx, ".entry " + name + '(')) << name;
    ++kernels;
  }
  EXPECT_GE(kernels, 10);
  if (GetParam() == Build{"jit_globals", 19}) {
    EXPECT_TRUE(contains(ptx, ".entry nvptx$device$init") && contains(ptx, "__init_array_object_"));
  }
}

INSTANTIATE_TEST_SUITE_P(, JitProgram,
                         testing::Values(Build{"jit_globals", 16}, Build{"jit_globals", 19},
                                         Build{"jit_kernels", 19}),
                         [](const auto& build) {
                           return build.param.first + std::to_string(build.param.second);
                         });

TEST(Jit, RunsInThePluginsForStock) {
  const Program program{"jit_globals", 16};
  for (const std::string& why : {program.missing("gfx90a"), missing_stock(16)})
    if (!why.empty()) GTEST_SKIP() << why;
  for (const char* plugin : {"host", "amdgpu"}) {
    const JitRig rig;
    expect_quiet_pass(
        program.on_stock(16, {"constructors_run_once_on_the_device"}, lib_dir() + "/llvm16")
            .with({{"LIBOMPTARGET_PLUGIN", plugin}, {"BATON_CACHE_DIR", rig.cache()}}));
    EXPECT_EQ(rig.files().size(), 1);
  }
}

class JitOtherClang : public JitProgram {};

TEST_P(JitOtherClang, PassesOnTheHost) {
  if (const auto why = program.missing(); !why.empty()) GTEST_SKIP() << why;
  const JitRig rig;
  expect_quiet_pass(rig.start(program).with(compiler_from_path));
  EXPECT_TRUE(read_entry(rig.files().at(0))
                  .key.producer.starts_with("LLVM" + std::to_string(program.clang)));
}

INSTANTIATE_TEST_SUITE_P(, JitOtherClang,
                         testing::Values(Build{"jit_sum", 17}, Build{"jit_sum", 18},
                                         Build{"jit_sum_lld", 22}));

TEST(Jit, RunsBitcodeOfAnotherProcessorOfTheGeneration) {
  if (const auto why = sum.missing("gfx90a"); !why.empty()) GTEST_SKIP() << why;
  const JitRig rig;
  rig.set_compiler("case $1 in *.ll) cp \"$1\" " + rig.path("input") + "; esac");
  expect_quiet_pass(rig.start({"jit_sum_gfx908"}, ""));
  const std::string input = read_file(rig.path("input"));
  EXPECT_TRUE(contains(input, "amdgpu_kernel") && !contains(input, "\"target-cpu\""));
  expect_error(rig.baton_cache({"warm", Program{"jit_sum_gfx908"}.path(), "--arch=gfx1100"}),
               {"no bitcode for gfx1100", "built for gfx908"});
}

TEST(Jit, RunsALibraryThatKeepsItsLibompToItself) {
  const JitRig rig;
  Command command = rig.start(sum, "host", {sum_doubled.path()});
  command.program = build_dir() + "/test/jit/jit_opener";
  expect_quiet_pass(command);
}

TEST(Jit, ChoosesDevicesWithoutCompiling) {
  const JitRig rig;
  expect_quiet_pass(rig.start(sum, "", {"only_count_devices"}));
  EXPECT_EQ(rig.compiles(), 0);
  EXPECT_NE(access(rig.cache().c_str(), F_OK), 0);
}

TEST(Jit, PrefersCodeThatWasCompiledAhead) {
  const auto bitcode = file_of(sum);
  const auto ahead = file_of({"jit_sum_ahead"});
  const std::vector images = {bitcode.images()->at(0), ahead.images()->at(0)};
  const auto host = load_backend("host").value();
  ASSERT_TRUE(host->discover());
  EXPECT_FALSE(host->select_image(0, images).value().is_bitcode());
  EXPECT_TRUE(host->select_image(0, std::span(images).first(1)).value().is_bitcode());
  EXPECT_FALSE(load_backend("cuda").value()->recognizes(images[0]));
}

TEST(Jit, ReadsBitcodeAndSurvivesDamage) {
  const auto file = file_of(sum);
  const Bytes whole = file.images()->at(0).code;
  const auto info = jit::inspect_bitcode(whole).value();
  EXPECT_EQ(info.triple, "x86_64-pc-linux-gnu");
  EXPECT_EQ(info.processor, "x86-64");
  EXPECT_EQ(info.llvm_version(), 19);
  EXPECT_TRUE(contains(info.features, "+sse2,"));

  std::size_t needed = 0;
  while (!jit::inspect_bitcode(whole.first(needed))) ++needed;
  EXPECT_EQ(jit::inspect_bitcode(whole.first(needed))->triple, info.triple);
  int refusals = 0;
  for (std::size_t at = 0; at < needed; ++at) {
    std::vector<std::byte> damaged(whole.begin(), whole.begin() + needed);
    damaged[at] = ~damaged[at];
    refusals += !jit::inspect_bitcode(damaged);
  }
  EXPECT_GT(refusals, 100);
}

TEST(Jit, PlansForTheDevice) {
  const std::string amd = "amdgcn-amd-amdhsa";
  const std::string nvidia = "nvptx64-nvidia-cuda";
  const struct {
    std::string triple, processor, features, device;
    std::string target;  // Empty if the bitcode does not suit.
    bool needs_retargeting = false;
  } rows[] = {
      {amd, "gfx90a", "", "gfx90a:xnack-:sramecc+", "gfx90a:sramecc+:xnack-"},
      {amd, "gfx90a", "+xnack,", "gfx90a:xnack-", "gfx90a:xnack-", true},
      {amd, "gfx90a", "", "gfx942", "gfx942", true},
      {amd, "gfx1100", "", "gfx1102", "gfx1102", true},
      {amd, "gfx1030", "", "gfx1100", ""},
      {amd, "gfx90a", "", "gfx90a:xnack", ""},
      {amd, "gfx90a", "", "sm_90", ""},
      {nvidia, "sm_80", "", "sm_120", "sm_80"},
      {nvidia, "sm_90", "", "sm_80", "sm_80"},
      {nvidia, "sm_90a", "", "sm_90", "sm_90a"},
      {nvidia, "sm_90a", "", "sm_100", "sm_90"},
      {"aarch64-linux-gnu", "", "", "x86_64", ""},
  };
  for (const auto& row : rows) {
    const auto recipe =
        jit::plan_compile({"LLVM19", row.triple, row.processor, row.features}, row.device, 3)
            .value_or(jit::Recipe{});
    EXPECT_EQ(recipe.target, row.target) << row.processor << " on " << row.device;
    EXPECT_EQ(recipe.needs_retargeting, row.needs_retargeting) << row.device;
  }
  const auto distance = [&](const char* processor) {
    return jit::plan_compile({"LLVM19", nvidia, processor}, "sm_86", 3)->distance;
  };
  EXPECT_TRUE(distance("sm_80") < distance("sm_52") && distance("sm_52") < distance("sm_89"));
  EXPECT_EQ(
      jit::retarget(
          R"(attributes #0 = { "target-cpu"="gfx1100" "target-features"="+dpp,+wavefrontsize64" })"),
      R"(attributes #0 = { "target-features"="+wavefrontsize64" })");
}

TEST(Jit, HonoursTheOptimizationLevel) {
  const JitRig rig;
  expect_quiet_pass(rig.start().with({{"LIBOMPTARGET_JIT_OPT_LEVEL", "1"}}));
  EXPECT_TRUE(contains(read_file(rig.path("compiles")), " -O1 "));
  expect_error(rig.start().with({{"LIBOMPTARGET_JIT_OPT_LEVEL", "4"}}), {"from 0 to 3"});
}

TEST(Jit, TakesTheOldestClangThatCanReadTheBitcode) {
  const JitRig rig;
  const auto add = [&](const std::string& name, int version) {
    write_file(rig.path(name),
               fmt::format("#!/bin/sh\necho {}.1.0\n[ $1 = -dumpversion ]\n", version));
    chmod(rig.path(name).c_str(), 0700);
  };
  const Command command = rig.start().with(compiler_from_path).with({{"PATH", rig.path("")}});
  add("clang-18", 18);
  add("clang", 14);
  expect_error(command, {"no clang 19 or later", "is version 14", "baton cache warm", rig.cache()});
  add("clang-22", 22);
  expect_error(command, {"/clang-22 failed"});
  add("clang", 20);
  expect_error(command, {"/clang failed"});
  add("clang-19", 19);
  expect_error(command, {"/clang-19 failed"});
  expect_error(command.with({{"BATON_JIT_COMPILER", "clang-18"}}), {"/clang-18 failed"});
  expect_error(command.with({{"BATON_JIT_COMPILER", "absent"}}), {"\"absent\" is not on PATH"});
  expect_error(command.with({{"BATON_JIT_COMPILER", "/absent"}}), {"cannot start /absent"});
}

TEST(Jit, ReportsAFailedCompileAndLeavesNothing) {
  const std::pair<std::string, std::vector<std::string>> rows[] = {
      {"set -- \"$@\" -fno-such-flag", {"status 1", "unknown argument: '-fno-such-flag'"}},
      {"touch $TMPDIR/litter; kill -KILL $$", {"signal 9"}},
      {"exit 0", {"wrote no output"}},
      {"echo text > $output; exit 0", {"not code for x86_64"}},
      {"yes complaint | head -c 1000000; exit 3", {"status 3", "complaint"}},
  };
  for (const auto& [lines, parts] : rows) {
    const JitRig rig;
    rig.set_compiler(lines);
    expect_error(rig.start(), parts);
    EXPECT_TRUE(rig.files().empty()) << lines;
    EXPECT_EQ(rmdir(rig.temporaries().c_str()), 0) << lines;
  }
}

TEST(Jit, StopsASlowCompilerAndItsChildren) {
  const JitRig rig;
  rig.set_compiler("sleep 600 & echo $! > " + rig.path("child") + "; wait");
  expect_error(rig.start().with({{"BATON_JIT_TIME_LIMIT", "2s"}}),
               {"stopped after 2 s", "BATON_JIT_TIME_LIMIT"});
  const std::string child = read_file(rig.path("child"));
  const std::string state = "/proc/" + child.substr(0, child.find('\n')) + "/cmdline";
  const auto is_alive = [&] { return contains(read_file(state), "sleep"); };
  for (int tries = 0; tries < 300 && is_alive(); ++tries) usleep(100'000);
  EXPECT_FALSE(is_alive());
}

TEST(Jit, CompilesInProgramsThatHandleTheirOwnChildren) {
  for (const char* mode : {"ignore_children", "reap_children"}) {
    const JitRig rig;
    const Command command = rig.start(sum, "host", {mode}).with({{"BATON_CACHE", "off"}});
    expect_quiet_pass(command.with(compiler_from_path));
    rig.set_compiler("set -- \"$@\" -fno-such-flag");
    expect_error(command, {"unknown argument: '-fno-such-flag'"});
    EXPECT_EQ(rmdir(rig.temporaries().c_str()), 0);
  }
}

TEST(Jit, CopesWithAnyTemporaryDirectory) {
  const JitRig rig;
  const std::string awkward = rig.path("a b;$(c)'");
  mkdir(awkward.c_str(), 0700);
  for (const std::string& folder : {awkward, rig.path("absent")})
    expect_quiet_pass(rig.start().with({{"TMPDIR", folder}, {"BATON_CACHE", "off"}}));
  EXPECT_TRUE(contains(read_file(rig.path("compiles")), awkward));
}

TEST(Jit, NamesTheKernelTheImageAndTheEntryThatLacksIt) {
  const JitRig rig;
  const std::string path = rig.warm(sum);
  jit::Entry entry = read_entry(path);
  entry.code = read_entry(rig.warm({"jit_globals"})).code;
  write_file(path, jit::encode_entry(entry));
  expect_error(rig.start(), {"kernel __omp_offloading_", "_main_l", "is missing",
                             "x86_64-pc-linux-gnu bitcode image", "in the program", path});
}

}  // namespace
}  // namespace baton::test
