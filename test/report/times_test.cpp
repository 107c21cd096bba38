// Where a report says that the time went, for traces in which that is known.
#include "test/report/fixture.h"

namespace baton::test {
namespace {

using ReportedTimes = Report;

TEST_F(ReportedTimes, ALineSplitsIntoKernelCopiesAndOverhead) {
  MadeTrace made;
  made.device(0);
  made.site(10);
  made.site(20, "update");
  made.region(10, 0);
  made.region(10, 20);
  made.call(20, 94, 6);
  made.work("download", 95, 4, R"(,"bytes":100000)");
  const std::string report = report_of(made);
  EXPECT_EQ(rows_under("Time by line\n", report),
            (Phrases{"20.0 us 77% 2 8.00 us 4.00 us 1.00 GB/s 8.00 us target app.c:10",
                     "6.00 us 23% 1 - 4.00 us 25.0 GB/s 2.00 us update app.c:20"}));
  EXPECT_EQ(rows_under("Devices\n", report), Phrases{"100 us 8% 8% 84% 10% 74% device 0 gpu"});
  EXPECT_EQ(rows_under("Longest gaps\n", report),
            Phrases{"78.0 us 2 66.0 us device 0 app.c:10 (target) app.c:20 (update)"});
  EXPECT_FALSE(contains(report, "simulated"));
}

TEST_F(ReportedTimes, QueuesThatOverlapCountOnceAndDevicesApart) {
  MadeTrace made;
  made.site(10);
  made.site(20);
  made.site(30, "target", "", 1);
  made.call(20, 0, 100, "", 8);
  made.work("upload", 20, 50, "", 1);
  made.work("kernel", 70, 10, "", 1);
  made.call(10, 0, 60);
  made.work("kernel", 10, 40);
  made.call(30, 60, 10);
  made.work("kernel", 61, 9, "", 0, 1);
  const std::string report = report_of(made);
  EXPECT_EQ(rows_under("Devices", report),
            (Phrases{"100 us 50% 20% 30% 30% 0% device 0", "10.0 us 90% 0% 10% 10% 0% device 1"}));
  // The two threads share the first 10 us, and waiting for the other's kernel is no overhead.
  const Phrases lines = rows_under("Time by line", report);
  EXPECT_TRUE(lines.at(0).ends_with(" 25.0 us target app.c:20")) << report;
  EXPECT_TRUE(lines.at(1).ends_with(" 5.00 us target app.c:10")) << report;
}

TEST_F(ReportedTimes, ANowaitRegionThatRetiresLateIsNoOverhead) {
  MadeTrace made;
  made.site(10);
  made.call(10, 0, 1000, R"(,"thread":7)", 1'000'000'000);
  made.work("kernel", 10, 90);
  const std::string report = report_of(made);
  EXPECT_EQ(rows_under("Time by line", report),
            Phrases{"1.00 ms 100% 1 90.0 us - - 10.0 us target app.c:10"});
  EXPECT_EQ(rows_under("Devices", report), Phrases{"1.00 ms 9% 0% 91% 1% 90% device 0"});
}

TEST_F(ReportedTimes, OneLongGapIsShownBesideManyShortOnes) {
  MadeTrace made;
  long now = 0;
  for (int line = 1; line <= 9; ++line) {
    made.site(line);
    for (int i = 0; i < (line == 5 ? 1 : 100); ++i) {
      made.region(line, now);
      now += line == 5 ? 508 : 20 + line;
    }
  }
  const Phrases gaps = rows_under("Longest gaps", report_of(made));
  ASSERT_EQ(gaps.size(), 6);
  EXPECT_EQ(gaps[0], "2.08 ms 99 21.0 us device 0 app.c:9 (target) app.c:9 (target)");
  EXPECT_EQ(gaps[5], "500 us 1 500 us device 0 app.c:5 (target) app.c:6 (target)");
}

TEST_F(ReportedTimes, AKernelHasItsShapeAndNeeds) {
  MadeTrace made;
  made.site(
      10, "target",
      R"(,"kernel":{"name":"k","registers":24,"scalar_registers":38,"scratch":0,"shared":8})");
  made.site(20, "target", R"(,"kernel":{"name":"on_a_cpu"})");
  made.call(10, 0, 10);
  made.work("kernel", 1, 2, R"(,"teams":4,"threads":256)");
  made.call(10, 10, 10);
  made.work("kernel", 11, 4, R"(,"teams":2000,"threads":256,"dynamic_shared":1016)");
  made.call(20, 20, 50);
  made.work("kernel", 21, 1);
  EXPECT_EQ(rows_under("Kernels", report_of(made)),
            (Phrases{"2 3.00 us 4 to 2,000 256 24 + 38 scalar 0 B 8 B to 1 KiB app.c:10",
                     "1 1.00 us - - - - - app.c:20"}));
}

TEST_F(ReportedTimes, SimulatedAndMissingTimesAreMarked) {
  MadeTrace made;
  made.device(0, true);
  made.site(10);
  made.region(10, 0);
  made.call(10, 20, 10, R"(,"untimed":3)");
  made.work("Kernel", 21, 5);
  const std::string report = report_of(made);
  for (const char* phrase :
       {"times say nothing of a GPU", "Time by line (simulated)", "gpu (simulated)",
        "no believable time for 3 kernels and copies", "1 event of an unknown"})
    EXPECT_TRUE(contains(report, phrase)) << report;
}

}  // namespace
}  // namespace baton::test
