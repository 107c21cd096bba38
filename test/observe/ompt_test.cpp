// An OMPT tool must get from Baton the events that it gets from stock.
#include <filesystem>
#include <set>

#include "test/observe/watched.h"

namespace baton::test {
namespace {

// A batch orders a construct's operations differently, so those between two target events are a
// set.
using Events = std::vector<std::multiset<std::string>>;

Events events_of(const Command& command, const char* form) {
  const Outcome outcome = expect_pass(
      command.with({{"OMP_TOOL_LIBRARIES", build_dir() + "/test/observe/libompt_tool.so"},
                    {"TOOL_FORM", form}}));
  Events events(2);
  for (const std::string& line : split(outcome.out, '\n')) {
    if (line.starts_with("device ")) {
      // Stock 19 initialises every device, and Baton only those in use.
      if (split(line, ' ').at(2) == "0") events.front().insert(line);
    } else if (line.starts_with("target ")) {
      events.insert(events.end(), {{line}, {}});
    } else if (line != "PASS") {
      events.back().insert(line);
    }
  }
  return events;
}

TEST(Ompt, AToolGetsTheEventsThatStockGivesIt) {
  // Stock finds its way to the tool only through this name.
  const TemporaryFolder names;
  std::filesystem::create_symlink(toolchain_dir(19) + "/libomp/libomp.so.5",
                                  names.path() + "/libomp.so");
  for (const char* form : {"plain", "emi"}) {
    const Events stock =
        events_of(watched_on_host.on_stock(19, {"every_kind"}, names.path()), form);
    EXPECT_EQ(stock.size(), 2 + 4 * 4) << "four constructs";
    EXPECT_EQ(events_of(watched_on_host.on_baton("host", {"every_kind"}), form), stock) << form;
  }
}

TEST(Ompt, NowaitConstructsHaveKindsOfTheirOwn) {
  for (const auto& [plugin, target] :
       {std::pair("host", "x86_64"), {"amdgpu", "gfx90a"}, {"cuda", "sm_90"}}) {
    if (const auto why = watched.missing(target); !why.empty()) GTEST_SKIP() << why;
    for (const char* form : {"plain", "emi"}) {
      std::vector<std::string> kinds;  // At each construct's beginning, and at its end.
      for (const auto& lines : events_of(watched.on_baton(plugin, {"every_kind_deferred"}), form))
        for (const std::string& line : lines)
          if (line.starts_with("target ")) kinds.push_back(split(line, ' ').at(2));
      EXPECT_EQ(kinds, split("kind=10 kind=10 kind=9 kind=9 kind=12 kind=12 kind=11 kind=11", ' '))
          << plugin << ' ' << form;
    }
  }
}

TEST(Ompt, GpusGiveTheSameTargetEvents) {
  if (const auto why = watched.missing("sm_90"); !why.empty()) GTEST_SKIP() << why;
  const auto on = [](const char* plugin) {
    Events events = events_of(
        watched.on_baton(plugin, {"every_kind"}).with({{"BATON_SIM_DEVICES", "4"}}), "emi");
    EXPECT_EQ(events.front().size(), 3);
    return Events(events.begin() + 1, events.end());
  };
  const Events host = on("host");
  EXPECT_EQ(on("amdgpu"), host);
  EXPECT_EQ(on("cuda"), host);
}

}  // namespace
}  // namespace baton::test
