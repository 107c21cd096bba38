// The traces that LIBOMPTARGET_PROFILE writes, read by a JSON parser that is not the report's.
#include <nlohmann/json.hpp>

#include <filesystem>
#include <set>

#include "test/observe/watched.h"

namespace baton::test {
namespace {

using Json = nlohmann::json;

class Profile : public testing::Test {
 protected:
  // The calls whose names start like this.
  static std::vector<Json> events(const std::string& path, const char* name = "target") {
    const Json file = Json::parse(read_file(path));
    std::vector<Json> found;
    for (const Json& event : file.at("traceEvents"))
      if (event.at("ph") == "X" && !event.contains("cat") &&
          event.at("name").get<std::string>().starts_with(name))
        found.push_back(event);
    return found;
  }

  const TemporaryFolder folder;
  const std::string trace = folder.path() + "/trace.json";
};

TEST_F(Profile, EachConstructIsOneCompleteEvent) {
  expect_pass(profiled(trace, "every_kind"));
  std::vector<std::string> kinds;
  double end = 0;
  for (const Json& event : events(trace, "")) {
    const std::string name = event.at("name");
    kinds.push_back(name.substr(0, name.find(" watched")));
    EXPECT_GE(event.at("ts").get<double>() + 0.001, end) << event;
    end = event.at("ts").get<double>() + event.at("dur").get<double>();
    EXPECT_EQ(event.at("tid"), event.at("pid"));
  }
  EXPECT_EQ(kinds, (Phrases{"open device", "enter data", "update", "load image", "target",
                            "exit data", "omp_target_alloc", "omp_target_memcpy",
                            "omp_target_memcpy", "omp_target_free"}));
}

TEST_F(Profile, WaitsAndBytesAreThoseThatTheDriverSaw) {
  if (const auto why = watched.missing("sm_90"); !why.empty()) GTEST_SKIP() << why;
  for (const char* plugin : {"amdgpu", "cuda"}) {
    const auto before = expect_pass(profiled(trace, "loop", 2, plugin)).counts.at("waits");
    EXPECT_EQ(expect_pass(profiled(trace, "loop", 7, plugin)).counts.at("waits"), before + 5);
    const auto found = events(trace);
    EXPECT_EQ(found.size(), 7);
    for (const Json& event : found) {
      EXPECT_EQ(event.at("name"), "target watched.c:1001");
      const Json& numbers = event.at("args");
      EXPECT_EQ(numbers.at("waits"), 1);
      EXPECT_EQ(numbers.at("to"), 2048);
      EXPECT_EQ(numbers.at("from"), 2048);
      EXPECT_EQ(numbers.at("staged"), 4096);
      EXPECT_EQ(numbers.at("allocs"), 1);
    }
    expect_pass(profiled(trace, "deferred", 1, plugin));
    EXPECT_EQ(events(trace).size(), 4);
  }
}

TEST_F(Profile, NoThreadIsLost) {
  expect_pass(profiled(trace, "many_threads", 20));
  std::map<int, int> by_thread;
  for (const Json& event : events(trace)) ++by_thread[event.at("tid")];
  EXPECT_EQ(by_thread.size(), 70);
  for (const auto& [thread, count] : by_thread) EXPECT_EQ(count, 20);
}

TEST_F(Profile, MemoryIsBounded) {
  const Command command = profiled(trace, "memory_stays_flat", 5'000);
  expect_pass(command);
  EXPECT_EQ(occurrences(read_file(trace), "\"target watched.c:1001\""), 50'000);
}

TEST_F(Profile, TheFileIsWholeHoweverTheProgramEnds) {
  expect_end(profiled(trace, "ends_in_an_error", 3), 1);
  EXPECT_EQ(events(trace).size(), 3);
  EXPECT_EQ(Json::parse(read_file(trace)).at("complete"), true);
  expect_end(profiled(trace, "is_killed", 2000), 128 + SIGKILL);
  EXPECT_GT(events(trace).size(), 0);
  EXPECT_EQ(Json::parse(read_file(trace)).at("complete"), false);
  expect_pass(profiled(trace, "loop"));
  EXPECT_EQ(Json::parse(read_file(trace)).at("complete"), true);
}

TEST_F(Profile, ExitFromASignalHandlerLeavesAWholeTrace) {
  Command command = profiled(trace, "exits_from_a_handler", 10);
  command.environment["TSAN_OPTIONS"] += ":report_signal_unsafe=0";  // exit() is just that.
  command.limit_seconds = 20;
  for (int run = 0; run < seeds_of(20) && !HasFailure(); ++run) {
    expect_end(command, 0);
    EXPECT_GE(events(trace).size(), 10);
  }
}

TEST_F(Profile, ATerminatedProgramLosesNothingAndDiesOfItsSignal) {
  expect_end(profiled(trace, "is_terminated_while_idle", 50), 128 + SIGTERM);
  EXPECT_EQ(events(trace).size(), 50);
  for (int run = 0; run < seeds_of(10); ++run) {
    expect_end(profiled(trace, "is_terminated_while_busy", 10), 128 + SIGTERM);
    EXPECT_GE(events(trace).size(), 10);
  }
}

TEST_F(Profile, SignalsThatTheProgramHandlesOrIgnoresDoNotEndIt) {
  expect_pass(profiled(trace, "keeps_its_own_way_with_signals", 3));
  EXPECT_EQ(events(trace).size(), 6);
}

TEST_F(Profile, AForkedChildHasAFileOfItsOwn) {
  using Sizes = std::multiset<std::size_t>;
  for (const auto& [name, expected] :
       {std::pair("forks", Sizes{3, 6}), {"forks_before_offloading", {3, 6, 9}}}) {
    const TemporaryFolder own;
    expect_pass(profiled(own.path() + "/trace.json", name, 3));
    Sizes sizes;
    for (const auto& file : std::filesystem::directory_iterator(own.path()))
      sizes.insert(events(file.path()).size());
    EXPECT_EQ(sizes, expected) << name;
  }
}

TEST_F(Profile, ARunThatOffloadsNothingSaysThatItWroteNone) {
  expect_end(profiled(trace, "offloads_nothing"), 0, {"offloaded nothing", trace});
  EXPECT_FALSE(std::filesystem::exists(trace));
}

TEST_F(Profile, TheNameMayHoldTheRankAndTheProcess) {
  for (const char* variable : {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    const TemporaryFolder own;
    expect_pass(profiled(own.path() + "/%%.%r.%p", "loop").with({{variable, "12"}}));
    const std::filesystem::path file = *std::filesystem::directory_iterator(own.path());
    EXPECT_EQ(file.filename(), "%.12." + events(file).at(0).at("pid").dump());
  }
  expect_end(profiled(trace + "%q", "loop"), 1, {"LIBOMPTARGET_PROFILE", "%p (the process)"});
  expect_end(profiled(trace + "/absent/x", "loop"), 1, {"absent/x", "cannot write"});
}

TEST_F(Profile, NamesStayText) {
  expect_pass(profiled(trace, "odd_names"));
  EXPECT_EQ(events(trace).at(0).at("name"),
            "target <img src=x onerror=document.title=1>\"&'\\\033[2J{}é.c:2001");
}

}  // namespace
}  // namespace baton::test
