// The device events of a trace: that they are there, where they lie, and what they cost.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <set>

#include "test/kfd/rocr.h"
#include "test/observe/watched.h"

namespace baton::test {
namespace {

struct Slice {
  nlohmann::json event;
  std::int64_t start, end;  // In nanoseconds.

  std::string phase() const { return event.value("cat", ""); }
  const nlohmann::json& operator[](const char* key) const { return event.at("args").at(key); }
};

struct Call : Slice {
  std::vector<Slice> on_device;  // In the file's order.

  // "upload kernel download", for example.
  std::string phases() const {
    std::string text;
    for (const Slice& slice : on_device) text += (text.empty() ? "" : " ") + slice.phase();
    return text;
  }
};

// Reading one checks what docs/trace.md promises of every trace.
class Timeline {
 public:
  explicit Timeline(const std::string& path) : file(nlohmann::json::parse(read_file(path))) {
    std::map<std::int64_t, std::size_t> call_by_flow;
    std::map<std::int64_t, std::vector<Slice>> tracks;
    for (const auto& event : file.at("traceEvents")) {
      const auto& args = event.at("args");
      if (event.at("name") == "baton_site") sites[args.at("id")] = args;
      if (event.at("name") == "baton_device") devices[args.at("device")] = args;
      if (event.at("name") == "thread_name") track_names[event.at("tid")] = args.at("name");
      if (event.at("ph") != "X") continue;
      const std::int64_t start = std::llround(event.at("ts").get<double>() * 1000);
      const Slice slice{event, start, start + std::llround(event.at("dur").get<double>() * 1000)};
      tracks[event.at("tid")].push_back(slice);
      EXPECT_TRUE(sites.contains(args.at("site"))) << event;
      if (!slice.phase().empty()) {
        add_to_call(calls_.at(call_by_flow.at(event.at("bind_id"))), slice);
        continue;
      }
      if (event.contains("bind_id")) {
        EXPECT_TRUE(call_by_flow.emplace(event.at("bind_id"), calls_.size()).second) << event;
      }
      calls_.push_back({slice, {}});
    }
    for (auto& [track, slices] : tracks) expect_nesting(slices);
  }

  // Those whose names start like this, by their start.
  std::vector<Call> calls(const char* name) const {
    std::vector<Call> found;
    for (const Call& call : calls_)
      if (call.event.at("name").get<std::string>().starts_with(name)) found.push_back(call);
    std::ranges::sort(found, {}, &Call::start);
    return found;
  }

  const nlohmann::json file;
  std::map<int, nlohmann::json> sites, devices;
  std::map<std::int64_t, std::string> track_names;

 private:
  void add_to_call(Call& call, const Slice& slice) const {
    EXPECT_LE(call.on_device.empty() ? call.start : call.on_device.back().end, slice.start)
        << slice.event;
    EXPECT_LE(slice.end, call.end) << slice.event;
    EXPECT_EQ(slice["site"], call["site"]);
    EXPECT_TRUE(devices.contains(slice["device"])) << slice.event;
    EXPECT_TRUE(track_names.contains(slice.event.at("tid"))) << slice.event;
    call.on_device.push_back(slice);
  }

  // Perfetto lets a partial overlap pass, or drops the event. Device events do not even nest.
  static void expect_nesting(std::vector<Slice>& slices) {
    const bool may_nest = slices.front().phase().empty();
    std::ranges::sort(slices, {}, [&](const Slice& each) {
      return std::pair(each.start, may_nest ? -each.end : each.end);
    });
    std::vector<std::int64_t> open_until;
    for (const Slice& slice : slices) {
      while (!open_until.empty() && open_until.back() <= slice.start) open_until.pop_back();
      EXPECT_TRUE(open_until.empty() || (may_nest && slice.end <= open_until.back()))
          << slice.event;
      open_until.push_back(slice.end);
    }
  }

  std::vector<Call> calls_;
};

struct Driver {
  std::string name;
  const char* plugin;
  const char* target;
  std::string rocr_release;  // Empty but for the real ROCr.
};

std::vector<Driver> gpu_drivers() {
  std::vector<Driver> all = {{"amdgpu", "amdgpu", "gfx90a"}, {"cuda", "cuda", "sm_90"}};
#ifdef BATON_SYSTEM_ROCR_FOLDER
  for (const Rocr& rocr : tested_releases())
    all.push_back({rocr.name(), "amdgpu", "gfx90a", rocr.release});
#endif
  return all;
}

class DeviceEvents : public testing::TestWithParam<Driver> {
 protected:
  void SetUp() override {
    if (const auto why = watched.missing(GetParam().target); !why.empty()) GTEST_SKIP() << why;
#ifdef BATON_SYSTEM_ROCR_FOLDER
    if (const Rocr rocr{GetParam().rocr_release}; !rocr.release.empty() && !rocr.missing().empty())
      GTEST_SKIP() << rocr.missing();
#endif
  }

