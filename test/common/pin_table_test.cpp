// Page locks, on a fake device.
#include <future>

#include "test/common/fake_device.h"

namespace baton::test {
namespace {

TEST(Pins, InnerRangesShareALockAndOtherOverlapsGetNone) {
  FakeDevice device;
  PinTable pins;
  std::vector<std::byte> host(1000);
  const auto acquire = [&](std::size_t offset, std::size_t size) {
    return pins.acquire(device, &host[offset], size, PinTable::IfPageable::lock);
  };
  const auto outer = acquire(100, 500);
  const auto inner = acquire(200, 100);
  EXPECT_EQ(inner.view, &host[200]);
  EXPECT_EQ(acquire(0, 101).view, nullptr);
  EXPECT_EQ(acquire(599, 2).view, nullptr);
  EXPECT_EQ(device.lock_calls, 1);
  EXPECT_FALSE(pins.unlock_for_program(&host[100]));
  pins.release(outer.lock);
  EXPECT_EQ(device.locked.size(), 1);
  pins.release(inner.lock);
  EXPECT_TRUE(device.locked.empty());
}

// The time limit only keeps a failure from hanging.
TEST(Pins, OtherRangesGoOnWhileOneIsInTheDriver) {
  FakeDevice slow, other;
  PinTable pins;
  std::vector<std::byte> host(200);
  std::vector<std::future<void>> others;
  std::vector<std::string> calls_overtaken;
  slow.in_driver = [&](std::string_view call) {
    others.push_back(std::async(std::launch::async, [&] {
      pins.release(pins.acquire(other, &host[100], 100, PinTable::IfPageable::lock).lock);
    }));
    if (others.back().wait_for(std::chrono::seconds(10)) == std::future_status::ready)
      calls_overtaken.emplace_back(call);
  };
  pins.release(pins.acquire(slow, host.data(), 100, PinTable::IfPageable::lock).lock);
  ASSERT_TRUE(pins.lock_for_program(slow, host.data(), 100));
  ASSERT_TRUE(pins.unlock_for_program(host.data()));
  EXPECT_EQ(calls_overtaken, (std::vector<std::string>{"find_pinned", "lock", "unlock",
                                                       "find_pinned", "lock", "unlock"}));
}

// The fake device fails the test if it is given a lock that overlaps one which it still has.
TEST(Pins, ARangeThatIsInTheDriverIsNeitherUsedNorLockedAgain) {
  for (const std::string_view interrupted : {"lock", "unlock"}) {
    FakeDevice device;
    PinTable pins;
    std::vector<std::byte> host(100);
    const auto acquire = [&] {
      return pins.acquire(device, host.data(), host.size(), PinTable::IfPageable::lock);
    };
    std::future<PinTable::Pin> second;
    bool has_interrupted = false;
    device.in_driver = [&](std::string_view call) {
      if (call != interrupted || std::exchange(has_interrupted, true)) return;
      second = std::async(std::launch::async, acquire);
      EXPECT_EQ(second.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
    };
    const PinTable::Pin first = acquire();
    if (interrupted == "lock") second.wait();
    pins.release(first.lock);
    const PinTable::Pin pin = second.get();
    EXPECT_EQ(pin.view, host.data());
    EXPECT_EQ(device.lock_calls, interrupted == "lock" ? 1 : 2);
    pins.release(pin.lock);
    EXPECT_TRUE(device.locked.empty());
  }
}

}  // namespace
}  // namespace baton::test
