// `baton run`, `info` and `compare`, as a user types them.
#include <filesystem>

#include "test/support/expect.h"

namespace baton::test {
namespace {

const Program saxpy{"saxpy"};

Command shell_on_baton(Phrases words, const std::string& script) {
  words.insert(words.end(), {"--", "sh", "-c", script});
  return baton_command_for_shell(words);
}

TEST(CommandLine, HelpVersionAndMistakes) {
  expect_end(baton_command({"--version"}), 0, {"baton 0."});
  expect_end(baton_command({}), 2, {"Subcommands"});
  expect_end(baton_command({"walk"}), 2, {"walk"});
  expect_end(baton_command({"run"}), 2, {"PROGRAM"});
  expect_end(baton_command({"run", "--smi", "--", "true"}), 2, {"--smi"});
  expect_end(baton_command({"compare", "--runs", "0", "--", "true"}), 2, {"--runs"});
}

TEST(CommandLine, TheManualPageHasEverySubcommandAndOption) {
  std::string manual = read_file(build_dir() + "/tools/baton.1");
  std::erase(manual, '\\');
  for (const char* name : {"run", "info", "compare", "tune", "report", "cache"}) {
    EXPECT_TRUE(contains(manual, std::string(".SS ") + name)) << name;
    for (const std::string& word : split(expect_end(baton_command({name, "--help"}), 0).out, ' ')) {
      if (!word.starts_with("--")) continue;
      EXPECT_TRUE(contains(manual, word)) << word;
    }
  }
}

TEST(Run, PutsTheProgramOnBatonOrOnStock) {
  expect_end(baton_command_for_shell({"run", "--", "ldd", saxpy.path()}), 0,
             {lib_dir() + "/libomptarget"});
  expect_end(baton_command({"run", "--plugin", "HOST", saxpy.path(), "64", "2"}), 0,
             {"PASS: 64 elements, 2 times, on device 0 of 4"});
  expect_end(baton_command({"run", "--stock", "--plugin", "host", "--", saxpy.path()})
                 .with({{"LIBOMPTARGET_INFO", "1"}, {"LD_LIBRARY_PATH", lib_dir()}}),
             0, {"PASS", "omptarget device 0 info"});
}

TEST(Run, ArgumentsAndStatusPassThroughUnchanged) {
  const Outcome outcome = expect_end(
      baton_command({"run", "printf", "<%s>", "[a,b]", "", "--", "--sim", "$(id) 'x'"}), 0);
  EXPECT_EQ(outcome.out, "<[a,b]><><--><--sim><$(id) 'x'>");
  expect_end(shell_on_baton({"run"}, "exit 7"), 7);
  expect_end(baton_command({"run", "--", "no-such-program"}), 127, {"no-such-program"});
  expect_end(baton_command({"run", "--", source_dir() + "/README.md"}), 126, {"README.md"});
  expect_end(baton_command({"run", "--plugin", "opencl", "--", "true"}), 125, {"opencl", "amdgpu"});
}

TEST(Run, SaysWhatWouldKeepBatonOut) {
  expect_end(baton_command({"run", "--", Program{"saxpy_with_rpath"}.path()}), 125,
             {"has the RPATH", "--enable-new-dtags"});
  expect_end(baton_command({"run", "--", Program{"own_runtime"}.path()}), 125,
             {"linked statically", "-lomptarget"});
}

TEST(Run, NamesAmdsCompilerAsOneThatIsNotServed) {
  std::string bytes = read_file(saxpy.path());
  for (const auto& [upstream, amds] :
       {std::pair<std::string, std::string>("Debian clang version", "   AMD clang version"),
        {"libomptarget.so.19.1", "libomptarget.so.0git"}})
    for (std::size_t at = 0; (at = bytes.find(upstream)) != std::string::npos;)
      bytes.replace(at, amds.size(), amds);
  const TemporaryFolder folder;
  const std::string program = folder.path() + "/from_rocm";
  write_file(program, bytes);
  std::filesystem::permissions(program, std::filesystem::perms::owner_all);
  const Phrases verdict = {"built by AMD's clang", "does not serve", "upstream clang"};
  expect_end(baton_command({"run", "--", program}), 125, verdict);
  expect_end(baton_command({"info", program}), 1, verdict);
}

TEST(Info, SaysWhichImageFitsWhichDeviceOrWhyNoneDoes) {
  if (const auto why = saxpy.missing("sm_90"); !why.empty()) GTEST_SKIP() << why;
  const Command info = baton_command({"info", "--sim", saxpy.path()});
  expect_end(info, 0,
             {"built by clang 19", "runs the image AMDGPU", "runs the image CUDA",
              "runs the image x86-64", "would run on amdgpu"});
  expect_end(info.with({{"BATON_SIM_ARCH", "gfx1100"}, {"LIBOMPTARGET_PLUGIN", "amdgpu"}}), 1,
             {"gfx90a", "--offload-arch=gfx1100"});
  expect_end(baton_command({"info", "ls"}), 1, {"no device code"});
  expect_end(baton_command({"info", source_dir() + "/README.md"}), 1, {"README.md"});
}

TEST(Compare, CountsBothRuntimesOnTheSimulator) {
  if (const auto why = saxpy.missing("gfx90a"); !why.empty()) GTEST_SKIP() << why;
  const Outcome outcome =
      expect_end(baton_command({"compare", "--sim", "--plugin", "amdgpu", "--runs", "2", "--",
                                saxpy.path(), "64", "3"}),
                 1, {"run 2 of 2 on stock", "Exit status agrees: 0", "median time", "host waits"});
  // The example prints its device's number, which the two count differently.
  EXPECT_TRUE(contains(outcome.out, "Baton: PASS: 64 elements, 3 times, on device 0")) << outcome;
  for (const std::string& line : split(outcome.out, '\n')) {
    if (!line.starts_with("handler hops")) continue;
    EXPECT_TRUE(line.ends_with(" 0") && occurrences(line, " 0") == 1) << line;
  }
}

TEST(Compare, NoticesDifferencesButNotWhatVariesAnyway) {
  const Phrases compare = {"compare", "--runs", "2"};
  expect_end(shell_on_baton(compare, "echo same; echo $$"), 0, {"agrees in 1 of 2 lines"});
  expect_end(shell_on_baton(compare, "echo same; echo $LD_LIBRARY_PATH"), 1, {"DIFFERS at line 2"});
  expect_end(shell_on_baton(compare, "case $LD_LIBRARY_PATH in *lib/baton:*) exit 3; esac"), 1,
             {"DIFFERS: 0 0 on stock, 3 3 on Baton"});
}

}  // namespace
}  // namespace baton::test
