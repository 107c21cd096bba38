// `baton report --against OLD NEW`.
#include "test/report/fixture.h"

namespace baton::test {
namespace {

class Against : public Report {
 protected:
  std::string changes(const MadeTrace& before, const MadeTrace& after) const {
    write_file(old_trace, before.text());
    write_file(trace, after.text());
    return expect_end(baton_command({"report", "--against", old_trace, trace}), 0).out;
  }

  const std::string old_trace = folder.path() + "/old.json";
};

TEST_F(Against, LinesAreFollowedThroughAnEdit) {
  const auto maps = [](const std::string& name) {
    return R"(,"items":[{"name":")" + name + R"(","size":8,"to":true}])";
  };
  MadeTrace before;
  before.site(10, "target", maps("a"));
  before.site(12, "target", maps("b"));
  before.region(10, 0);
  before.call(12, 20, 50, R"(,"waits":2,"to":4096)");
  before.work("upload", 20, 30);
  before.work("kernel", 50, 10);

  // The first region has gone, and the second has taken its line.
  MadeTrace after;
  after.file = "/elsewhere/app.c";
  after.site(8, "enter data");
  after.site(10, "target", maps("b"));
  after.call(8, 0, 5);
  after.call(10, 5, 15, R"(,"waits":1)");
  after.work("kernel", 6, 10);
  EXPECT_EQ(
      rows_under("Changes\n", changes(before, after)),
      (Phrases{"-35.0 us 50.0 us 15.0 us = -30.0 us -5.00 us = -1 -4 KiB target app.c:10 (was 12)",
               "-10.0 us 10.0 us - -4.00 us -2.00 us -4.00 us -1 = = target app.c:10 (gone)",
               "+5.00 us - 5.00 us = = +5.00 us +1 = = enter data app.c:8 (new)",
               "-40.0 us 60.0 us 20.0 us -4.00 us -32.0 us -4.00 us = -1 -4 KiB in all"}));
}

TEST_F(Against, ARunDoesNotDifferFromItself) {
  MadeTrace made;
  made.device(0, true);
  for (const int line : {10, 20}) made.site(line);
  for (const int line : {10, 20, 20}) made.region(line, 10L * line);
  for (const std::string& row : rows_under("Changes (simulated)", changes(made, made)))
    EXPECT_EQ(occurrences(row, "="), 7) << row;
}

TEST_F(Against, AnOldTraceMayBeOfTheFirstRelease) {
  expect_pass(profiled(trace, "every_kind"));
  const std::string first = source_dir() + "/test/observe/release_0_1.json";
  const Phrases rows = rows_under(
      "Changes", expect_end(baton_command({"report", "--against", first, trace}), 0).out);
  EXPECT_EQ(rows.size(), 11);
  for (const std::string& row : rows) EXPECT_TRUE(contains(row, " = = = ")) << row;
}

TEST_F(Against, EachRankOfTheOldRunHasAnOption) {
  const auto write_rank = [&](int process) {
    MadeTrace made(process);
    made.site(10);
    made.region(10, 0);
    std::string path = trace + std::to_string(process);
    write_file(path, made.text());
    return path;
  };
  const Phrases ranks = {write_rank(1), write_rank(2), write_rank(3), write_rank(4)};
  expect_end(
      baton_command({"report", "--against", ranks[0], "--against", ranks[1], ranks[2], ranks[3]}),
      0, {"=  20.0 us  20.0 us"});
  expect_end(baton_command({"report", "--against", ranks[0], ranks[1], ranks[2], ranks[3]}), 0,
             {"The old run has 1 process, and the new one 3"});
}

}  // namespace
}  // namespace baton::test
