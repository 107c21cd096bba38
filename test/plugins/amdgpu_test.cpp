// The AMDGPU plugin on the simulated HSA driver: packets, launches, the copy kernel and queues.
#include <elf.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "test/plugins/amdgpu_region.h"

namespace baton::test {
namespace {

#define DRIVER(name) reinterpret_cast<decltype(&name)>(rig.driver_function(#name))

using Lines = std::vector<std::string>;

// The batch's trace, shortened, with signals lettered in order of appearance.
Lines trace_of(Rig& rig, const Batch& batch) {
  const std::string path = std::getenv("BATON_SIM_TRACE");
  const auto earlier = read_file(path).size();
  rig.run(batch);
  std::map<std::string, char> letters;
  Lines lines;
  std::istringstream trace(read_file(path).substr(earlier));
  for (std::string line; std::getline(trace, line);) {
    std::istringstream words(line);
    std::string& brief = lines.emplace_back();
    words >> brief;
    std::map<std::string, std::string> fields;
    for (std::string key; std::getline(words >> std::ws, key, '=');) words >> fields[key];
    for (const char* key : {"engine", "kernel"})
      if (fields.contains(key)) brief += " " + fields[key];
    if (fields["barrier"] == "1") brief += " ordered";
    if (fields["acquire"] == "system" && fields["release"] == "system") brief += " fenced";
    for (const auto& [key, label] : {std::pair{"deps", " after "}, std::pair{"signal", " -> "}}) {
      if (fields[key].empty() || fields[key] == "0") continue;
      brief += label;
      std::istringstream signals(fields[key]);
      for (std::string signal; std::getline(signals, signal, ',');)
        brief += letters.try_emplace(signal, 'a' + letters.size()).first->second;
    }
  }
  return lines;
}

TEST(AmdgpuPackets, EachShapeOfBatchHasItsSequence) {
  const TemporaryFolder folder;
  if (ran_in_own_processes({{{"BATON_SIM_TRACE", folder.path() + "/trace"}}})) return;
  constexpr Route engine = Route::engine;
  constexpr Route kernel = Route::kernel;
  const struct {
    std::vector<Route> up;
    bool launches;
    std::vector<Route> down;
    Lines expected;
    std::int64_t doorbells;
  } rows[] = {{{}, false, {}, {}, 0},
              {{}, true, {}, {"dispatch increment fenced -> a"}, 1},
              {{engine}, false, {}, {"copy h2d -> a"}, 0},
              {{}, false, {engine}, {"copy d2h -> a"}, 0},
              {{kernel, kernel}, false, {}, {"dispatch baton_copy fenced -> a"}, 1},
              {{kernel, kernel},
               true,
               {kernel, kernel},
               {"dispatch baton_copy", "dispatch increment ordered fenced",
                "dispatch baton_copy ordered fenced -> a"},
               1},
              {{engine},
               true,
               {engine},
               {"copy h2d -> a", "barrier_and after a", "dispatch increment fenced -> b",
                "copy d2h after b -> c"},
               1},
              {std::vector(6, engine),
               true,
               {engine, engine},
               {"copy h2d -> a", "copy h2d -> b", "copy h2d -> c", "copy h2d -> d", "copy h2d -> e",
                "copy h2d -> f", "barrier_and after abcde", "barrier_and after f",
                "dispatch increment fenced -> g", "copy d2h after g -> h", "copy d2h after g -> i",
                "barrier_and ordered fenced after hi -> j"},
               2},
              {{kernel, engine},
               true,
               {engine, kernel},
               {"copy h2d -> a", "dispatch baton_copy", "barrier_and ordered after a",
                "dispatch increment ordered fenced -> b", "dispatch baton_copy ordered fenced",
                "copy d2h after b -> c", "barrier_and ordered fenced after c -> d"},
               2},
              {{engine},
               false,
               {engine},
               {"copy h2d -> a", "barrier_and fenced after a -> b", "copy d2h after b -> c"},
               1}};
  Rig rig("amdgpu", "v5");
  for (const auto& row : rows) {
    const Region region(rig, row.up, row.launches, row.down);
    const Counts expected{{"doorbells", row.doorbells}, {"waits", row.expected.empty() ? 0 : 1}};
    EXPECT_EQ(rig.count(expected, [&] { EXPECT_EQ(trace_of(rig, region.batch), row.expected); }),
              expected);
  }
}

TEST(AmdgpuPackets, AWarmBatchCostsFewDriverCalls) {
  Rig rig("amdgpu", "v5");
  for (const auto& [copies, route, calls] : {std::tuple{0, Route::kernel, 4},
                                             {8, Route::kernel, 4},
                                             {1, Route::engine, 8},
                                             {8, Route::engine, 39}}) {
    Region region(rig, copies, route);
    rig.run(region.batch);
    const Counts expected{{"driver_calls", calls}};
    for (const bool marks_uploads : {false, true}) {
      region.batch.marks_uploads = marks_uploads;
      EXPECT_EQ(rig.count(expected, [&] { rig.run(region.batch); }), expected) << copies;
    }
  }
  const Counts none{{"driver_calls", 0}};
  EXPECT_EQ(rig.count(none, [&] { rig.run(Batch{}); }), none);
}

TEST(AmdgpuPackets, AQueuedLaunchCostsThreeCallsAndOnePacket) {
  Rig rig("amdgpu", "v5", {.queue_packets = 1024});
  const Region region(rig, 0, Route::kernel);
  const auto run_chain = [&] {
    Ticket last;
    for (int link = 0; link < 64; ++link) last = must(rig.queue->submit(region.batch));
    must(rig.queue->wait(last));
  };
  run_chain();
  const Counts expected{{"driver_calls", 64 * 3 + 1}, {"packets", 64}, {"waits", 1}};
  EXPECT_EQ(rig.count(expected, run_chain), expected);
}

TEST(AmdgpuPackets, ABatchOfManyCopiesLeavesFewSignalsBehind) {
  Rig rig("amdgpu", "v5");
  const auto live_signals = [&] {
    return rig.counter("signals_created") - rig.counter("signals_destroyed");
  };
  const auto before = live_signals();
  const Region region(rig, 1000, Route::engine);
  rig.run(region.batch);
  EXPECT_TRUE(region.is_right());
  EXPECT_LT(live_signals() - before, 300);
}

// No simulator can see the fence, which only a ring in write-combined memory needs.
TEST(AmdgpuPackets, ThePluginsCodeHasAStoreFence) {
  const Outcome listing = run({"objdump", {"--disassemble", BATON_AMDGPU_ARCHIVE}});
  ASSERT_EQ(listing.status, 0) << listing.err;
  EXPECT_TRUE(contains(listing.out, "\tsfence"));
}

TEST(AmdgpuLaunch, HiddenArgumentsFollowTheCodeObjectVersion) {
  for (const std::string version : {"v4", "v5", "v6"}) {
    SCOPED_TRACE(version);
    Rig rig("amdgpu", version);
    rig.queue = must(rig.device->create_queue(QueueUse::interop));
    // Leaves other bytes in the queue's kernarg memory.
    rig.run(Region(rig, std::vector(20, Route::kernel), false, {}).batch);

    const std::size_t hidden_words = version == "v4" ? 14 : 64;
    auto* shown = rig.allocate<std::uint32_t>(MemoryKind::pinned, 16 + hidden_words);
    const std::array arguments{word(shown), Word{hidden_words}};
    rig.run(Launch{rig.kernel("show_launch"), arguments, {3, 2, 1}, {5, 1, 4}, 96});
    const std::vector<std::uint32_t> shape{3, 5 | 1 << 16, 4, 15, 2, 4, 0, 96};
    shown[0] >>= 16;
    EXPECT_EQ(std::vector(shown, shown + 8), shape);

    std::vector<std::uint32_t> hidden(hidden_words);
    if (version != "v4") {
      std::ranges::copy(std::array{3, 2, 1, 5 | 1 << 16, 4}, hidden.begin());
      hidden[64 / 4] = 3;
      hidden[120 / 4] = 96;
      hidden[200 / 4] = word(rig.queue->native_handle());
      hidden[204 / 4] = word(rig.queue->native_handle()) >> 32;
    }
    EXPECT_EQ(std::vector(shown + 16, shown + 16 + hidden_words), hidden);
  }
}

TEST(AmdgpuLaunch, NarrowParametersTakeTheLowBytes) {
  Rig rig("amdgpu", "v5");
  auto* to = rig.allocate<Word>(MemoryKind::pinned, 3);
  const std::array<Word, 4> arguments{0xffff'ff12, word(to), 0xffff'3456, 0xff'789a'bcde};
  rig.run(Launch{rig.kernel("store_narrow"), arguments});
  EXPECT_EQ(std::vector(to, to + 3), (std::vector<Word>{0x12, 0x3456, 0x789a'bcde}));
}

TEST(AmdgpuLaunch, SharedMemoryIsStaticPlusDynamic) {
  Rig rig("amdgpu", "v5");
  auto* to = rig.allocate<std::uint32_t>(MemoryKind::pinned, 64);
  const std::uint32_t all_that_is_left = rig.infos[0].max_shared_bytes - 256;
  const std::array arguments{word(to), Word{all_that_is_left}};
  Launch launch{rig.kernel("use_shared"), arguments, {1, 1, 1}, {64, 1, 1}, all_that_is_left};
  rig.run(launch);
  for (unsigned lane = 0; lane < 64; ++lane) EXPECT_EQ(to[lane], 4 * lane);
  ++launch.dynamic_shared_bytes;
  EXPECT_TRUE(fails_with(rig.queue->submit({.launch = &launch}), "room for 65280 bytes"));
}

TEST(AmdgpuLaunch, ADynamicStackHasTheSizeAskedFor) {
  for (const auto& [stack_bytes, depth] :
       {std::pair{std::optional<std::uint64_t>(), Word{40}}, {100'000, 300}}) {
    Rig rig("amdgpu", "v5", {.stack_bytes = stack_bytes});
    auto* sum = rig.allocate<std::uint32_t>(MemoryKind::pinned, 1);
    const std::array arguments{word(sum), depth};
    rig.run(Launch{rig.kernel("recurse"), arguments});
    EXPECT_EQ(*sum, depth * (depth + 1) / 2);
  }
}

TEST(AmdgpuLaunch, ABadBatchIsRefusedBeforeAnythingStarts) {
  Rig rig("amdgpu", "v5");
  Region region(rig, 2, Route::engine);
  const auto refused = [&](const Launch& launch, const char* words) {
    EXPECT_TRUE(
        fails_with(rig.queue->submit({.uploads = region.uploads, .launch = &launch}), words));
  };
  const auto [kernel, arguments] = std::pair{region.launch.kernel, region.launch.arguments};
  const Counts none{{"engine_copies", 0}, {"packets", 0}};
  EXPECT_EQ(
      rig.count(none,
                [&] {
                  refused({kernel}, "kernel increment takes 1 arguments, not 0");
                  refused({kernel, arguments, {0, 1, 1}}, "cannot run 0x1x1 groups");
                  refused({kernel, arguments, {1, 1, 1}, {32, 33, 1}}, "1 to 1024 threads");
                  refused({kernel, arguments, {1 << 24, 1, 1}, {256, 1, 1}}, "fewer than 2^32");
                  const Copy empty{region.pinned, region.pinned, 0};
                  EXPECT_TRUE(fails_with(
                      rig.queue->submit({.uploads = region.uploads, .downloads = {&empty, 1}}),
                      "empty"));
                  const Copy pageable{region.pinned, region.pinned, 8, Route::pageable};
                  EXPECT_TRUE(fails_with(rig.queue->submit({{&pageable, 1}}), "does not offer"));
                }),
      none);
  rig.run(region.batch);
  EXPECT_TRUE(region.is_right());
}

TEST(AmdgpuModules, ConstructorsAndDestructorsRunWhenAsked) {
  Rig rig("amdgpu", "v5");
  auto* life = rig.allocate<int>(MemoryKind::pinned, 1);
  const Copy download{life, must(rig.module->find_global("life"))->address, sizeof *life};
  const auto read_life = [&] {
    rig.run({.downloads = {&download, 1}});
    return *life;
  };
  EXPECT_EQ(read_life(), 0);
  must(rig.module->wait_for_constructors());
  EXPECT_EQ(read_life(), 1);
  must(rig.module->wait_for_destructors());
  EXPECT_EQ(read_life(), 2);
}

TEST(AmdgpuModules, TheDriverNeverSeesAnImageThatCannotWork) {
  Rig rig("amdgpu", "v5");
  const Counts none{{"driver_calls", 0}};
  EXPECT_EQ(rig.count(none,
                      [&] {
                        EXPECT_TRUE(fails_with(rig.device->load(read_image("hostcall")),
                                               "uses needs_hostcall_buffer"));
                        EXPECT_TRUE(
                            fails_with(rig.device->load(read_image("gfx1100")), "is for gfx1100"));
                        EXPECT_TRUE(fails_with(rig.device->load(Image(read_image("v5")).first(999)),
                                               "truncated"));
                      }),
            none);
}

TEST(AmdgpuModules, AStrippedImageNeedsTheLoadersSetting) {
  if (ran_in_own_processes({{{"LOADER_USE_DYNSYM", "0"}}, {{"LOADER_USE_DYNSYM", "1"}}})) return;
  ImageBytes image = read_image("v5");
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(image.data());
  for (auto& section :
       std::span(reinterpret_cast<Elf64_Shdr*>(&image[header.e_shoff]), header.e_shnum))
    if (section.sh_type == SHT_SYMTAB) section.sh_type = SHT_PROGBITS;
  Rig rig("amdgpu", "v5");
  const auto module = must(rig.device->load(image));
  const auto kernel = module->find_kernel("increment");
  if (*std::getenv("LOADER_USE_DYNSYM") == '1')
    EXPECT_NE(must(kernel), nullptr);
  else
    EXPECT_TRUE(fails_with(kernel, "set LOADER_USE_DYNSYM=1 (ROCm 5.7 or later)"));
}

TEST(AmdgpuDevices, DiscoveryInitialisesNoneAndCopyKernelsAreOptional) {
  if (ran_in_own_processes({{}})) return;
  Rig rig("amdgpu");
  EXPECT_EQ(rig.infos[0].architecture, "gfx90a:sramecc+:xnack-");
  EXPECT_FALSE(rig.infos[0].is_apu || rig.infos[0].reaches_pageable_memory);
  EXPECT_FALSE(must(rig.plugin->open(1, {.copy_kernels = false}))->routes().kernel);
  EXPECT_EQ(rig.counter("devices_used") + rig.counter("executables_created"), 0);
  EXPECT_TRUE(must(rig.plugin->open(0, {}))->routes().kernel);
  EXPECT_TRUE(fails_with(rig.plugin->open(2, {}), "no AMD GPU 2"));
}

TEST(AmdgpuDevices, AnMi300aIsAnApuThatReachesPageableMemory) {
  if (ran_in_own_processes({{{"BATON_SIM_ARCH", "gfx942:apu"}, {"HSA_XNACK", "1"}}})) return;
  const Rig rig("amdgpu", "gfx942");
  EXPECT_EQ(rig.infos[0].architecture, "gfx942:sramecc+:xnack+");
  EXPECT_TRUE(rig.infos[0].is_apu && rig.infos[0].reaches_pageable_memory);
  EXPECT_TRUE(rig.device->routes().kernel);
  EXPECT_EQ(rig.kernel("increment")->info.wave_size, 64);
}

TEST(AmdgpuDevices, RdnaHasWavesOf32) {
  if (ran_in_own_processes({{{"BATON_SIM_ARCH", "gfx1100"}}})) return;
  const Rig rig("amdgpu", "gfx1100");
  EXPECT_EQ(rig.infos[0].wave_size, 32);
  EXPECT_TRUE(rig.device->routes().kernel);
  EXPECT_EQ(rig.kernel("increment")->info.wave_size, 32);
}

TEST(AmdgpuQueues, OverlappingBatchesTakeIdleHardwareQueuesThenShare) {
  Rig rig("amdgpu", "v5", {.hardware_queues = 2});
  const auto before = rig.counter("queues_created");
  const Region region(rig, 1, Route::kernel);
  const auto other = rig.create_queue();
  rig.run(region.batch);
  must(other->submit_and_wait(region.batch));
  EXPECT_EQ(rig.counter("queues_created") - before, 1);

  auto* released = rig.allocate<std::uint32_t>(MemoryKind::pinned, 1);
  *released = 0;
  const Word argument = word(released);
  const Launch hold{rig.kernel("hold"), {&argument, 1}};
  const Ticket held = must(other->submit({.launch = &hold}));
  for (int repeat = 0; repeat < 3; ++repeat) rig.run(region.batch);
  EXPECT_FALSE(must(other->poll(held)));

  const auto third = rig.create_queue();
  const Ticket beside = must(rig.queue->submit(region.batch));
  const Ticket sharing = must(third->submit({.launch = &hold}));
  __atomic_store_n(released, 1, __ATOMIC_RELEASE);
  must(rig.queue->wait(beside));
  must(other->wait(held));
  must(third->wait(sharing));
  EXPECT_EQ(rig.counter("queues_created") - before, 2);
}

TEST(AmdgpuQueues, InteropQueuesAreKeptForReuse) {
  Rig rig("amdgpu", "v5");
  auto first = must(rig.device->create_queue(QueueUse::interop));
  const auto second = must(rig.device->create_queue(QueueUse::interop));
  void* ring = first->native_handle();
  EXPECT_NE(second->native_handle(), ring);
  first = nullptr;
  EXPECT_TRUE(fails_with(
      rig.device->allocate(MemoryKind::device, rig.infos[0].memory_bytes, allocation_alignment),
      "OUT_OF_RESOURCES"));
  rig.queue = must(rig.device->create_queue(QueueUse::interop));
  EXPECT_EQ(rig.queue->native_handle(), ring);
  const Region region(rig, 1, Route::kernel);
  rig.run(region.batch);
  EXPECT_TRUE(region.is_right());
}

TEST(AmdgpuAnySeed, ABatchMayHaveMorePacketsThanItsRing) {
  Rig rig("amdgpu", "v5", {.queue_packets = 1});
  const Region region(rig, 400, Route::engine);
  const Counts expected{{"packets", 80 + 1 + 80}};
  EXPECT_EQ(rig.count(expected, [&] { rig.run(region.batch); }), expected);
  EXPECT_TRUE(region.is_right());
}

TEST(AmdgpuAnySeed, ManyBatchesWaitForRoomInOneRing) {
  Rig rig("amdgpu", "v5", {.hardware_queues = 1, .queue_packets = 64});
  std::vector<std::tuple<std::unique_ptr<Region>, std::unique_ptr<Queue>, Ticket>> in_flight;
  for (int i = 0; i < 60; ++i) {
    auto& [region, queue, ticket] = in_flight.emplace_back(
        std::make_unique<Region>(rig, 2, i % 3 ? Route::kernel : Route::engine), rig.create_queue(),
        Ticket{});
    ticket = must(queue->submit(region->batch));
  }
  for (const auto& [region, queue, ticket] : in_flight) {
    must(queue->wait(ticket));
    EXPECT_TRUE(region->is_right());
  }
}

TEST(AmdgpuAnySeed, AnEmptyInteropBatchFollowsOthersPackets) {
  Rig rig("amdgpu", "v5");
  rig.queue = must(rig.device->create_queue(QueueUse::interop));
  auto* ring = static_cast<hsa_queue_t*>(rig.queue->native_handle());
  hsa_signal_t theirs{};
  ASSERT_EQ(DRIVER(hsa_signal_create)(1, 0, nullptr, &theirs), HSA_STATUS_SUCCESS);
  const auto id = DRIVER(hsa_queue_add_write_index_relaxed)(ring, 1);
  auto& slot = static_cast<hsa_barrier_and_packet_t*>(ring->base_address)[id % ring->size];
  // The queue may read a packet's first word at any time.
  constexpr std::size_t first_word = sizeof(std::uint32_t);
  std::memset(reinterpret_cast<char*>(&slot) + first_word, 0, sizeof slot - first_word);
  slot.completion_signal = theirs;
  __atomic_store_n(reinterpret_cast<std::uint32_t*>(&slot), HSA_PACKET_TYPE_BARRIER_AND,
                   __ATOMIC_RELEASE);
  DRIVER(hsa_signal_store_screlease)(ring->doorbell_signal, id);
  rig.run(Batch{});
  EXPECT_EQ(DRIVER(hsa_signal_load_scacquire)(theirs), 0);
  DRIVER(hsa_signal_destroy)(theirs);
}

TEST(AmdgpuAnySeed, KernargsAreExecutableUnlessTheDriverRefusesTheFlag) {
  Rig rig("amdgpu", "v5");
  const Region region(rig, 1, Route::kernel);
  const bool is_old_driver = rig.infos[0].clock_hz == 0;
  const Counts expected{{"allocations", 1},
                        {"calls_hsa_amd_memory_pool_allocate", is_old_driver ? 2 : 1}};
  EXPECT_EQ(rig.count(expected, [&] { rig.run(region.batch); }), expected);
  EXPECT_TRUE(region.is_right());
}

TEST(AmdgpuAnySeed, AnotherDeviceUsesPinnedMemoryWithoutLockingIt) {
  Rig rig("amdgpu", "v5");
  const Region region(rig, 1, Route::engine);
  const auto other = must(rig.plugin->open(1, {}));
  EXPECT_EQ(other->find_pinned(region.pinned, sizeof(Word)), region.pinned);
  EXPECT_TRUE(fails_with(other->lock(region.pinned, sizeof(Word)), "the driver's own memory"));
  rig.run(region.batch);
  EXPECT_TRUE(region.is_right());
}

TEST(AmdgpuMemory, AnotherLibrarysLockIsNotGivenASecondSize) {
  if (ran_in_own_processes({{{"HSA_USE_SVM", "0"}}})) return;
  Rig rig("amdgpu", "v5");
  std::vector<std::byte> bytes(200);
  void* view = nullptr;
  ASSERT_EQ(DRIVER(hsa_amd_memory_lock)(bytes.data(), 100, nullptr, 0, &view), HSA_STATUS_SUCCESS);
  EXPECT_TRUE(fails_with(rig.device->lock(bytes.data(), 200), "with another size"));
  must(rig.device->lock(&bytes[1], 199));
  rig.device->unlock(&bytes[1]);
  EXPECT_EQ(DRIVER(hsa_amd_memory_unlock)(bytes.data()), HSA_STATUS_SUCCESS);
}

// One dispatch scatters into device memory and another gathers back. Engines fill and read all the
// bytes around, which must stay as they were.
void expect_exact_copies(const std::vector<std::array<std::size_t, 3>>& offsets_and_sizes) {
  std::size_t total = 0;
  const auto room_for = [](std::size_t size) { return (size + 63) / 16 * 16; };
  for (const auto& row : offsets_and_sizes) total += room_for(row[2]);
  Rig rig("amdgpu", "v5");
  auto* source = rig.allocate<std::uint8_t>(MemoryKind::pinned, total);
  auto* gathered = rig.allocate<std::uint8_t>(MemoryKind::pinned, total);
  auto* scattered = rig.allocate<std::uint8_t>(MemoryKind::pinned, total);
  auto* on_device = rig.allocate<std::uint8_t>(MemoryKind::device, total);
  for (std::size_t i = 0; i < total; ++i) source[i] = i % 251 + 1;
  std::memset(gathered, 0, total);
  const Copy clear{on_device, gathered, total};
  rig.run({.uploads = {&clear, 1}});

  std::vector<Copy> uploads;
  std::vector<Copy> downloads{{scattered, on_device, total}};
  std::vector<std::uint8_t> expected_on_device(total);
  std::vector<std::uint8_t> expected_on_host(total);
  std::size_t at = 16;
  for (const auto& [device_offset, host_offset, size] : offsets_and_sizes) {
    uploads.push_back(
        {on_device + at + device_offset, source + at + host_offset, size, Route::kernel});
    downloads.push_back({gathered + at + host_offset, uploads.back().to, size, Route::kernel});
    std::memcpy(&expected_on_device[at + device_offset], uploads.back().from, size);
    std::memcpy(&expected_on_host[at + host_offset], uploads.back().from, size);
    at += room_for(size);
  }
  const Counts expected{{"dispatches", 2}};
  EXPECT_EQ(rig.count(expected, [&] { rig.run({.uploads = uploads, .downloads = downloads}); }),
            expected);
  EXPECT_EQ(std::memcmp(scattered, expected_on_device.data(), total), 0);
  EXPECT_EQ(std::memcmp(gathered, expected_on_host.data(), total), 0);
}

TEST(AmdgpuCopyKernel, MovesExactlyTheNamedBytesAtEveryAlignment) {
  std::vector<std::array<std::size_t, 3>> rows;
  for (std::size_t device_offset = 0; device_offset < 16; ++device_offset)
    for (std::size_t host_offset = 0; host_offset < 16; ++host_offset)
      for (const std::size_t size : {1, 2, 15, 16, 17, 30, 31, 32, 47, 100})
        rows.push_back({device_offset, host_offset, size});
  expect_exact_copies(rows);
}

TEST(AmdgpuCopyKernel, MovesExactlyTheNamedBytesAroundItsStrides) {
  std::vector<std::array<std::size_t, 3>> rows;
  for (const std::size_t stride : {1024, 2048, 3072, 4096, 8192})
    for (const std::size_t size : {stride - 1, stride, stride + 1, stride + 16})
      for (const std::size_t offset : {0, 5}) rows.push_back({offset, 2 * offset, size});
  expect_exact_copies(rows);
  expect_exact_copies({{3, 9, (9 << 20) + 77}, {0, 0, 1}});  // Pieces of several strides.
}

#undef DRIVER

}  // namespace
}  // namespace baton::test