  static Command command(const char* name, const Environment& settings = {}) {
    Command plain = watched.on_baton(GetParam().plugin, {name}).with(settings);
#ifdef BATON_SYSTEM_ROCR_FOLDER
    if (!GetParam().rocr_release.empty()) return Rocr{GetParam().rocr_release}.under(plain);
#endif
    return plain;
  }

  Timeline timeline_of(const Command& command) const {
    expect_pass(command.with({{"LIBOMPTARGET_PROFILE", trace}}));
    return Timeline(trace);
  }

  static bool is_gpu() { return GetParam().name != "host"; }

  const TemporaryFolder folder;
  const std::string trace = folder.path() + "/trace.json";
};

using GpuEvents = DeviceEvents;

TEST_P(DeviceEvents, ARegionHasItsUploadKernelAndDownloadInsideIt) {
  for (const char* copy_mode : {"auto", "engine"}) {
    const Timeline timeline =
        timeline_of(command("loop", {{"COUNT", "4"}, {"BATON_COPY", copy_mode}}));
    EXPECT_EQ(timeline.calls("target").size(), 4);
    for (const Call& call : timeline.calls("target")) {
      ASSERT_EQ(call.phases(), "upload kernel download") << copy_mode << call.event;
      EXPECT_EQ(call.on_device[0]["bytes"], 2048);
      EXPECT_EQ(call.on_device[1].event.at("name"), "kernel watched.c:1001");
      EXPECT_LT(call.on_device[1].start, call.on_device[1].end);
      EXPECT_EQ(call.on_device[2]["bytes"], 2048);
    }
    EXPECT_EQ(timeline.devices.at(0).at("simulated"), is_gpu());
    EXPECT_EQ(timeline.track_names.begin()->second,
              is_gpu() ? "device 0 queue 0 (simulated)" : "device 0 queue 0");
  }
}

TEST_P(DeviceEvents, EveryKindOfCallHasItsOwn) {
  Phrases phases;
  for (const Call& call : timeline_of(command("every_kind")).calls(""))
    phases.push_back(call.phases());
  std::erase(phases, "");
  EXPECT_EQ(phases, (Phrases{"upload", "upload", "upload kernel download", "download", "upload",
                             "download"}));
}

TEST_P(DeviceEvents, FillsAndCopiesBetweenDevicesAreUploads) {
  const Timeline timeline = timeline_of(command("between_devices"));
  const Slice fill = timeline.calls("omp_target_memset").at(0).on_device.at(0);
  const Slice copy = timeline.calls("omp_target_memcpy").at(0).on_device.back();
  EXPECT_EQ(std::tuple(fill.phase(), fill["device"], fill["bytes"]), std::tuple("upload", 0, 2048));
  EXPECT_EQ(std::tuple(copy.phase(), copy["device"], copy["bytes"]), std::tuple("upload", 1, 2048));
}

TEST_P(DeviceEvents, AKernelTellsItsNameAndShape) {
  const Timeline timeline = timeline_of(command("shaped"));
  const Slice kernel = timeline.calls("target").at(0).on_device.at(1);
  const auto& facts = timeline.sites.at(kernel["site"]).at("kernel");
  EXPECT_TRUE(contains(facts.at("name"), "_shaped_l")) << facts;
  EXPECT_EQ(kernel.event.at("args").value("teams", 0), is_gpu() ? 3 : 0);
  EXPECT_EQ(kernel.event.at("args").value("threads", 0), is_gpu() ? 64 : 0);
}

TEST_P(DeviceEvents, ThreadsAndNowaitOnTwoDevicesKeepTheirTracksApart) {
  const Command plain = command("threads_on_two_devices");
  for (const Command& each : {plain, with_tasks(plain)}) {
    std::map<int, int> kernels_by_device;
    for (const Call& call : timeline_of(each).calls("target")) {
      ASSERT_EQ(call.phases(), "upload kernel download") << call.event;
      EXPECT_EQ(call.on_device[1]["device"], call["device"]);
      ++kernels_by_device[call["device"]];
    }
    EXPECT_EQ(kernels_by_device, (std::map<int, int>{{0, 18}, {1, 18}}));
  }
}

TEST_P(GpuEvents, AKernelTellsWhatItUses) {
  const auto facts_of = [&](const char* name) {
    const Timeline timeline = timeline_of(command(name));
    return timeline.sites.at(timeline.calls("target").at(0)["site"]).at("kernel");
  };
  const nlohmann::json small = facts_of("shaped"), large = facts_of("uses_scratch");
  EXPECT_GT(small.at("registers"), 0);
  EXPECT_LT(small.at("registers"), 256);
  EXPECT_EQ(small.contains("scalar_registers"), GetParam().name != "cuda");
  EXPECT_LT(small.at("shared"), 65536);
  EXPECT_LT(small.at("scratch"), 400);
  EXPECT_GE(large.at("scratch"), 400);
}

// There are more links than a queue takes, or keeps times for.
TEST_P(GpuEvents, TheLinksOfAChainFollowEachOtherOnOneTrack) {
  const Timeline timeline = timeline_of(with_tasks(command("a_chain", {{"COUNT", "100"}})));
  const std::vector<Call> links = timeline.calls("target");
  ASSERT_EQ(links.size(), 100);
  std::int64_t reached = 0;
  for (const Call& link : links) {
    ASSERT_EQ(link.phases(), "kernel") << link.event;
    const Slice& kernel = link.on_device[0];
    EXPECT_EQ(kernel["chain"], true);
    EXPECT_EQ(timeline.track_names.at(kernel.event.at("tid")),
              "device 0 chain queue 0 (simulated)");
    EXPECT_LE(std::exchange(reached, kernel.end), kernel.start);
  }
}

TEST_P(GpuEvents, DataThatMovesInSeveralBatchesIsAllThere) {
  const Environment small_staging = {{"BATON_STAGING_SIZE", "8K"}};
  const Call call = timeline_of(command("shaped", small_staging)).calls("target").at(0);
  EXPECT_GT(call.on_device.size(), 8);
  std::map<std::string, std::int64_t> bytes;
  for (const Slice& slice : call.on_device)
    bytes[slice.phase()] += slice.event.at("args").value("bytes", 0);
  EXPECT_EQ(bytes, (std::map<std::string, std::int64_t>{
                       {"upload", 32768}, {"kernel", 0}, {"download", 32768}}));
}

TEST_P(GpuEvents, CostNoWaitAndChangeNoRoute) {
  for (const Command& each :
       {command("every_kind"), command("shaped", {{"BATON_COPY", "engine"}}),
        command("shaped", {{"BATON_STAGING_SIZE", "8K"}}), command("between_devices"),
        with_tasks(command("a_chain", {{"COUNT", "8"}}))}) {
    const Counts off = expect_pass(each).counts;
    const Counts on = expect_pass(each.with({{"LIBOMPTARGET_PROFILE", trace}})).counts;
    for (const char* key : {"waits", "hidden_waits", "engine_copies", "dispatches", "locks"})
      EXPECT_EQ(on.at(key), off.at(key)) << key;
  }
}

// Some seeds make the driver end a copy before it began.
TEST(SpoiltTimes, AreCountedAndLeftOut) {
  if (const auto why = watched.missing("gfx90a"); !why.empty()) GTEST_SKIP() << why;
  const TemporaryFolder folder;
  const std::string trace = folder.path() + "/trace.json";
  int untimed = 0;
  for (int seed = 1; seed <= 30 && untimed == 0; ++seed) {
    expect_pass(profiled(trace, "loop", 12, "amdgpu")
                    .with({{"BATON_COPY", "engine"}, {"BATON_SIM_SEED", std::to_string(seed)}}));
    for (const Call& call : Timeline(trace).calls("target")) {
      const int missing = call.event.at("args").value("untimed", 0);
      EXPECT_EQ(call.on_device.size() + missing, 3) << "seed " << seed << call.event;
      untimed += missing;
    }
  }
  EXPECT_GT(untimed, 0);
}

// The kernel prints how long it ran by its own clock. A thread may lose its core just outside that,
// so one of the runs is enough for the upper bound.
TEST(HostKernels, AreReportedWithinFivePercent) {
  const TemporaryFolder folder;
  const std::string trace = folder.path() + "/trace.json";
  const auto lines = split(expect_pass(profiled(trace, "spins", 5)).out, '\n');
  const std::vector<Call> calls = Timeline(trace).calls("target");
  ASSERT_EQ(calls.size(), 5);
  double best = 2;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const auto kernel = std::ranges::find(calls[i].on_device, "kernel", &Slice::phase);
    ASSERT_NE(kernel, calls[i].on_device.end());
    const double ratio = static_cast<double>(kernel->end - kernel->start) / std::stod(lines.at(i));
    EXPECT_GT(ratio, 0.95);
    best = std::min(best, ratio);
  }
  EXPECT_LT(best, 1.05);
}

std::string name_of(const testing::TestParamInfo<Driver>& row) { return row.param.name; }

INSTANTIATE_TEST_SUITE_P(Host, DeviceEvents, testing::Values(Driver{"host", "host", "x86_64"}),
                         name_of);
INSTANTIATE_TEST_SUITE_P(Gpus, DeviceEvents, testing::ValuesIn(gpu_drivers()), name_of);
INSTANTIATE_TEST_SUITE_P(Gpus, GpuEvents, testing::ValuesIn(gpu_drivers()), name_of);

}  // namespace
}  // namespace baton::test
