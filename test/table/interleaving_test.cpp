// The table's thread protocol, in every interleaving of two and of three threads.
#include <gtest/gtest.h>

#include <iostream>

#include "runtime/mapping/table_routines.h"
#include "test/table/stage.h"

namespace baton::test {
namespace {

namespace map = abi::map;
using scheduler::expect;
using Arguments = Actor::Arguments;

constexpr std::uint64_t both_ways = map::to | map::from | map::kernel_argument;

// What the threads share. Each has a cell, and a pointer to data of its own.
struct Shared {
  long run = 0;  // Differs from whatever an earlier run has left in device memory.
  std::array<long, 3> cells = {};
  std::array<long*, 3> pointers = {};
};

// The threads and their data. Each write of a thread adds 1 to its cell, on the host or the device
// as OpenMP allows, so in the end the host must show them all.
class Play {
 public:
  explicit Play(DeviceContext& device)
      : device_(device),
        table_(device.memory(MemoryKind::device)),
        actors_{Actor(table_, device), Actor(table_, device), Actor(table_, device)} {
    for (int i = 0; i < 3; ++i) shared_.pointers[i] = &own_[i];
  }

  void begin_run() { ++shared_.run; }

  Actor& actor(int thread) { return actors_[thread]; }
  Clause whole(std::uint64_t type) { return {&shared_, &shared_, sizeof shared_, type}; }

  void enter(int thread) { actor(thread).data(ConstructKind::enter_data, {whole(map::to)}); }
  void exit(int thread) { actor(thread).data(ConstructKind::exit_data, {whole(map::from)}); }
  void region(int thread) { actor(thread).region({whole(both_ways)}, adder(thread)); }
  void parked_region(int thread) { actor(thread).parked_region({whole(both_ways)}, adder(thread)); }

  // These two are for a thread that keeps the data mapped.
  void write_on_host(int thread) { shared_.cells[thread] = ++writes_[thread]; }
  void expect_on_host(int thread) {
    expect(shared_.cells[thread] == writes_[thread], "the host's cell is stale");
  }

  void update(int thread, std::uint64_t direction) {
    actor(thread).data(ConstructKind::update,
                       {{&shared_, &shared_.cells[thread], sizeof(long), direction}});
  }

  // With two items, it takes the long way through the rules.
  void update_twice(int thread) {
    const Clause cell = {&shared_, &shared_.cells[thread], sizeof(long), map::from};
    actor(thread).data(ConstructKind::update, {cell, cell});
  }

  // The region names the data through a pointer first, and then in a map clause.
  void pointer_region(int thread) {
    actor(thread).region({{&shared_, &shared_, 0, map::kernel_argument}, whole(both_ways)},
                         [add = adder(thread)](Arguments arguments) {
                           expect(arguments[0] == arguments[1], "a pointer names stale storage");
                           add(arguments);
                         });
  }

  // The pointer alone, which keeps nothing mapped.
  void reading_region(int thread) {
    actor(thread).region({{&shared_, &shared_, 0, map::kernel_argument}},
                         [this](Arguments arguments) {
                           if (reinterpret_cast<Shared*>(arguments[0]) != &shared_)
                             on_device(arguments);
                         });
  }

  void attaching_region(int thread, const std::function<void()>& inside = [] {}) {
    const Clause pointee = {&shared_.pointers[thread], &own_[thread], sizeof(long),
                            map::to | map::from | map::pointer_and_object};
    ++own_writes_[thread];
    actor(thread).region({whole(both_ways), pointee}, [=, this](Arguments arguments) {
      long* pointer = on_device(arguments).pointers[thread];
      expect(pointer != &own_[thread], "a pointer is not attached");
      ++*pointer;
      inside();
    });
  }

  void expect_right_end() {
    expect(shared_.cells == writes_ && own_ == own_writes_, "a write is lost");
    for (int i = 0; i < 3; ++i)
      expect(shared_.pointers[i] == &own_[i], "a device pointer has reached the host");
    for_each_entry(table_, [](const Entry&) { expect(false, "an entry stays"); });
    expect(device_.memory(MemoryKind::device).usage().in_use == 0, "storage stays");
  }

  Shared& on_device(Arguments arguments) {
    auto& copy = *reinterpret_cast<Shared*>(arguments[0]);
    expect(&copy != &shared_ && copy.run == shared_.run, "a kernel runs before its upload");
    expect(device_.memory(MemoryKind::device).usage().in_use > 0, "a kernel has no storage");
    return copy;
  }

