// Transfers, on a fake device.
#include <rapidcheck.h>

#include <random>

#include "common/engine/job.h"
#include "test/common/fake_device.h"

namespace baton::test {
namespace {

using Buffer = std::vector<std::byte>;

Buffer noise(std::size_t size, unsigned seed) {
  std::minstd_rand random(seed + 1);
  Buffer bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random() >> 8);
  return bytes;
}

std::size_t any_size(std::size_t least, std::size_t beyond) {
  return *rc::gen::resize(100, rc::gen::inRange(least, beyond));
}

// Destinations ascend without overlap, and sources lie anywhere. `expected` gets the named bytes.
std::vector<Transfer> any_transfers(Direction direction, Buffer& to, Buffer& from,
                                    Buffer& expected) {
  std::vector<Transfer> transfers;
  std::size_t offset = any_size(0, 40);
  for (std::size_t left = any_size(0, 24); left > 0; --left) {
    const std::size_t size = any_size(1, *rc::gen::element<std::size_t>(9, 300, 3000, 12000));
    if (offset + size > to.size()) break;
    const std::size_t source = any_size(0, from.size() - size);
    Transfer transfer = direction == Direction::upload ? Transfer{&to[offset], &from[source], size}
                                                       : Transfer{&from[source], &to[offset], size};
    if (!transfers.empty()) {
      // A download may read a gap, and an upload may not write one.
      const auto gap = transfer.device - (transfers.back().device + transfers.back().size);
      transfer.joins_previous = gap == 0 || (direction == Direction::download && gap > 0);
    }
    transfers.push_back(transfer);
    std::memcpy(&expected[offset], &from[source], size);
    offset += size + *rc::gen::element<std::size_t>(0, 0, 1, 17, 200);
  }
  return transfers;
}

TEST(Transfers, ExactlyTheNamedBytesMove) {
  const auto property = [] {
    FakeContext rig;
    rig.settings.copy_mode =
        *rc::gen::element(CopyMode::automatic, CopyMode::engine, CopyMode::kernel);
    rig.settings.thresholds = {.kernel_copy_bytes = any_size(0, 2000),
                               .pinned_probe_bytes = any_size(0, 5000),
                               .direct_copy_bytes = any_size(0, 20000),
                               .staging_bytes = any_size(4096, 40000)};
    Job job(rig.open({*rc::gen::arbitrary<bool>(), *rc::gen::arbitrary<bool>()}));
    rig.device->refuses_locks = *rc::gen::arbitrary<bool>();

    constexpr std::size_t size = 40000;
    Buffer source = noise(size, 1), device = noise(size, 2), result = noise(size, 3);
    const Buffer original_source = source;
    Buffer expected_device = device, expected_result = result;
    job.uploads.append(any_transfers(Direction::upload, device, source, expected_device));
    job.downloads.append(
        any_transfers(Direction::download, result, expected_device, expected_result));
    for (Transfer& download : job.downloads)
      download.device = device.data() + (download.device - expected_device.data());

    RC_ASSERT(job.start(*rc::gen::element(Blocking::allowed, Blocking::forbidden)).has_value());
    RC_ASSERT(job.wait().has_value());
    const bool is_exact =
        device == expected_device && result == expected_result && source == original_source;
    RC_ASSERT(is_exact);
    RC_ASSERT(rig.device->locked.empty());
    RC_ASSERT(rig.context->memory(MemoryKind::pinned).usage().in_use == 0U);
  };
  for (int round = 0; round < 3; ++round) EXPECT_TRUE(rc::check(property));
}

struct RoundTrip {
  FakeContext rig;
  Buffer host, device;

