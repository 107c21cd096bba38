// `baton run` preloads libbaton-tasks.so into programs with no offload code too. They must not
// notice.
#include <gtest/gtest.h>

#include "test/support/expect.h"

namespace baton::test {
namespace {

const std::string answer_of_tasks = "right order, 10 plain tasks\n";
constexpr int status_of_tasks = 3;

class Bystanders : public testing::Test {
 protected:
  void SetUp() override {
    if (is_sanitized()) GTEST_SKIP() << "none of the instrumented code would be in these programs";
  }

  static void expect_undisturbed(const std::vector<std::string>& words, const std::string& out,
                                 int status) {
    Command on_baton = baton_command_for_shell({"run", "--"});
    on_baton.arguments.insert(on_baton.arguments.end(), words.begin(), words.end());
    on_baton.limit_seconds = 30;
    Command alone = on_baton;
    alone.program = words[0];
    alone.arguments.assign(words.begin() + 1, words.end());
    for (const Command& command : {alone, on_baton}) {
      const Outcome outcome = run(command);
      EXPECT_TRUE(outcome.out == out && outcome.status == status && outcome.err.empty()) << outcome;
    }
  }

  static std::string built_by_gcc(const std::string& name) {
    return build_dir() + "/test/tasks/" + name;
  }
};

TEST_F(Bystanders, DoGetTheLibrary) {
  expect_end(baton_command_for_shell({"run", "--", "cat", "/proc/self/maps"}), 0,
             {"libbaton-tasks.so"});
}

TEST_F(Bystanders, AShell) {
  expect_undisturbed({"sh", "-c", "echo one | tr a-z A-Z; (cd / && pwd); exit 5"}, "ONE\n/\n", 5);
}

TEST_F(Bystanders, Python) {
  if (!is_on_path("python3")) GTEST_SKIP() << "no python3";
  expect_undisturbed({"python3", "-c", "import os; os.system('echo child'); exit(4)"}, "child\n",
                     4);
}

// Its libomp is out of the global scope, and may go and come back with the library.
TEST_F(Bystanders, AnOpenMpLibraryInPython) {
  const Program library{"libbystander_library.so"};
  if (!is_on_path("python3")) GTEST_SKIP() << "no python3";
  if (const auto why = library.missing(); !why.empty()) GTEST_SKIP() << why;
  const char* script =
      "import _ctypes, ctypes, mmap, sys\n"
      "library = ctypes.CDLL(sys.argv[1])\n"
      "library.main()\n"
      "_ctypes.dlclose(library._handle)\n"
      "exit(ctypes.CDLL(sys.argv[1]).main())\n";
  expect_undisturbed({"python3", "-c", script, library.path()}, answer_of_tasks + answer_of_tasks,
                     status_of_tasks);
}

TEST_F(Bystanders, AnMpiLauncher) {
  if (!is_on_path("mpirun")) GTEST_SKIP() << "no mpirun";
  expect_undisturbed(
      {"mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2", "echo", "rank"},
      "rank\nrank\n", 0);
}

TEST_F(Bystanders, TasksBuiltByClang) {
  const Program program{"bystander"};
  if (const auto why = program.missing(); !why.empty()) GTEST_SKIP() << why;
  expect_undisturbed({program.path()}, answer_of_tasks, status_of_tasks);
}

TEST_F(Bystanders, TasksBuiltByGcc) {
  if (!is_on_path("gcc")) GTEST_SKIP() << "no gcc";
  expect_undisturbed({built_by_gcc("bystander_gomp")}, answer_of_tasks, status_of_tasks);
}

// It refuses to start behind another library, unless an option allows that.
TEST_F(Bystanders, ASharedAddressSanitizer) {
  if (!is_on_path("gcc")) GTEST_SKIP() << "no gcc";
  const std::string program = built_by_gcc("bystander_asan");
  expect_undisturbed({program}, answer_of_tasks, status_of_tasks);
  expect_undisturbed({"env", "ASAN_OPTIONS=detect_leaks=0", program}, answer_of_tasks,
                     status_of_tasks);
}

}  // namespace
}  // namespace baton::test
