// `baton report` on the traces of real programs, and on those that earlier versions wrote.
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
