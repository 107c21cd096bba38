// Copies in any order must do what the same copies would do one after another.
#include "stock/transfer_list.h"

#include <gtest/gtest.h>

#include <random>

#include "common/backend/backend.h"

namespace baton::rtl {
namespace {

class Transfers : public testing::Test {
 protected:
  Transfers() {
    EXPECT_TRUE(backend_->discover());
    context_ = backend_->open(0, settings_).value();
  }

  BlockCache& memory() { return context_->memory(MemoryKind::device); }
  std::byte* allocate(std::size_t size) { return memory().allocate(size).value().address; }

  std::vector<Transfer> plan(TransferList& list) {
    ReusedList<Transfer> transfers;
    list.plan(memory(), transfers);
    return {transfers.begin(), transfers.end()};
  }

 private:
  const Settings settings_;
  const std::unique_ptr<Backend> backend_ = load_backend("host").value();
  std::unique_ptr<DeviceContext> context_;
};

TEST_F(Transfers, LatestCopyWinsAndNoByteIsWrittenTwice) {
  constexpr std::size_t size = 64;
  std::byte* const device = allocate(size);
  std::vector<std::byte> host(size);
  for (unsigned seed = 0; seed < 400; ++seed) {
    std::mt19937 random(seed);
    const bool is_upload = seed % 2 == 0;
    TransferList list(is_upload ? Direction::upload : Direction::download);
    // For each byte of the destination, the address that it comes from.
    std::map<const std::byte*, const std::byte*> expected, planned;
    const auto apply = [&](auto& sources, const Transfer& copy) {
      for (std::size_t i = 0; i < copy.size; ++i)
        sources[(is_upload ? copy.device : copy.host) + i] =
            (is_upload ? copy.host : copy.device) + i;
    };
    for (unsigned count = 1 + random() % 8; count > 0; --count) {
      const std::size_t length = 1 + random() % (size / 2);
      const Transfer copy{device + random() % (size / 2), &host[random() % (size / 2)], length};
      list.add(copy.device, copy.host, copy.size);
      apply(expected, copy);
    }

    std::size_t written = 0;
    const std::byte* previous_end = nullptr;
    for (const Transfer& transfer : plan(list)) {
      apply(planned, transfer);
      written += transfer.size;
      ASSERT_TRUE(!transfer.joins_previous ||
                  (is_upload ? transfer.device == previous_end : transfer.device >= previous_end))
          << "seed " << seed;
      previous_end = transfer.device + transfer.size;
    }
    ASSERT_TRUE(planned == expected && written == expected.size()) << "seed " << seed;
  }
}

TEST_F(Transfers, UploadsJoinOnlyOverDeadBytesWithinOneChunk) {
  std::byte* const first = allocate(256);
  ASSERT_EQ(allocate(256), first + 256);
  std::vector<std::byte> host(512);
  const auto joins = [&](std::byte* device, std::size_t size, std::size_t dead_bytes) {
    TransferList list(Direction::upload);
    list.add(device + 256, host.data(), 10);
    list.add(device, host.data(), size, dead_bytes);
    return plan(list).at(1).joins_previous;
  };
  EXPECT_TRUE(joins(first, 256, 0));
  EXPECT_TRUE(joins(first, 100, 156));
  EXPECT_FALSE(joins(first, 100, 0));
  EXPECT_FALSE(joins(host.data(), 256, 0));
  EXPECT_FALSE(joins(first + memory().find_chunk(first, 1)->size() - 256, 256, 0));
}

TEST_F(Transfers, OnlyUntrustedSourcesUpToTheLimitAreCopied) {
  std::byte* const device = allocate(256);
  std::vector<std::byte> host(64, std::byte{7});
  TransferList list(Direction::upload);
  list.add(device, host.data(), 16);
  list.trust_latest();
  list.add(device + 16, host.data(), 32);
  list.add(device + 48, host.data(), 33);
  list.keep_untrusted(32);
  host[31] = {};
  const std::vector<Transfer> transfers = plan(list);
  EXPECT_EQ(transfers.at(0).host, host.data());
  EXPECT_EQ(transfers.at(1).host[31], std::byte{7});
  EXPECT_EQ(transfers.at(2).host, host.data());
}

}  // namespace
}  // namespace baton::rtl
