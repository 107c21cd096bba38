// The block cache, on a fake device.
#include <algorithm>
#include <future>
#include <random>

#include "test/common/fake_device.h"

namespace baton::test {
namespace {

TEST(Cache, RandomSizesStayWithinTheDocumentedBounds) {
  constexpr std::size_t limit = 128 * MiB;
  constexpr std::size_t spare_limit = 8 * MiB;
  FakeDevice device;
  device.has_real_memory = false;
  BlockCache cache(device, MemoryKind::device, limit, spare_limit);
  std::mt19937_64 random(5);
  std::map<std::byte*, std::pair<BlockCache::Block, std::size_t>> live;
  std::vector<std::byte*> order;
  std::size_t requested = 0;
  for (int step = 0; step < 100000; ++step) {
    const std::size_t size = 1 + random() % (std::size_t{1} << (random() % 27));
    const BlockCache::Block block = cache.allocate(size).value();
    const auto at = live.emplace(block.address, std::pair(block, size)).first;
    ASSERT_TRUE(std::next(at) == live.end() || block.address + size <= std::next(at)->first);
    ASSERT_TRUE(at == live.begin() ||
                std::prev(at)->first + std::prev(at)->second.second <= at->first);
    order.push_back(block.address);
    requested += size;

    for (const std::size_t keep = step % 5000 < 4000 ? 400 : 3; order.size() > keep;) {
      std::swap(order[random() % order.size()], order.back());
      const auto [leaving, leaving_size] = live.extract(order.back()).mapped();
      order.pop_back();
      cache.release(leaving);
      requested -= leaving_size;
    }
    const BlockCache::Usage usage = cache.usage();
    ASSERT_EQ(usage.reserved, device.allocated_bytes);
    ASSERT_LE(usage.cached, limit);
    ASSERT_LE(usage.spare, spare_limit);
    ASSERT_LT(usage.in_use - usage.spare - requested, 4 * KiB * live.size());
    ASSERT_LE(usage.reserved - usage.cached - usage.in_use, 512 * KiB * live.size());
  }
}

TEST(Cache, LoopOfTemporariesStopsCallingTheDriver) {
  FakeDevice device;
  device.has_real_memory = false;
  BlockCache cache(device, MemoryKind::device, 8192 * MiB);
  const auto pass = [&] {
    for (std::size_t size = 1; size <= 1024 * MiB; size *= 4)
      cache.release(cache.allocate(size).value());
    return device.allocations;
  };
  const std::size_t warm = pass();
  EXPECT_EQ(pass(), warm);
}

TEST(Cache, ExhaustionTrimsThenAsksForTheExactSizeThenExplains) {
  FakeDevice device;
  device.has_real_memory = false;
  device.capacity = 10 * MiB + 4 * KiB;
  BlockCache cache(device, MemoryKind::device, 64 * MiB, 4 * MiB);
  cache.release(cache.allocate(8 * MiB).value());
  const auto exact = cache.allocate(10 * MiB + 1);
  ASSERT_TRUE(exact);
  const Error error = cache.allocate(2 * MiB).error();
  EXPECT_EQ(error.kind, ErrorKind::out_of_resources);
  EXPECT_EQ(error.message,
            "out of device memory: 2 MiB (2097152 bytes) requested, 10 MiB in use, 0 B cached: it "
            "is full");
  cache.release(*exact);
  cache.trim();
  EXPECT_EQ(device.allocated_bytes, 0);
}

TEST(Cache, WhatFitsInTheDeviceCanBeAllocated) {
  constexpr std::size_t capacity = 1 << 30;
  for (const std::size_t size : {36'000, 66'000, 140'000, 4'200'000, 70'000'000}) {
    FakeContext rig;
    BlockCache& cache = rig.open({}).memory(MemoryKind::device);
    rig.device->has_real_memory = false;
    rig.device->capacity = capacity;
    for (const std::size_t factor : {2, 3}) cache.release(cache.allocate(factor * size).value());
    std::size_t count = 0;
    while (cache.allocate(size)) ++count;
    const std::size_t whole_pages = (size + 4095) / 4096 * 4096;
    EXPECT_GE(count, (capacity - capacity / 128) / whole_pages) << size;
  }
}

TEST(Cache, SizesThatKeepChangingSeldomCallTheDriver) {
  FakeDevice device;
  device.has_real_memory = false;
  BlockCache cache(device, MemoryKind::device, 8192 * MiB, 512 * MiB);
  std::mt19937_64 random(3);
  for (int step = 0; step < 10000; ++step)
    cache.release(cache.allocate(1 + random() % (256 * MiB)).value());
  EXPECT_LT(device.allocations, 100);

  device.allocations = 0;
  for (std::size_t size = 512 * MiB; size < 2048 * MiB; size += 100 * KiB)
    cache.release(cache.allocate(size).value());
  EXPECT_LE(device.allocations, 18);  // The first, and eight for each doubling.
}

// A search of the chunks at each release would take this past the time limit of the whole suite.
TEST(Cache, AMillionBlocksComeAndGoInRandomOrder) {
  FakeDevice device;
  device.has_real_memory = false;
  BlockCache cache(device, MemoryKind::device, 0);
  std::vector<BlockCache::Block> blocks(1'000'000);
  for (auto& block : blocks) block = cache.allocate(4 * KiB).value();
  EXPECT_EQ(device.allocations, blocks.size() / 16);
  std::ranges::shuffle(blocks, std::minstd_rand(1));
  for (const auto& block : blocks) cache.release(block);
  EXPECT_EQ(device.allocated_bytes, 0);
}

TEST(Cache, TheDriverIsNeverCalledUnderTheMutex) {
  FakeDevice device;
  device.capacity = 3 * MiB;
  BlockCache cache(device, MemoryKind::device, 2 * MiB);
  std::map<std::string_view, int> calls;
  device.in_driver = [&](std::string_view call) {
    ++calls[call];
    const auto is_free = [&] {
      return std::unique_lock(cache.mutex(), std::try_to_lock).owns_lock();
    };
    EXPECT_TRUE(std::async(std::launch::async, is_free).get()) << call;
  };
  cache.release(cache.allocate(2 * MiB).value());
  EXPECT_TRUE(cache.release_at(cache.allocate(3 * MiB)->address));
  EXPECT_EQ(calls, (std::map<std::string_view, int>{{"allocate", 3}, {"release", 2}}));
}

TEST(Cache, ReleaseByAddressRefusesWhatIsNotLive) {
  FakeDevice device;
  BlockCache cache(device, MemoryKind::device, MiB);
  std::byte* address = cache.allocate(1000)->address;
  EXPECT_FALSE(cache.release_at(address + 8));
  EXPECT_FALSE(cache.release_at(&device));
  EXPECT_TRUE(cache.release_at(address));
  EXPECT_FALSE(cache.release_at(address));
}

}  // namespace
}  // namespace baton::test