  std::function<void(Arguments)> adder(int thread) {
    ++writes_[thread];
    return [this, thread](Arguments arguments) { ++on_device(arguments).cells[thread]; };
  }

 private:
  DeviceContext& device_;
  MappingTable table_;
  std::array<Actor, 3> actors_;
  Shared shared_;
  std::array<long, 3> writes_ = {}, own_ = {}, own_writes_ = {};
};

// One construct that runs beside the other threads', and what its thread does before and after.
struct Part {
  using Act = void (*)(Play&, int thread);
  const char* name;
  Act act;
  Act before = [](Play&, int) {};
  Act after = [](Play&, int) {};
};

const Part enter = {"enter",
                    [](Play& play, int thread) {
                      play.enter(thread);
                      play.write_on_host(thread);
                    },
                    [](Play&, int) {},
                    [](Play& play, int thread) {
                      play.expect_on_host(thread);
                      play.update(thread, map::to);
                      play.exit(thread);
                    }};
const Part leave = {"exit", [](Play& play, int thread) { play.exit(thread); },
                    [](Play& play, int thread) {
                      play.enter(thread);
                      play.region(thread);
                    }};
const Part update = {"update",
                     [](Play& play, int thread) {
                       play.update(thread, map::from);
                       play.expect_on_host(thread);
                     },
                     leave.before, leave.act};
const Part region = {"region", [](Play& play, int thread) { play.region(thread); }};
const Part loose_update = {"update with no reference",
                           [](Play& play, int thread) { play.update(thread, map::from); }};
const Part long_update = {"update of two items",
                          [](Play& play, int thread) { play.update_twice(thread); }};
const Part parked = {"nowait", [](Play& play, int thread) { play.parked_region(thread); },
                     [](Play&, int) {},
                     [](Play& play, int thread) { play.actor(thread).finish_parked(); }};
const Part pointer = {"pointer", [](Play& play, int thread) { play.pointer_region(thread); }};
const Part reader = {"reader", [](Play& play, int thread) { play.reading_region(thread); }};
const Part attach = {"attach", [](Play& play, int thread) { play.attaching_region(thread); }};
const Part remap = {"exit and enter",
                    [](Play& play, int thread) {
                      play.exit(thread);
                      play.enter(thread);
                    },
                    leave.before, leave.act};

class Interleavings : public testing::TestWithParam<Copying> {
 protected:
  void TearDown() override { std::cout << runs_ << " interleavings\n"; }

  // Returns the fault, if there is one.
  std::string explore(DeviceContext& device, const std::function<bool(Play&)>& act) {
    auto play = std::make_unique<Play>(device);
    const auto [runs, fault] = scheduler::explore([&] {
      play->begin_run();
      if (act(*play)) play->expect_right_end();
    });
    if (!fault.empty()) static_cast<void>(play.release());  // Its constructs may be under way.
    runs_ += runs;
    return fault;
  }

  void expect_right(const std::vector<Part>& parts) {
    std::string names;
    for (const Part& part : parts) names += std::string(part.name) + "; ";
    const auto device = open_lazy_device(GetParam());
    const std::string fault = explore(*device, [&](Play& play) {
      std::vector<scheduler::Thread> threads;
      std::vector<const void*> roles;
      for (int i = 0; i < std::ssize(parts); ++i) {
        parts[i].before(play, i);
        threads.emplace_back([&, i] { parts[i].act(play, i); });
        roles.push_back(parts[i].name);
      }
      if (!scheduler::run_together(threads, roles)) return false;
      for (int i = 0; i < std::ssize(parts); ++i) parts[i].after(play, i);
      return true;
    });
    EXPECT_EQ(fault, "") << names;
  }