  // Uploads and downloads the same equal pieces, which lie a byte apart.
  Job::Costs run(std::size_t pieces, std::size_t size) {
    host = noise(pieces * (size + 1), 4);
    device.assign(host.size(), {});
    Job job(*rig.context);
    for (std::size_t i = 0; i < pieces; ++i)
      job.uploads.push_back({&device[i * (size + 1)], &host[i * (size + 1)], size});
    job.downloads.append(job.uploads);
    EXPECT_TRUE(job.start_and_wait());
    EXPECT_EQ(std::memcmp(host.data(), device.data(), size), 0);
    return job.costs();
  }
};

TEST(Transfers, LargeRangeIsLockedOnceForBothDirections) {
  RoundTrip trip;
  trip.rig.open({});
  const Job::Costs costs = trip.run(2, MiB);
  EXPECT_EQ(trip.rig.device->lock_calls, 2);
  EXPECT_EQ(costs.waits, 1);
  EXPECT_EQ(costs.staged_bytes, 0);
}

TEST(Transfers, MediumRangesThatWouldOverflowStagingAreLocked) {
  RoundTrip trip;
  trip.rig.settings.thresholds.staging_bytes = 256 * KiB;
  trip.rig.open({});
  EXPECT_EQ(trip.run(8, 128 * KiB).waits, 1);
  EXPECT_EQ(trip.rig.device->lock_calls, 8);
}

TEST(Transfers, RefusedLocksCostCountedWaitsInBoundedStaging) {
  RoundTrip trip;
  trip.rig.settings.thresholds.staging_bytes = 256 * KiB;
  trip.rig.open({});
  trip.rig.device->refuses_locks = true;
  const Job::Costs costs = trip.run(1, MiB + 1000);
  EXPECT_EQ(costs.waits, 17);  // Nine halves each way, and the two in the middle share a batch.
  EXPECT_EQ(trip.rig.device->waits, 17);
  EXPECT_EQ(trip.rig.context->memory(MemoryKind::pinned).usage().peak_in_use, 256 * KiB);
}

TEST(Transfers, DriverThatStagesGetsLargeRangesAndTheirWaitsAreCounted) {
  RoundTrip trip;
  trip.rig.open({.pageable = true});
  EXPECT_EQ(trip.run(1, MiB).waits, 3);
  EXPECT_EQ(trip.rig.device->lock_calls, 0);
}

TEST(Transfers, StagingIsNotReusedIfOnlyTheDownloadsOfAJobAreRefused) {
  struct : Job::Listener {
    void uploads_started(UploadMark /*mark*/, bool /*downloads_directly*/) override {}
    std::span<const HostRange> unwanted_downloads() override { return {}; }
  } listener;
  FakeContext rig;
  Job job(rig.open({.pageable = true}));
  rig.device->refuses_downloads = true;
  Buffer host = noise(MiB, 6), device(MiB);
  const Kernel kernel{};
  job.listener = &listener;
  job.uploads.push_back({device.data(), host.data(), 100});
  job.launch.kernel = &kernel;
  job.downloads.push_back({device.data(), host.data(), MiB});
  const Result<> started = job.start();
  const std::unique_ptr<v2::Queue> abandoned(rig.device->last_queue);  // The job leaks it.
  ASSERT_FALSE(started);
  EXPECT_EQ(started.error().message, "it has no more events");
  EXPECT_GE(rig.context->memory(MemoryKind::pinned).usage().in_use, 100U);
}

TEST(Transfers, HostFillsOneHalfOfStagingWhileTheDeviceReadsTheOther) {
  FakeContext rig;
  rig.settings.thresholds.staging_bytes = 256 * KiB;
  Job job(rig.open({.pageable = true}));
  Buffer host = noise(MiB, 5), device(MiB);
  job.uploads.push_back({device.data(), host.data(), MiB});
  ASSERT_TRUE(job.start(Blocking::forbidden));
  EXPECT_EQ(rig.device->waits, 0);
  EXPECT_GT(job.costs().staged_bytes, 255 * KiB);
  ASSERT_TRUE(job.wait());
  EXPECT_TRUE(device == host);
}

TEST(Transfers, MediumDownloadsTakeTheKernelOnlyBesideOtherJobs) {
  RoundTrip trip;
  DeviceContext& context = trip.rig.open({.kernel = true});
  trip.run(1, 512 * KiB);
  EXPECT_EQ(trip.rig.device->copies.back().route, Route::engine);
  ++context.jobs_in_flight();
  trip.run(1, 512 * KiB);
  EXPECT_EQ(trip.rig.device->copies.back().route, Route::kernel);
}

}  // namespace
}  // namespace baton::test
