// Holds every plugin to the part of the contract in include/baton that both versions have.
#include <algorithm>
#include <cstring>
#include <set>
#include <thread>

#include "test/plugins/contract.h"
#include "test/support/offload.h"

namespace baton::test {
namespace {

using Contract = ContractFixture;
// The examples lock nothing, and start a thread for each batch.
using ContractBuiltIn = ContractFixture;

TEST_P(Contract, DescribesItsDevices) {
  ASSERT_GE(rig->infos.size(), is_example() ? 1 : 2);
  std::set<std::string> uids;
  for (const DeviceInfo& info : rig->infos) {
    for (const auto& text : {info.name, info.architecture, info.uid, info.driver})
      EXPECT_NE(text, "");
    EXPECT_GT(info.memory_bytes, 0);
    EXPECT_EQ(info.max_group_size % info.wave_size, 0);
    EXPECT_TRUE(uids.insert(info.uid).second) << info.uid;
  }
}

TEST_P(Contract, KnowsItsOwnImagesOnly) {
  EXPECT_TRUE(rig->plugin->recognizes(image));
  must(rig->plugin->check_image(rig->infos.size() - 1, image));
  const bool is_host = rig->plugin->properties(0).runs_host_code;
  EXPECT_FALSE(rig->plugin->recognizes(read_image(is_host ? "amdgpu" : "host")));
  EXPECT_FALSE(rig->plugin->recognizes({}));
  EXPECT_FALSE(rig->plugin->recognizes(ImageBytes(4096)));
}

TEST_P(Contract, RefusesTruncatedImages) {
  for (const std::size_t size : {std::size_t{64}, image.size() / 2, image.size() - 1}) {
    const Image truncated = Image(image).first(size);
    EXPECT_TRUE(is_example() ? fails_with(rig->plugin->check_image(0, truncated), "truncated")
                             : fails_with(rig->device->load(truncated), "truncated"))
        << size;
  }
}

TEST_P(Contract, LoadsFromUnalignedBytesThatThenGoAway) {
  ImageBytes shifted(image.size() + 1);
  std::copy(image.begin(), image.end(), shifted.begin() + 1);
  rig->module = must(rig->device->load(Image(shifted).subspan(1)));
  std::fill(shifted.begin(), shifted.end(), std::byte{0xff});
  AddBatch add(*rig, 1, routes, routes);
  rig->run(add.next());
  EXPECT_TRUE(add.is_right());
}

TEST_P(Contract, AMissingSymbolIsNoError) {
  EXPECT_EQ(must(rig->module->find_kernel("absent")), nullptr);
  EXPECT_FALSE(must(rig->module->find_global("absent")));
  EXPECT_EQ(rig->kernel("add"), rig->kernel("add"));
}

TEST_P(Contract, EachModuleHasItsOwnGlobals) {
  const auto other = must(rig->device->load(image));
  const Global counter = *must(rig->module->find_global("counter"));
  EXPECT_EQ(counter.size, sizeof(Word));
  rig->run(Launch{.kernel = rig->kernel("count")});
  EXPECT_EQ(read_words(*rig, counter.address, 1), std::vector<Word>{8});
  EXPECT_EQ(read_words(*rig, must(other->find_global("counter"))->address, 1),
            std::vector<Word>{7});
}

TEST_P(Contract, ConstructorsRunOnce) {
  must(rig->module->wait_for_constructors());
  const Global constructed = *must(rig->module->find_global("constructed"));
  EXPECT_EQ(read_words(*rig, constructed.address, 3), (std::vector<Word>{0, 41, 0}));
  must(rig->module->wait_for_destructors());
}

TEST_P(Contract, PassesArgumentsInOrder) {
  auto* to = rig->allocate<Word>(MemoryKind::device, 10);
  auto arguments = counting_from(Word{1} << 50, 11);
  arguments.front() = word(to);
  rig->run(Launch{.kernel = rig->kernel("store_ten"), .arguments = arguments});
  EXPECT_EQ(read_words(*rig, to, 10), counting_from((Word{1} << 50) + 1, 10));
}

TEST_P(Contract, AllocationsAreAlignedAndKernelsReachThem) {
  for (const auto kind : {MemoryKind::device, MemoryKind::pinned, MemoryKind::shared})
    for (const std::size_t size : {1, 257, 70000})
      EXPECT_EQ(word(rig->allocate(kind, size)) % allocation_alignment, 0);
  auto* from = rig->allocate<Word>(MemoryKind::pinned, 1);
  auto* to = rig->allocate<Word>(MemoryKind::shared, 1);
  *from = 30;
  const std::array arguments{word(to), word(from), Word{1}, Word{12}};
  rig->run(Launch{.kernel = rig->kernel("add"), .arguments = arguments});
  EXPECT_EQ(*to, 42);
}

TEST_P(Contract, RunningOutOfMemoryLeavesTheDeviceUsable) {
  if (is_example() && is_sanitized()) GTEST_SKIP() << "a sanitizer's malloc aborts instead";
  const auto refused =
      rig->device->allocate(MemoryKind::device, std::size_t{1} << 60, allocation_alignment);
  ASSERT_FALSE(refused);
  EXPECT_EQ(refused.error().kind, ErrorKind::out_of_resources);
  AddBatch add(*rig, 2, routes, routes);
  rig->run(add.next());
  EXPECT_TRUE(add.is_right());
}

TEST_P(Contract, PhasesAreOrderedOnEveryMixOfRoutes) {
  std::vector<std::vector<Route>> mixes{routes};
  for (const Route route : routes) mixes.push_back({route});
  for (const auto& up : mixes)
    for (const auto& down : mixes)
      for (const std::size_t pieces : {1, 2, 13}) {
        AddBatch add(*rig, pieces, up, down);
        for (int repeat = 0; repeat < 2; ++repeat) {
          rig->run(add.next());
          ASSERT_TRUE(add.is_right()) << pieces << " pieces";
        }
      }
}

TEST_P(Contract, ABatchMayLackAnyPhaseAndAnotherQueueSeesItsWrites) {
  const auto other = must(rig->device->create_queue(QueueUse::batches));
  rig->run(Batch{});
  for (const Route route : routes)
    for (const std::size_t pieces : {1, 7}) {
      AddBatch add(*rig, pieces, {&route, 1}, {&route, 1});
      const Batch whole = add.next();
      rig->run({.uploads = whole.uploads});
      must(other->submit_and_wait({.launch = whole.launch}));
      rig->run({.downloads = whole.downloads});
      EXPECT_TRUE(add.is_right());
    }
}

TEST_P(Contract, DownloadsSeeUploadsWithoutALaunch) {
  auto* pinned = rig->allocate<Word>(MemoryKind::pinned, 4);
  auto* on_device = rig->allocate<Word>(MemoryKind::device, 2);
  Word next = 0;
  for (const Route up : routes)
    for (const Route down : routes)
      for (const std::size_t count : {1, 2}) {
        std::iota(pinned, pinned + 4, next += 4);
        const Copy uploads[] = {{on_device, pinned, 8, up}, {on_device + 1, pinned + 1, 8, down}};
        const Copy downloads[] = {{pinned + 2, on_device, 8, down},
                                  {pinned + 3, on_device + 1, 8, up}};
        rig->run({.uploads = {uploads, count}, .downloads = {downloads, count}});
        EXPECT_EQ(pinned[2], next);
        EXPECT_EQ(pinned[3], count == 2 ? next + 1 : next + 3);
      }
}

TEST_P(Contract, TheListsNeedLiveOnlyDuringSubmitAndPollingCompletes) {
  AddBatch add(*rig, 6, routes, routes);
  const Batch batch = add.next();
  std::vector uploads(batch.uploads.begin(), batch.uploads.end());
  std::vector downloads(batch.downloads.begin(), batch.downloads.end());
  std::vector arguments(batch.launch->arguments.begin(), batch.launch->arguments.end());
  Launch launch{.kernel = batch.launch->kernel, .arguments = arguments};
  const Ticket ticket =
      must(rig->queue->submit({.uploads = uploads, .launch = &launch, .downloads = downloads}));
  std::fill(uploads.begin(), uploads.end(), Copy{});
  std::fill(downloads.begin(), downloads.end(), Copy{});
  std::fill(arguments.begin(), arguments.end(), 0);
  launch = {};
  while (!must(rig->queue->poll(ticket)))
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  EXPECT_TRUE(add.is_right());
  must(rig->queue->wait(ticket));
}

TEST_P(ContractBuiltIn, CopiesLockedMemory) {
  auto words = counting_from(1, 6000);
  const auto bytes = words.size() / 2 * sizeof(Word);
  auto* on_device = rig->allocate(MemoryKind::device, bytes);
  EXPECT_EQ(rig->device->find_pinned(words.data(), bytes), nullptr);
  // Drivers may refuse a lock, and under some seeds they do.
  auto view = rig->device->lock(words.data(), 2 * bytes);
  for (int tries = 0; !view && tries < 50; ++tries)
    view = rig->device->lock(words.data(), 2 * bytes);
  auto* locked = static_cast<std::byte*>(must(std::move(view)));
  EXPECT_EQ(rig->device->find_pinned(words.data(), bytes), nullptr) << "the lock is our own";

  const Copy upload{on_device, locked, bytes, routes.front()};
  const Copy download{locked + bytes, on_device, bytes, routes.back()};
  rig->run({.uploads = {&upload, 1}, .downloads = {&download, 1}});
  rig->device->unlock(words.data());
  EXPECT_EQ(std::vector(words.begin() + 3000, words.end()), counting_from(1, 3000));
}

TEST_P(Contract, FindsPinnedRangesOnlyWhole) {
  constexpr std::size_t size = 1 << 16;
  auto* pinned = rig->allocate(MemoryKind::pinned, size);
  // The host plugin pins nothing.
  EXPECT_EQ(rig->device->find_pinned(pinned + 100, size - 100),
            rig->is_simulated() ? pinned + 100 : nullptr);
  EXPECT_EQ(rig->device->find_pinned(pinned + 100, size - 99), nullptr);
}

TEST_P(Contract, CopiesWithinAndBetweenDevices) {
  auto* pinned = rig->allocate<Word>(MemoryKind::pinned, 4);
  auto* first = rig->allocate<Word>(MemoryKind::device, 4);
  auto* second = rig->allocate<Word>(MemoryKind::device, 4);
  std::iota(pinned, pinned + 4, 9);
  const Copy upload{first, pinned, 32, routes.front()};
  rig->run({.uploads = {&upload, 1}});
  const Copy within{second, first, 32, Route::device};
  rig->run({.uploads = {&within, 1}, .source_device = rig->device.get()});
  EXPECT_EQ(read_words(*rig, second, 4), counting_from(9, 4));

  if (rig->infos.size() == 1) return;
  const auto peer = must(rig->plugin->open(1, {}));
  const auto peer_queue = must(peer->create_queue(QueueUse::batches));
  auto* on_peer =
      static_cast<Word*>(must(peer->allocate(MemoryKind::device, 32, allocation_alignment)));
  // Also under the seeds that give the simulated NVIDIA GPUs no peer access.
  ASSERT_TRUE(must(peer->reach(*rig->device, second + 2)));
  ASSERT_TRUE(must(rig->device->reach(*peer, on_peer)));
  const Copy there{on_peer, second + 2, 16, Route::device};
  must(peer_queue->submit_and_wait({.uploads = {&there, 1}, .source_device = rig->device.get()}));
  const Copy back{first, on_peer, 16, Route::device};
  rig->run({.uploads = {&back, 1}, .source_device = peer.get()});
  EXPECT_EQ(read_words(*rig, first, 4), (std::vector<Word>{11, 12, 11, 12}));
  peer->release(MemoryKind::device, on_peer, 32);
}

TEST_P(Contract, AnInteropQueueHasAHandleAndCarriesBatches) {
  rig->queue = must(rig->device->create_queue(QueueUse::interop));
  EXPECT_NE(rig->queue->native_handle(), nullptr);
  rig->run(Batch{});
  AddBatch add(*rig, 3, routes, routes);
  rig->run(add.next());
  EXPECT_TRUE(add.is_right());
}

TEST_P(Contract, ThreadsSubmitAtOnce) {
  constexpr int thread_count = 8;
  std::vector<std::unique_ptr<AddBatch>> batches;
  batches.reserve(thread_count);
  for (int i = 0; i < thread_count; ++i)
    batches.push_back(std::make_unique<AddBatch>(*rig, 1 + i, routes, routes));
  std::vector<std::jthread> threads;
  threads.reserve(thread_count);
  for (const auto& add : batches)
    threads.emplace_back([&] {
      const auto queue = must(rig->device->create_queue(QueueUse::batches));
      for (int repeat = 0; repeat < 10; ++repeat) {
        must(queue->submit_and_wait(add->next()));
        EXPECT_TRUE(add->is_right());
      }
    });
}

TEST_P(ContractBuiltIn, AWarmBatchAllocatesNothingAndWaitsOnce) {
  for (const Route route : routes) {
    if (route == Route::pageable && rig->is_simulated()) continue;  // The driver may wait in these.
    AddBatch add(*rig, 8, {&route, 1}, {&route, 1});
    rig->run(add.next());
    const auto before = heap_allocations();
    rig->run(add.next());
    EXPECT_EQ(heap_allocations(), before);
    if (!rig->is_simulated()) continue;
    const Counts expected{{"waits", 1},       {"hidden_waits", 0},    {"polls", 0},
                          {"allocations", 0}, {"signals_created", 0}, {"queues_created", 0},
                          {"handler_hops", 0}};
    EXPECT_EQ(rig->count(expected, [&] { rig->run(add.next()); }), expected);
    EXPECT_TRUE(add.is_right());
  }
}

INSTANTIATE_TEST_SUITE_P(Plugins, Contract, every_plugin, plugin_name);
INSTANTIATE_TEST_SUITE_P(Plugins, ContractBuiltIn, built_in_plugins, plugin_name);

class Seeds : public testing::TestWithParam<int> {};

TEST_P(Seeds, TheGpuPluginsKeepTheContract) {
  run_tests("Plugins/Contract*/amdgpu:Plugins/Contract*/cuda:AmdgpuAnySeed.*",
            {{"BATON_SIM_SEED", std::to_string(GetParam())}});
}

INSTANTIATE_TEST_SUITE_P(Hostile, Seeds, testing::Range(1, 13), testing::PrintToStringParamName());

}  // namespace
}  // namespace baton::test