 private:
  std::size_t runs_ = 0;
};

TEST_P(Interleavings, OfTwoThreads) {
  const std::vector parts = {enter,  leave,   update, region, loose_update, long_update,
                             parked, pointer, reader, attach, remap};
  for (auto first = parts.begin(); first != parts.end(); ++first)
    for (auto second = first; second != parts.end(); ++second) expect_right({*first, *second});
}

TEST_P(Interleavings, OfThreeThreads) {
  const std::vector parts = {enter, leave, update, region};
  for (auto first = parts.begin(); first != parts.end(); ++first)
    for (auto second = first; second != parts.end(); ++second)
      for (auto third = second; third != parts.end(); ++third)
        expect_right({*first, *second, *third});
}

TEST_P(Interleavings, OfKernelsThatShareNewDataAndWaitForEachOther) {
  const auto device = open_lazy_device(GetParam());
  const std::string fault = explore(*device, [](Play& play) {
    int arrived = 0;
    const auto meet = [&](int thread) {
      play.actor(thread).region({play.whole(both_ways)},
                                [&, add = play.adder(thread)](Arguments arguments) {
                                  ++arrived;
                                  scheduler::step_when([&] { return arrived == 2; });
                                  add(arguments);
                                });
    };
    return scheduler::run_together({[&] { meet(0); }, [&] { meet(1); }});
  });
  EXPECT_EQ(fault, "");
}

TEST_P(Interleavings, OfKernelsThatAttachInOneEntryAndWaitForEachOther) {
  const auto device = open_lazy_device(GetParam());
  const std::string fault = explore(*device, [](Play& play) {
    int arrived = 0;
    const auto meet = [&] {
      ++arrived;
      scheduler::step_when([&] { return arrived == 2; });
    };
    play.enter(2);
    if (!scheduler::run_together(
            {[&] { play.attaching_region(0, meet); }, [&] { play.attaching_region(1, meet); }}))
      return false;
    play.exit(2);
    return true;
  });
  EXPECT_EQ(fault, "");
}

// With no cache, every allocation and release reaches the driver, which checks the table's lock.
TEST_P(Interleavings, OfRegionsThatDoNotFitTogether) {
  constexpr std::size_t size = MiB;
  alignas(4096) static std::array<std::array<char, size>, 2> arrays;
  const auto device = open_lazy_device(GetParam(), size * 3 / 2, 0);
  const std::string fault = explore(*device, [](Play& play) {
    int kernels = 0;
    const auto clause = [](int thread) {
      return Clause{&arrays[thread], &arrays[thread], size, map::kernel_argument};
    };
    const auto count = [&](Arguments) { ++kernels; };
    if (!scheduler::run_together({[&] { play.actor(0).region({clause(0)}, count); },
                                  [&] { play.actor(1).parked_region({clause(1)}, count); }}))
      return false;
    play.actor(1).finish_parked();
    expect(kernels == 2, "a kernel has not run");
    return true;
  });
  EXPECT_EQ(fault, "");
}

// One thread takes another's parked exit over, and frees its storage without the lock. Meanwhile
// libomp polls that exit.
TEST(Polling, LeavesAConstructToTheThreadThatAttendsToIt) {
  const auto device = open_lazy_device(Copying::staged, SIZE_MAX, 0);
  BlockCache& memory = device->memory(MemoryKind::device);
  std::vector<char> first(MiB), second(MiB);
  const auto whole = [](std::vector<char>& array, std::uint64_t type) {
    return Clause{array.data(), array.data(), array.size(), type};
  };
  const auto [runs, fault] = scheduler::explore([&] {
    MappingTable table(memory);
    Actor polled(table, *device), other(table, *device);
    polled.data(ConstructKind::enter_data, {whole(first, 0), whole(second, 0)});
    polled.parked_data(ConstructKind::exit_data, {whole(first, map::from), whole(second, 0)});
    during_next_release = [&] {
      const std::size_t in_use = memory.usage().in_use;
      EXPECT_GE(in_use, MiB);
      EXPECT_EQ(polled.try_unpark(), Transaction::Unparked::attended_by_another);
      EXPECT_EQ(memory.usage().in_use, in_use);
    };
    other.data(ConstructKind::update, {whole(first, map::to)});
    EXPECT_FALSE(during_next_release);
    EXPECT_EQ(polled.try_unpark(), Transaction::Unparked::retired_by_another);
  });
  EXPECT_EQ(fault, "");
  EXPECT_EQ(memory.usage().in_use, 0);
}

// The scheduler itself must find a fault that shows in only some orders.
TEST_P(Interleavings, OfAProgramThatRacesAreFound) {
  const auto device = open_lazy_device(GetParam());
  const std::string fault = explore(*device, [](Play& play) {
    return scheduler::run_together({[&] {
                                      play.enter(0);
                                      play.exit(0);
                                    },
                                    [&] {
                                      scheduler::step();
                                      play.write_on_host(1);
                                    }});
  });
  EXPECT_TRUE(fault.starts_with("a write is lost")) << fault;
}

const std::array copying_names = {"staged", "direct", "on_the_caller"};

INSTANTIATE_TEST_SUITE_P(Table, Interleavings,
                         testing::Values(Copying::staged, Copying::direct, Copying::on_the_caller),
                         [](const auto& row) { return copying_names.at(row.index); });

}  // namespace
}  // namespace baton::test
