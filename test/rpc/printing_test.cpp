// The device library and the server together, and each of them with LLVM's other half.
#include <algorithm>

#include "test/kfd/rocr.h"
#include "test/support/expect.h"

namespace baton::test {
namespace {

Program printing_for(int clang, int dialect) {
  return {"printing", clang,
          "dialect" + std::to_string(dialect) + "_clang" + std::to_string(clang)};
}

const Program printing = printing_for(19, 19);

// Clang 21 builds for a GPU only after `scripts/toolchains gpu`. Until then it has no tests.
std::vector<Program> with_clang_21(std::vector<Program> programs, const Program& further) {
  if (further.missing("gfx90a").empty()) programs.push_back(further);
  return programs;
}

void expect_thousand_lines(const Command& command) {
  const char* words[] = {
      "", "one", "a string that is too long for the first packet, and so needs a second one"};
  std::vector<std::string> expected;
  std::size_t bytes = 0;
  for (int i = 0; i < 1000; ++i) {
    char line[200];
    bytes += std::snprintf(line, sizeof line, "lane %d: %.3f [%s] %ld of five teams", i, i / 8.0,
                           words[i % 3], i * -10000000000L) +
             1;
    expected.emplace_back(line);
  }
  const Outcome outcome = expect_pass(command);
  std::vector<std::string> lines = split(outcome.out, '\n');
  ASSERT_EQ(lines.size(), 1003) << outcome;
  EXPECT_EQ(lines[0], "before");
  EXPECT_EQ(lines[1001], "after " + std::to_string(bytes) + " bytes");
  lines = {lines.begin() + 1, lines.begin() + 1001};
  std::ranges::sort(lines);
  std::ranges::sort(expected);
  EXPECT_TRUE(lines == expected) << outcome;
}

class Printing : public testing::TestWithParam<Program> {
 protected:
  void SetUp() override {
    if (const auto why = GetParam().missing("gfx90a"); !why.empty()) GTEST_SKIP() << why;
  }

  static Command on_baton(const std::string& name, int seed = 0) {
    return GetParam().on_baton("amdgpu", {name}).with({{"BATON_SIM_SEED", std::to_string(seed)}});
  }
};

TEST_P(Printing, AThousandLinesArriveWhole) {
  const int seeds = is_full ? 100 : GetParam().folder == printing.folder ? seeds_of(8) : 1;
  for (int seed = 1; seed <= seeds; ++seed) expect_thousand_lines(on_baton("thousand_lanes", seed));
}

TEST_P(Printing, ConversionsAreTheHosts) {
  const std::string out = expect_pass(on_baton("conversions")).out;
  const std::string from_device = out.substr(0, out.find("host:\n"));
  EXPECT_EQ(out, from_device + "host:\n" + from_device + "PASS\n");
}

TEST_P(Printing, EachLaneChoosesItsStream) {
  const Outcome outcome = expect_pass(on_baton("lanes_choose_their_streams"));
  EXPECT_EQ(outcome.out, "<0><3>PASS\n");
  EXPECT_EQ(outcome.err, "<1><4>");
}

TEST_P(Printing, AStreamMayBeInMemory) { expect_pass(on_baton("to_a_memory_stream")); }

TEST(PrintingOnce, WaitingForALockedStreamIsExplained) {
  if (const auto why = printing.missing("gfx90a"); !why.empty()) GTEST_SKIP() << why;
  expect_end(printing.on_baton("amdgpu", {"to_a_locked_stream"}), 0,
             {"flockfile", "printed 1\nPASS"});
}

TEST(PrintingOnce, FortifiedSourceLinksAndPrints) {
  const Program fortified = {"fortified", 19, printing.folder};
  if (const auto why = fortified.missing("gfx90a"); !why.empty()) GTEST_SKIP() << why;
  const Outcome outcome = expect_pass(fortified.on_baton("amdgpu", {"prints"}));
  EXPECT_EQ(outcome.out, "1 2.5 three\nPASS\n");
  EXPECT_EQ(outcome.err, "4\n");
}

TEST_P(Printing, ABadFormatCannotHarmTheHost) {
  EXPECT_EQ(expect_pass(on_baton("bad_formats")).out,
            "abc 1\n"
            "(null) %y %1$d %ls 2 %\n"
            "%2000000000d %.*f %99999999999999999999s|\n"
            "4602678819172646912\n" +
                std::string(GetParam().clang == 19 ? "1 0 (null) 0.000000\n" : "") + "PASS\n");
  expect_end(on_baton("integer_for_a_string"), 1, {"baton: error: target", "memory fault"});
}

TEST_P(Printing, AFailedAssertionSaysWhichAndWhere) {
  const auto source = split(read_file(source_dir() + "/test/rpc/printing.c"), '\n');
  const auto line =
      std::ranges::find_if(source, [](const auto& text) { return contains(text, " assert("); });
  expect_end(on_baton("failed_assertion"), 1,
             {"printing.c:" + std::to_string(line - source.begin() + 1) + ':',
              "i < limit && ON_DEVICE", "a kernel trapped"});
}

TEST_P(Printing, NobodyNeedsToWaitForTheKernel) {
  for (const Command& command : {on_baton("nowait"), with_tasks(on_baton("nowait"))})
    EXPECT_EQ(expect_pass(command).out, "then 2\nPASS\n");
}

TEST_P(Printing, EachDeviceIsServed) {
  EXPECT_EQ(expect_pass(on_baton("on_each_device")).out, "device 0\ndevice 1\nPASS\n");
}

TEST_P(Printing, BeginsBeforeConstructors) { expect_pass(on_baton("in_a_constructor")); }

TEST_P(Printing, GoesOnDuringExit) {
  for (const char* name : {"first_in_an_exit_handler", "again_in_an_exit_handler"})
    EXPECT_TRUE(expect_pass(on_baton(name)).out.ends_with("PASS\nprinted on a device\n")) << name;
}

TEST_P(Printing, ARegionThatPrintsNothingTakesOneWait) {
  const auto counts = [](const char* repeats) {
    return expect_pass(on_baton("silent").with({{"REPEATS", repeats}})).counts;
  };
  const Counts few = counts("4");
  const Counts more = counts("12");
  EXPECT_EQ(more.at("waits") - few.at("waits"), 8);
  EXPECT_EQ(more.at("allocations"), few.at("allocations"));
}

INSTANTIATE_TEST_SUITE_P(Rpc, Printing,
                         testing::ValuesIn(with_clang_21({printing, printing_for(19, 20),
                                                          printing_for(19, 23)},
                                                         printing_for(21, 20))),
                         [](const auto& row) { return row.param.folder; });

class WithAmdCode : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto why = printing.missing("gfx90a"); !why.empty()) GTEST_SKIP() << why;
  }
};

