// Which tasks depend on which.
#include "runtime/tasks/predecessors.h"

#include <gtest/gtest.h>

namespace baton::tasks {
namespace {

using namespace libomp::dependence;

class PredecessorsOf : public testing::Test {
 protected:
  struct Named {
    char name;
    bool has_ended = false;
    [[nodiscard]] bool is_finished() const { return has_ended; }
  };

  // The names of the tasks that the new one depends on.
  std::string add(char name, std::vector<libomp::Dependence> dependences) {
    latest = std::make_shared<Named>(Named{name});
    simplify(dependences);
    std::string names;
    for (const auto& task : order.add(latest, dependences)) names += task->name;
    std::ranges::sort(names);
    return names;
  }

  Predecessors<Named> order;
  std::shared_ptr<Named> latest;
};

TEST_F(PredecessorsOf, ReadersAreTheWriterAndOfAWriterTheReaders) {
  EXPECT_EQ(add('a', {{8, 4, out}}), "");
  EXPECT_EQ(add('b', {{8, 4, in}}), "a");
  EXPECT_EQ(add('c', {{8, 400, in}}), "a");
  EXPECT_EQ(add('d', {{9, 4, inout}}), "");
  EXPECT_EQ(add('e', {{8, 1, inout}, {9, 1, in}}), "bcd");
  EXPECT_EQ(add('f', {{8, 1, inout}}), "e");
}

TEST_F(PredecessorsOf, ASetAreTheRunOfAnotherKindBeforeIt) {
  add('a', {{8, 1, in}});
  EXPECT_EQ(add('b', {{8, 1, inoutset}}), "a");
  EXPECT_EQ(add('c', {{8, 1, inoutset}}), "a");
  EXPECT_EQ(add('d', {{8, 1, mutexinoutset}}), "bc");
  EXPECT_EQ(add('e', {{8, 1, mutexinoutset}}), "bc");
  EXPECT_EQ(add('f', {{8, 1, in}}), "de");
}

TEST_F(PredecessorsOf, TwoKindsOnOneAddressAreThoseOfAWriter) {
  add('a', {{8, 1, in}});
  EXPECT_EQ(add('b', {{8, 1, in}, {0, 1, out}, {8, 1, inoutset}}), "a");
  EXPECT_EQ(add('c', {{8, 1, in}, {8, 1, in}, {0, 1, out}}), "b");
}

TEST_F(PredecessorsOf, AllMemoryAreEveryTaskAndItPrecedesEveryAddress) {
  add('a', {{8, 1, in}});
  add('b', {{16, 1, out}});
  EXPECT_EQ(add('c', {{0, 0, all_memory}, {8, 1, in}}), "ab");
  EXPECT_EQ(add('d', {{24, 1, in}}), "c");
  EXPECT_EQ(add('e', {{24, 1, in}}), "c");
  EXPECT_EQ(add('f', {{-1, 0, inout}}), "cde");
}

TEST_F(PredecessorsOf, ATaskLeaveOutAndForgetThoseThatHaveFinished) {
  add('a', {{8, 1, out}});
  for (std::intptr_t address = 16; address < 100'000; address += 8) {
    EXPECT_EQ(add('b', {{address, 1, out}, {address - 8, 1, in}}), address == 16 ? "a" : "");
    latest->has_ended = true;
  }
  EXPECT_LT(order.address_count(), 200);
  EXPECT_EQ(add('c', {{8, 1, in}}), "a");
}

}  // namespace
}  // namespace baton::tasks
