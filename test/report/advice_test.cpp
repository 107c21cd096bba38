// Each rule of advice, on programs that should get it and on programs that should not.
#include "runtime/clauses/lateness.h"
#include "test/report/fixture.h"

namespace baton::test {
namespace {

// Each with its title.
Phrases advice_in(const std::string& report) {
  Phrases advice;
  for (std::size_t at = 0; (at = report.find(":\n  - ", at + 1)) != std::string::npos;) {
    const std::size_t start = report.rfind('\n', at);
    advice.push_back(squeezed(report.substr(start, report.find("\n\n", at) - start)));
  }
  return advice;
}

class Advice : public Report {
 protected:
  void SetUp() override {
    for (const char* target : {"gfx90a", "sm_90"})
      if (const auto why = advised.missing(target); !why.empty()) GTEST_SKIP() << why;
  }

  // The case gets one piece of advice for each phrase, and no other.
  void expect_advice(const char* name, const Phrases& phrases, const char* plugin = "amdgpu",
                     const Environment& settings = {}) const {
    expect_pass(
        advised.on_baton(plugin, {name}).with(settings).with({{"LIBOMPTARGET_PROFILE", trace}}));
    const std::string report = expect_end(baton_command({"report", trace}), 0).out;
    EXPECT_EQ(advice_in(report).size(), phrases.size()) << name << '\n' << report;
    for (const std::string& phrase : phrases)
      EXPECT_TRUE(contains(squeezed(report), phrase)) << name << ": " << phrase << '\n' << report;
  }

  const Program advised{"advised"};
};

TEST_F(Advice, ARegionThatMapsAfreshShouldKeepItsData) {
  expect_advice("maps_afresh",
                {"`data[0:size]` (2 KiB) is mapped and copied afresh 8 times: if that "
                 "is the same data each time, keep it resident with `target enter"});
  for (const char* name : {"keeps_resident", "maps_seldom", "maps_little_but_once"})
    expect_advice(name, {});
}

TEST_F(Advice, ADataDirectiveInALoopShouldLeaveIt) {
  for (const char* name : {"enters_in_a_loop", "fetches_in_a_loop"})
    expect_advice(name, {"time, move this directive and the end of its mapping out of the loop"});
  expect_advice("allocates_in_a_loop", {});
}

TEST_F(Advice, AnArrayInNoClauseShouldGetADirection) {
  expect_advice("has_no_clause", {"`array` (2 KiB) is in no map clause", "afresh"});
  expect_advice("needs_no_clause", {});
}

TEST_F(Advice, StagedArraysShouldBePinned) {
  expect_advice("copies_pageable", {"Each call copies 256 KiB through a staging buffer"});
  expect_advice("memcpy_of_pageable", {"Each call copies 128 KiB through a staging buffer"});
  for (const char* name : {"copies_pinned", "copies_small_pinned_pieces", "memcpy_between_devices"})
    expect_advice(name, {});
}

TEST_F(Advice, WaitsThatPinningSparesAreToldFromOthers) {
  expect_advice("copies_much_pageable", {"waits for the device 3.0 times, where once"}, "cuda");
  expect_advice("copies_much_pinned", {}, "cuda");
  // Here a large download waits for its kernel, whatever the memory.
  expect_advice("copies_much_pinned", {}, "amdgpu", {{"BATON_COPY", "engine"}});
}

TEST_F(Advice, SmallCopiesShouldRideAlongOrBeGathered) {
  expect_advice("updates_between_regions", {"100 times for only 1 B each: let the neighbouring"});
  expect_advice("updates_alone", {"100 times for only 1 B each: gather the pieces"});
  expect_advice("memcpy_of_little", {"100 times for only 8 B each: gather the pieces"});
  for (const char* name : {"lets_the_region_carry", "memcpy_of_more"}) expect_advice(name, {});
}

// test/tasks has programs whose links go late for these reasons.
TEST_F(Report, OnlyLatenessThatHasARemedyIsAdvice) {
  using namespace late;
  MadeTrace made;
  int line = 0;
  for (const Lateness reason :
       {host_bytes, not_resident, busy_mapping, long_predecessor, shared_scratch, host_task,
        other_device, late_predecessor, first_run, no_queue, unordered_copies, on_cpu}) {
    made.site(++line, "target", fmt::format(R"(,"link":"late","reason":"{}")", reason));
    made.region(line, 10L * line * line);
  }
  const std::string report = report_of(made);
  EXPECT_EQ(occurrences(report, "1 of 1 went late, because"), 12);
  const Phrases advice = advice_in(report);
  ASSERT_EQ(advice.size(), 5) << report;
  EXPECT_TRUE(advice[0].starts_with("app.c:5 (target) could save about 82.0 us")) << report;
  EXPECT_TRUE(advice[4].starts_with("app.c:1 ")) << report;
}

TEST_F(Report, MappingOnceOnEachOfManyDevicesIsNoRepeat) {
  MadeTrace made;
  for (int device = 0; device < 8; ++device) {
    made.site(10, "enter data", R"(,"items":[{"name":"a","size":4096,"new":true,"to":true}])",
              device, device);
    made.call(device, 10L * device, 5, R"(,"to":4096)");
  }
  const std::string report = report_of(made);
  EXPECT_TRUE(contains(report, "in 8 calls")) << report;
  EXPECT_EQ(advice_in(report), Phrases());
}

TEST_F(Report, AdviceCountsTheBytesOfCallsThatDifferInSize) {
  MadeTrace made;
  made.site(10, "update", R"(,"items":[{"name":"a","size":131072,"to":true}])");
  for (long call = 0; call < 10; ++call)
    made.call(10, 100 * call, 50,
              fmt::format(R"(,"to":{0},"staged":{0})", (call == 0 ? 128 : 208) * 1024));
  const std::string report = squeezed(report_of(made));
  EXPECT_TRUE(contains(report, "Each call copies 200 KiB through a staging buffer")) << report;
}

TEST_F(Report, AdviceIsInTheOrderOfWhatItSaves) {
  const std::string afresh = R"(,"items":[{"name":"a","size":4096,"new":true,"to":true}])";
  MadeTrace made;
  made.site(10, "target", afresh);
  made.site(20, "target", afresh);
  // Line 10 takes far longer, but in its kernel.
  for (long start = 0; start < 10'000; start += 1000) {
    made.call(10, start, 900, R"(,"to":4096)");
    made.work("upload", start, 1);
    made.work("kernel", start + 1, 899);
    made.call(20, start + 900, 11, R"(,"to":4096)");
    made.work("upload", start + 900, 10);
    made.work("kernel", start + 910, 1);
  }
  const Phrases advice = advice_in(report_of(made));
  ASSERT_EQ(advice.size(), 2);
  EXPECT_TRUE(advice[0].starts_with("app.c:20 (target) could save about 90.0 us:")) << advice[0];
  EXPECT_TRUE(advice[1].starts_with("app.c:10 (target) could save about 9.00 us:")) << advice[1];
}

}  // namespace
}  // namespace baton::test