TEST_F(WithAmdCode, TheLibraryPrintsThroughStocksServers) {
  for (const auto& [version, dialect] : {std::pair(19, 19), {22, 20}}) {
    if (const auto why = missing_stock(version); !why.empty()) GTEST_SKIP() << why;
    expect_thousand_lines(printing_for(19, dialect).on_stock(version, {"thousand_lanes"}));
  }
}

#ifdef BATON_SYSTEM_ROCR_FOLDER
TEST_F(WithAmdCode, AThousandLinesArriveWholeOnTheRealRocr) {
  for (const Rocr& rocr : tested_releases()) {
    if (const auto why = rocr.missing(); !why.empty()) GTEST_SKIP() << why;
    for (int seed = 0; seed < (is_full ? 20 : 2); ++seed)
      expect_thousand_lines(rocr.under(printing.on_baton("amdgpu", {"thousand_lanes"}))
                                .with({{"BATON_SIM_SEED", std::to_string(seed)}}));
    expect_end(rocr.under(printing.on_baton("amdgpu", {"failed_assertion"})), 1,
               {"i < limit && ON_DEVICE"});
  }
}
#endif

TEST(UnusedLibrary, LeavesNoClientAndStartsNoThread) {
  const Program quiet{"quiet", 19, printing.folder};
  for (const auto& [plugin, target] : {std::pair("amdgpu", "gfx90a"), {"cuda", "sm_90"}}) {
    if (const auto why = quiet.missing(target); !why.empty()) GTEST_SKIP() << why;
    const Counts counts = expect_pass(quiet.on_baton(plugin)).counts;
    EXPECT_LT(counts.at("peak_pinned_bytes"), 2 << 20) << "the ports take more than this";
  }
  EXPECT_FALSE(contains(read_file(quiet.path()), "rpc_client"));
}

using LlvmsClient = testing::TestWithParam<Program>;

TEST_P(LlvmsClient, CallsTheHost) {
  for (const char* seed : {"0", "1", "2"})
    expect_pass(GetParam().on_baton("amdgpu").with({{"BATON_SIM_SEED", seed}}));
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(LlvmsClient);
INSTANTIATE_TEST_SUITE_P(Rpc, LlvmsClient, testing::ValuesIn(with_clang_21({}, {"host_call", 21})),
                         [](const auto& row) { return "clang" + std::to_string(row.param.clang); });

}  // namespace
}  // namespace baton::test
