// `baton report` on the traces of real programs, and on those that earlier versions wrote.
#include <algorithm>
#include <csignal>

#include "test/report/fixture.h"

namespace baton::test {
namespace {

TEST_F(Report, ALineHasItsTotalsAndAdvice) {
  if (const auto why = watched.missing("gfx90a"); !why.empty()) GTEST_SKIP() << why;
  expect_pass(profiled(trace, "loop", 16, "amdgpu"));
  expect_end(baton_command({"report", trace}), 0,
             {"`fresh[0:length]` (2 KiB) is mapped and copied afresh 16",
              "16     32 KiB       32 KiB  staged      16  target"});
}

TEST_F(Report, OnEveryPluginKernelCopiesAndOverheadAddUp) {
  for (const char* target : {"gfx90a", "sm_90"})
    if (const auto why = watched.missing(target); !why.empty()) GTEST_SKIP() << why;
  for (const std::string plugin : {"host", "amdgpu", "cuda"}) {
    expect_pass(profiled(trace, "loop", 16, plugin.c_str()));
    const std::string report = expect_end(baton_command({"report", trace, "--html", page}), 0).out;
    EXPECT_EQ(contains(report, "Time by line (simulated)"), plugin != "host") << report;
    EXPECT_TRUE(rows_under("Kernels", report).at(0).starts_with("16 ")) << report;
    EXPECT_TRUE(contains(rows_under("Longest gaps", report).at(0), "s 15 ")) << report;

    // The page has the numbers unrounded.
    const Phrases rows = split(read_file(page), '\n');
    const auto row = std::ranges::find_if(
        rows, [](const std::string& each) { return contains(each, "watched.c add_one\">"); });
    ASSERT_NE(row, rows.end());
    std::vector<double> values;
    for (const std::string& cell : split(*row, '<'))
      if (cell.starts_with("td data-value=")) values.push_back(std::stod(cell.substr(15)));
    const double kernel = values.at(3), copying = values.at(4), overhead = values.at(6);
    EXPECT_GT(std::min({kernel, copying, overhead}), 0) << *row;
    EXPECT_EQ(kernel + copying + overhead, values[0]) << *row;
  }
}

TEST_F(Report, TheTraceOfAKilledProgramIsReportedAsCut) {
  expect_end(profiled(trace, "is_killed", 5000), 128 + SIGKILL);
  expect_end(baton_command({"report", trace}), 1,
             {"watched.c:1001", "is cut short, as by a crash or a kill"});
  expect_end(profiled(trace, "is_terminated_while_idle", 50), 128 + SIGTERM);
  expect_end(baton_command({"report", trace}), 0, {"in 52 calls"});
}

TEST_F(Report, ResidentDataGetsNoAdvice) {
  expect_pass(profiled(trace, "every_kind"));
  EXPECT_FALSE(contains(expect_end(baton_command({"report", trace}), 0).out, "\n  - "));
}

TEST_F(Report, NamesMayHoldSemicolons) {
  expect_pass(profiled(trace, "semicolons"));
  expect_end(baton_command({"report", trace}), 0,
             {"a;b.c:30 (target)", R"(`fresh[0:sizeof "];" * 0 + length]` (2 KiB))"});
}

TEST_F(Report, WithoutDebugInformationARegionStillHasItsLine) {
  expect_pass(watched_on_host.on_baton("host", {"loop"}).with({{"LIBOMPTARGET_PROFILE", trace}}));
  expect_end(baton_command({"report", trace}), 0, {"add_one, line 1001", "Compile with -g"});
}

// Users keep their traces, so this file must never change.
TEST_F(Report, Version1StaysReadableAndIsSortedWorstFirst) {
  const Outcome outcome =
      expect_end(baton_command({"report", source_dir() + "/test/observe/version1.json"}), 0);
  EXPECT_EQ(outcome.out, read_file(source_dir() + "/test/observe/version1.txt"));
}

// Baton 0.1 wrote this one, as released.
TEST_F(Report, ATraceOfTheFirstReleaseOpens) {
  const Outcome outcome = expect_end(
      baton_command({"report", source_dir() + "/test/observe/release_0_1.json"}), 0, {"10 calls"});
  EXPECT_TRUE(contains(squeezed(outcome.out), "% 1 0 12 B 4 B direct 2 target watched.c:92 "));
}

TEST_F(Report, NoTraceIsOverwrittenOrCountedTwice) {
  expect_pass(profiled(trace, "loop"));
  const std::string before = read_file(trace);
  expect_end(baton_command({"report", "--html", trace, page}), 1, {"would overwrite"});
  EXPECT_EQ(read_file(trace), before);
  expect_end(baton_command({"report", trace, trace}), 1, {"count it twice"});
}

}  // namespace
}  // namespace baton::test
