// OMPT's device tracing, as a tool sees it that is built against the standard's own header.
#include <algorithm>
#include <set>

#include "test/observe/watched.h"

namespace baton::test {
namespace {

struct TracedRecord {
  std::string text;  // As its callback's.
  std::string kind;  // "target", "data" or "submit".
  std::string target;
  std::int64_t type, start, end;
  std::string whole_line;
};

struct Traced {
  std::multiset<std::string> calls;
  std::vector<TracedRecord> records;
  std::vector<std::int64_t> buffer_sizes;
  Outcome outcome;

  std::multiset<std::string> record_texts() const {
    std::multiset<std::string> texts;
    for (const TracedRecord& record : records) texts.insert(record.text);
    return texts;
  }

  std::size_t count(const char* kind) const {
    return std::ranges::count(records, kind, &TracedRecord::kind);
  }
};

std::int64_t number_after(const std::string& line, const std::string& key) {
  return std::stoll(line.substr(line.find(key) + key.size()));
}

Traced trace_with_tool(const Command& command, const char* style) {
  Traced traced;
  traced.outcome = expect_pass(
      command.with({{"OMP_TOOL_LIBRARIES", build_dir() + "/test/observe/libompt_tracer.so"},
                    {"TOOL_STYLE", style}}));
  for (const std::string& line : split(traced.outcome.out, '\n')) {
    const auto words = split(line, ' ');
    if (words.at(0) == "call") traced.calls.insert(line.substr(5));
    if (words.at(0) == "buffer") traced.buffer_sizes.push_back(std::stoll(words.at(1)));
    if (words.at(0) == "record")
      traced.records.push_back({line.substr(7, line.find(" |") - 7), words.at(1), words.at(2),
                                number_after(line, "type="), number_after(line, "start="),
                                number_after(line, " end="), line});
  }
  return traced;
}

Command five_regions() { return watched.on_baton("host", {"loop"}).with({{"COUNT", "5"}}); }

TEST(OmptTrace, EachCallbackHasItsRecordAndTimesNeverRunBackwards) {
  for (const auto& [plugin, target] :
       {std::pair("host", "x86_64"), {"amdgpu", "gfx90a"}, {"cuda", "sm_90"}}) {
    if (const auto why = watched.missing(target); !why.empty()) GTEST_SKIP() << why;
    for (const std::string style : {"scorep", "hpctoolkit", "tau"}) {
      const Traced traced =
          trace_with_tool(watched.on_baton(plugin, {"every_kind"}), style.c_str());
      SCOPED_TRACE(testing::Message() << traced.outcome);
      EXPECT_EQ(traced.count("target"), 8);
      EXPECT_EQ(traced.record_texts(), traced.calls);
      std::int64_t reached = 1;
      for (const TracedRecord& record : traced.records) {
        const int offset = record.kind == "target" ? 0 : record.kind == "data" ? 1 : 2;
        EXPECT_EQ(record.type, (style == "tau" ? 8 : 33) + offset);
        EXPECT_LE(reached, record.start) << record.text;
        EXPECT_LE(record.start, record.end) << record.text;
        reached = record.end;
      }
    }
  }
}

// Callbacks put all of a batch's time into its launch.
TEST(OmptTrace, CopiesAndKernelsHaveTimesOfTheirOwn) {
  for (const auto& [plugin, target] :
       {std::pair("host", "x86_64"), {"amdgpu", "gfx90a"}, {"cuda", "sm_90"}}) {
    if (const auto why = watched.missing(target); !why.empty()) GTEST_SKIP() << why;
    const Traced traced = trace_with_tool(watched.on_baton(plugin, {"shaped"}), "scorep");
    std::size_t timed = 0;
    for (const TracedRecord& record : traced.records) {
      const bool copies = record.kind == "data" &&
                          (contains(record.text, "kind=2") || contains(record.text, "kind=3"));
      if (!copies && record.kind != "submit") continue;
      ++timed;
      EXPECT_LT(record.start, record.end) << plugin << ' ' << record.whole_line;
      if (copies) continue;
      EXPECT_EQ(number_after(record.whole_line, "teams="), 3);
      EXPECT_EQ(number_after(record.whole_line, "granted="), 3);
    }
    EXPECT_EQ(timed, 3) << traced.outcome;
  }
}

TEST(OmptTrace, ThreadsAndDevicesLoseNothingThroughSmallBuffers) {
  for (const char* plugin : {"host", "amdgpu"}) {
    if (const auto why = watched.missing("gfx90a"); !why.empty()) GTEST_SKIP() << why;
    for (const char* style : {"scorep", "tau"}) {
      const Traced traced = trace_with_tool(
          watched.on_baton(plugin, {"threads_on_two_devices"}).with({{"TOOL_BUFFER", "320"}}),
          style);
      EXPECT_EQ(traced.count("submit"), 36);
      EXPECT_EQ(traced.record_texts(), traced.calls);
      EXPECT_EQ(std::ranges::max(traced.buffer_sizes), 3 * 104);
    }
  }
}

TEST(OmptTrace, CopiesBetweenDevicesAndFillsHaveRecords) {
  const Traced traced =
      trace_with_tool(watched.on_baton("host", {"between_devices"}), "hpctoolkit");
  EXPECT_EQ(traced.count("data"), 7);
  EXPECT_EQ(traced.record_texts(), traced.calls);
}

// The script acts as a construct begins. One that began while the trace ran is still recorded
// after a pause, but not after a stop.
TEST(OmptTrace, AToolPausesFlushesAndStops) {
  const auto kernels_and_buffers = [](const char* script) {
    const Traced traced = trace_with_tool(five_regions().with({{"TOOL_SCRIPT", script}}), "scorep");
    EXPECT_EQ(traced.count("target"), 2 * traced.count("submit")) << script;
    return std::pair<int, int>(traced.count("submit"), traced.buffer_sizes.size());
  };
  EXPECT_EQ(kernels_and_buffers("....."), std::pair(5, 1));
  EXPECT_EQ(kernels_and_buffers("ff.f."), std::pair(5, 3));
  EXPECT_EQ(kernels_and_buffers("pp.r."), std::pair(2, 1));
  EXPECT_EQ(kernels_and_buffers("..s.."), std::pair(2, 1));
  EXPECT_EQ(kernels_and_buffers(".sb.."), std::pair(3, 2));
}

TEST(OmptTrace, AToolGetsOnlyTheTypesThatItWants) {
  const Traced traced = trace_with_tool(five_regions().with({{"TOOL_DISABLES", "34"}}), "scorep");
  EXPECT_EQ(traced.count("data"), 0);
  EXPECT_EQ(traced.count("submit"), 5);
}

TEST(OmptTrace, AToolWithoutRoomForARecordEndsItsTrace) {
  const auto buffers_of = [](const char* size) {
    const Traced traced = trace_with_tool(five_regions().with({{"TOOL_BUFFER", size}}), "tau");
    EXPECT_TRUE(traced.records.empty());
    return traced.buffer_sizes;
  };
  EXPECT_EQ(buffers_of("0"), std::vector<std::int64_t>{});
  EXPECT_EQ(buffers_of("103"), std::vector<std::int64_t>{0});
}

TEST(OmptTrace, AForkedChildDoesNotRepeatItsParentsRecords) {
  const Traced traced = trace_with_tool(
      watched.on_baton("host", {"forks"}).with({{"COUNT", "2"}, {"TOOL_SCRIPT", "..f"}}), "tau");
  EXPECT_EQ(traced.count("submit"), 4) << "the child ends without a flush: " << traced.outcome;
}

TEST(OmptTrace, OnlyATraceThatRunsCostsTimestamps) {
  if (const auto why = watched.missing("gfx90a"); !why.empty()) GTEST_SKIP() << why;
  const Command command = watched.on_baton("amdgpu", {"loop"}).with({{"COUNT", "5"}});
  const Counts plain = expect_pass(command).counts;
  const Counts traced = trace_with_tool(command, "scorep").outcome.counts;
  const Counts off =
      trace_with_tool(command.with({{"TOOL_DISABLES", "0"}}), "scorep").outcome.counts;
  EXPECT_EQ(traced.at("waits"), plain.at("waits"));
  EXPECT_GT(traced.at("driver_calls"), plain.at("driver_calls"));
  EXPECT_EQ(off.at("driver_calls"), plain.at("driver_calls"));
}

}  // namespace
}  // namespace baton::test
