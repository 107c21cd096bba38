// `baton run`, `info` and `compare`, as a user types them.
#include <csignal>
#include <filesystem>

#include "test/support/expect.h"

namespace baton::test {
namespace {

const Program saxpy{"saxpy"};

Command shell_on_baton(Phrases words, const std::string& script) {
  words.insert(words.end(), {"--", "sh", "-c", script});
  return baton_command_for_shell(words);
}

// Lines for those scripts. They print nothing on standard output.
const std::string offload =
    "LD_PRELOAD=\"$SANITIZER $LD_PRELOAD\" LIBOMPTARGET_PLUGIN=host " + saxpy.path() + " 8 1 >&2; ";
const std::string stock_folders = toolchain_dir(19) + "/stock:" + toolchain_dir(19) + "/libomp";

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
  for (const char* name : {"run", "check", "info", "compare", "tune", "flags", "report", "cache"}) {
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

class RunWithProfile : public testing::Test {
 protected:
  Command script(const std::string& text) const {
    return shell_on_baton({"run", "--profile", folder.path() + "/[%r].json"}, text)
        .with({{"TMPDIR", folder.path()}});
  }

  const TemporaryFolder folder;
  const std::string trace = folder.path() + "/[0].json";
};

TEST_F(RunWithProfile, FailsIfAScriptKeepsBatonOut) {
  expect_end(script("LD_LIBRARY_PATH=" + stock_folders + ":$LD_LIBRARY_PATH " + offload), 125,
             {"PASS", "Baton wrote no profile", "LD_LIBRARY_PATH had been changed"});
  expect_end(script("true"), 125, {"was seen to load an offload runtime"});
  expect_end(script("exit 7"), 7, {"Baton wrote no profile"});
}

TEST_F(RunWithProfile, AScriptThatLetsBatonInEndsAsItWouldAlone) {
  expect_end(script(offload + "exit 7"), 7);
  EXPECT_TRUE(contains(read_file(trace), "baton-trace"));
  // Like a rank on another machine, this one is known only by its trace.
  expect_end(script("LD_PRELOAD=; " + offload), 0);
  std::filesystem::remove(trace);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST_F(RunWithProfile, SignalsPassBothWays) {
  expect_end(script("trap 'exit 9' TERM; kill $PPID; while :; do sleep 0.01; done"), 9);
  expect_end(script("kill -USR1 $$"), 128 + SIGUSR1);
}

TEST_F(RunWithProfile, SeesOffloadCodeThatIsOpenedLate) {
  const std::string open_late = "import ctypes, os; ctypes.CDLL('" +
                                Program{"libcounter.so"}.path() + "', os.RTLD_LOCAL); os._exit(0)";
  expect_end(script("LD_LIBRARY_PATH=" + stock_folders + " python3 -c \"" + open_late + '"'), 125,
             {"python3 loaded " + toolchain_dir(19)});
}

TEST(Run, GdbShowsTheLineOfARegionThatCrashes) {
  if (is_sanitized()) GTEST_SKIP() << "a sanitizer's runtime cannot be preloaded into gdb";
  if (!is_on_path("gdb")) GTEST_SKIP() << "no gdb: run scripts/setup --ci";
  Command gdb = baton_command({"run", "--plugin", "host", "--", "gdb", "-nx", "-batch", "-ex",
                               "run", "-ex", "backtrace", Program{"crash"}.path()});
  gdb.limit_seconds = 60;
  expect_end(gdb, 0, {"SIGSEGV", "#0  ", "__omp_offloading_", "crash.c:7", "in main"});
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
  const auto compare = [](const std::string& script) {
    return shell_on_baton({"compare", "--runs", "2"}, offload + script)
        .with({{"LD_LIBRARY_PATH", stock_folders}});
  };
  expect_end(compare("echo same; echo $$"), 0, {"agrees in 1 of 2 lines"});
  expect_end(compare("echo same; echo $LD_LIBRARY_PATH"), 1, {"DIFFERS at line 2"});
  expect_end(compare("case $LD_LIBRARY_PATH in *lib/baton:*) exit 3; esac"), 1,
             {"DIFFERS: 0 0 on stock, 3 3 on Baton"});
}

TEST(Compare, RefusesAScriptThatChoosesTheRuntimeItself) {
  const auto refuses = [](const std::string& script, const Phrases& phrases) {
    const Outcome outcome = expect_end(shell_on_baton({"compare"}, script), 1, phrases);
    EXPECT_FALSE(contains(outcome.out, "agrees")) << outcome;
  };
  refuses("LD_LIBRARY_PATH=" + stock_folders + ' ' + offload,
          {"saxpy loaded " + toolchain_dir(19), "LD_LIBRARY_PATH had been changed"});
  refuses("LD_LIBRARY_PATH=" + lib_dir() + ":$LD_LIBRARY_PATH " + offload, {"in place of stock"});
  refuses(Program{"saxpy_with_rpath"}.path(), {"in place of Baton", "`baton info"});
  refuses("echo same", {"was seen to load an offload runtime"});
  refuses("case $LD_LIBRARY_PATH in *lib/baton:*) " + offload + "esac", {"LLVM's own to"});
}

}  // namespace
}  // namespace baton::test
