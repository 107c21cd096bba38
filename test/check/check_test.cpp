// `baton check` finds each mistake of mistakes.c, and nothing in its remedy.
#include <nlohmann/json.hpp>

#include <csignal>
#include <filesystem>

#include "test/support/expect.h"

namespace baton::test {
namespace {

using Json = nlohmann::json;

const Program in_c{"mistakes"};
const Program in_cpp{"mistakes_cpp"};
const Program on_simulator{"mistakes_gpu"};

struct Checked {
  Outcome outcome;
  Json json;
};

Checked check(const std::vector<std::string>& command) {
  const TemporaryFolder folder;
  std::vector<std::string> arguments = {"check", "--json", folder.path() + "/found.json", "--"};
  arguments.insert(arguments.end(), command.begin(), command.end());
  const Outcome outcome = run(baton_command(arguments));
  return {outcome, Json::parse(read_file(arguments[2]), nullptr, false)};
}

// "mistakes.c:12", for the line with the comment "finds MARK".
std::string marked_line(const std::string& mark) {
  for (const std::string file : {"mistakes.c", "mistakes_cpp.cpp"}) {
    const auto lines = split(read_file(source_dir() + "/test/check/" + file), '\n');
    for (std::size_t i = 0; i < lines.size(); ++i)
      if (lines[i].ends_with("// finds " + mark)) return file + ':' + std::to_string(i + 1);
  }
  return "no line is marked " + mark;
}

struct Mistake {
  std::string name;
  std::string severity;
  std::string kind;
  std::string mark;
  std::string data;  // How its name begins.
  int count = 1;
};

const std::vector<Mistake> mistakes = {
    {"never_uploaded", "error", "uninitialized", "sum", "a[0:N]"},
    {"last_elements_unset", "error", "uninitialized", "sum", "a[0:N]"},
    {"adds_to_output", "error", "uninitialized", "add", "a[0:N]"},
    {"threads_and_devices", "error", "uninitialized", "sum", "a[0:N]", 0},
    {"stale_on_device", "warning", "stale-data", "sum", "a[0:N]", 3},
    {"results_dropped", "warning", "lost-results", "release", "a[0:N]"},
    {"results_left", "warning", "lost-results", "left", "a[0:N]"},
    {"results_overwritten", "warning", "lost-results", "overwrite", "a[0:N]"},
    {"reads_one_too_many", "error", "out-of-bounds", "sum", "a[0:N - 1]"},
    {"reads_before_section", "error", "out-of-bounds", "sum", "a[1:N - 1]"},
    {"writes_far_beyond", "error", "out-of-bounds", "set", "a[0:"},
    {"uses_after_unmap", "error", "use-after-unmap", "late", "a[0:N]"},
    {"section_too_long", "error", "oversized-section", "long", "a[0:"},
    {"sections_pile_up", "warning", "piled-up", "pile", "a[0:N]", 20},
    {"references_pile_up", "warning", "piled-up", "count", "a[0:N]"},
    {"pointer_not_mapped", "error", "host-pointer", "sum", "a"},
    {"shallow_copy", "error", "host-pointer", "shallow", "vector"},
    {"uploads_again", "note", "repeated-upload", "again", "a[0:N]", 3},
    {"round_trip", "note", "round-trip", "trip", "a[0:N]", 3},
    {"downloads_input", "note", "unchanged-download", "download", "a[0:N]"},
    {"upload_unused", "note", "unused-upload", "idle", "a[0:N]"},
    {"storage_unused", "note", "unused-storage", "room", "a[0:N]"},
};

// A remedy may leave its data mapped, which costs nothing.
void expect_nothing_found(const Program& program, const std::string& name) {
  const auto [outcome, json] = check({program.path(), name});
  ASSERT_TRUE(outcome.passed()) << outcome;
  EXPECT_EQ(json.at("processes"), 1) << outcome;
  for (const Json& finding : json.at("findings"))
    EXPECT_EQ(finding.at("kind"), "left-mapped") << outcome;
}

// A count of 0 stands for any.
void expect_found(const Program& program, const Mistake& mistake) {
  expect_nothing_found(program, "right_" + mistake.name);
  const auto [outcome, json] = check({program.path(), "wrong_" + mistake.name});
  EXPECT_EQ(outcome.status != 0, mistake.severity == "error") << outcome;
  EXPECT_TRUE(outcome.says(marked_line(mistake.mark) + ": " + mistake.severity + ": ")) << outcome;
  ASSERT_TRUE(json.contains("findings") && !json.at("findings").empty()) << outcome;
  const Json& first = json.at("findings").at(0);
  EXPECT_EQ(first.at("kind"), mistake.kind) << outcome;
  EXPECT_TRUE(first.at("name").get<std::string>().starts_with(mistake.data)) << outcome;
  EXPECT_TRUE(mistake.count == 0 || first.at("count") == mistake.count) << outcome;
  EXPECT_EQ(json.at("errors"), mistake.severity == "error" ? 1 : 0) << outcome;
}

void expect_all_found(const Program& program) {
  for (const Mistake& mistake : mistakes) expect_found(program, mistake);
  expect_nothing_found(program, "right_bit_fields_and_padding");
  expect_nothing_found(program, "right_host_changes_what_no_kernel_reads");
}

class Check : public testing::Test {
  void SetUp() override {
    if (contains(baton_command({}).environment["LD_PRELOAD"], "tsan"))
      GTEST_SKIP() << "the checker reads data that kernels are writing, and allocates in a signal "
                      "handler, both on purpose; ThreadSanitizer would stop it";
  }
};

TEST_F(Check, FindsEachMistakeInC) { expect_all_found(in_c); }

TEST_F(Check, FindsEachMistakeInOptimisedCpp) {
  expect_all_found(in_cpp);
  expect_found(in_cpp, {"last_lane_unset", "warning", "uninitialized", "sum", "a[0:N]"});
  expect_found(in_cpp, {"vector_too_short", "error", "oversized-section", "vector", "data[0:"});
  expect_found(in_cpp, {"lambda_captures_host_pointer", "error", "host-pointer", "lambda", "last"});
}

TEST_F(Check, CorrectProgramsThatLookWrongGetNoError) {
  for (const char* name :
       {"right_branch_free_conditionals", "right_bit_fields_beside_a_byte_of_padding",
        "right_integer_that_equals_the_pattern", "right_threads_that_block_all_signals",
        "right_system_call_on_a_section_that_starts_late"})
    if (const Outcome outcome = check({in_cpp.path(), name}).outcome; !outcome.passed())
      ADD_FAILURE() << outcome;
}

TEST_F(Check, FindsEachMistakeOnTheSimulator) {
  if (const auto why = on_simulator.missing("gfx90a"); !why.empty()) GTEST_SKIP() << why;
  expect_all_found(on_simulator);
}

TEST_F(Check, SaysWhereWhichBytesAndWhatToDo) {
  const auto [outcome, json] = check({in_c.path(), "wrong_last_elements_unset"});
  EXPECT_EQ(outcome.status, 1) << outcome;
  for (const char* phrase : {"error: the kernel uses `a[0:N]`", "\n    mapped at ",
                             "\n    bytes 3936 to 3939 of 4000; 1 time\n", "`map(to: a[0:N])`"})
    EXPECT_TRUE(outcome.says(phrase)) << phrase << outcome;
  EXPECT_FALSE(outcome.says("compile with -g")) << outcome;
  EXPECT_EQ(json.at("version"), 1);
  EXPECT_EQ(json.at("exit_status"), 0);
  EXPECT_EQ(json.at("findings").at(0).at("begin"), 3936);
}

TEST_F(Check, SaysWhatDebugInformationWouldAdd) {
  const TemporaryFolder folder;
  const std::string plain = folder.path() + "/plain";
  write_file(plain + ".c",
             "int main() { int a[9] = {0};\n#pragma omp target map(from: a)\n"
             "a[0] += a[1];\n}\n");
  expect_end({toolchain_dir(19) + "/bin/clang",
              {"-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu", plain + ".c", "-o", plain}},
             0);
  expect_end(baton_command({"check", "--", plain}), 1,
             {"main:2: error: the kernel uses a section of 36 B", "compile with -g"});
}

TEST_F(Check, KeepsFileNamesAsText) {
  const auto [outcome, json] = check({in_c.path(), "has_an_odd_file_name"});
  EXPECT_EQ(json.at("findings").at(0).at("file"), "odd \"name\" {0} \033[2J.c");
  EXPECT_TRUE(outcome.says("odd \"name\" {0} ") && !outcome.says("\033")) << outcome;
}

TEST_F(Check, PassesOnTheProgramsOwnEnd) {
  const std::map<std::string, int> ends = {
      {"handles_its_own_crash", 42},
      {"is_killed_after_a_mistake", 128 + SIGKILL},
      // AddressSanitizer has a handler of its own.
      {"crashes_after_a_mistake", is_sanitized() ? 1 : 128 + SIGSEGV},
      {"forks_a_mistake", 1}};
  for (const auto& [name, status] : ends)
    expect_end(baton_command({"check", "--", in_c.path(), name}), status,
               {"error: the kernel uses `a[0:N]`", "check: 1 error,"});
}

TEST_F(Check, CountsTheProcessesOfAScriptTogether) {
  const std::string twice = R"(export LD_PRELOAD="$SANITIZER $LD_PRELOAD"; "$0" $1; "$0" $1)";
  expect_end(baton_command_for_shell(
                 {"check", "--", "sh", "-c", twice, in_c.path(), "wrong_never_uploaded"}),
             1, {"; 2 times", "check: 1 error,"});
  expect_end(baton_command_for_shell({"check", "--", "true"}), 125, {"nothing was checked"});
}

TEST_F(Check, GivesEachRankAFileOfItsOwn) {
  const TemporaryFolder folder;
  const auto as_rank_1 = [&](const std::string& file) {
    return baton_command(
               {"check", "--json", folder.path() + file, "--", in_c.path(), "right_never_uploaded"})
        .with({{"OMPI_COMM_WORLD_RANK", "1"},
               {"OMPI_COMM_WORLD_LOCAL_RANK", "1"},
               {"OMPI_COMM_WORLD_LOCAL_SIZE", "2"}});
  };
  expect_pass(as_rank_1("/found.%r.json"));
  EXPECT_TRUE(contains(read_file(folder.path() + "/found.1.json"), "\"errors\": 0"));
  expect_end(as_rank_1("/found.json"), 125, {"put %r in the name"});
  expect_end(as_rank_1("/missing/%r"), 125, {"cannot write"});
  expect_end(baton_command({"check", "--sim", "--", in_c.path()}), 125, {"--offload-arch=gfx90a"});
}

TEST(Sanitizers, AddressSanitizerSeesAKernelsOverrun) {
  if (is_sanitized()) GTEST_SKIP() << "a sanitized build of Baton keeps its cache";
  const std::string asan = BATON_ASAN_LIBRARY;
  if (!std::filesystem::exists(asan)) GTEST_SKIP() << "the compiler has no libasan.so";
  const Environment preloaded = {{"LD_PRELOAD", asan}, {"ASAN_OPTIONS", "detect_leaks=0"}};
  expect_pass(in_c.on_baton("host", {"right_clears_one_too_many"}).with(preloaded));
  expect_end(in_c.on_baton("host", {"wrong_clears_one_too_many"}).with(preloaded), 1,
             {"heap-buffer-overflow", "4000-byte region"});
}

TEST(Sanitizers, ValgrindSeesAKernelsOverrun) {
  if (is_sanitized()) GTEST_SKIP() << "valgrind cannot run a sanitized build";
  if (!is_on_path("valgrind")) GTEST_SKIP() << "valgrind is not installed";
  Command command = in_c.on_baton("host", {"wrong_reads_one_too_many"});
  command.arguments.insert(command.arguments.begin(), {"--error-exitcode=9", command.program});
  command.program = "valgrind";
  expect_end(command, 9, {"Invalid read", "block of size 3,996"});
}

}  // namespace
}  // namespace baton::test
