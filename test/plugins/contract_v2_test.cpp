// Holds every plugin to what version 2 of the contract adds: tickets, many batches in flight,
// predecessors, upload marks, fills, alignment and times. A version 1 plugin is here behind the
// adapter, which carries one batch at a time.
#include <algorithm>
#include <atomic>
#include <cstring>
#include <random>
#include <thread>

#include "test/plugins/contract.h"

namespace baton::test {
namespace {

// A kernel that runs until it is released, and so keeps all that follows it in flight.
class Gate {
 public:
  explicit Gate(Rig& rig)
      : released_(rig.allocate<std::uint32_t>(MemoryKind::pinned, 1)),
        argument_(word(released_)),
        launch{rig.kernel("hold"), {&argument_, 1}} {
    *released_ = 0;
  }
  ~Gate() { release(); }

  void release() { __atomic_store_n(released_, 1, __ATOMIC_RELEASE); }

 private:
  std::uint32_t* released_;
  Word argument_;

 public:
  const Launch launch;
};

// Batches of random shapes, each of which takes two words from where the one before it left them
// and leaves them somewhere new. The words come out right only if every batch ran in its turn.
class Chain {
 public:
  Chain(Rig& rig, std::size_t links, std::vector<Route> routes, unsigned seed)
      : routes_(std::move(routes)),
        random_(seed + 1),
        add_(rig.kernel("add")),
        first_on_host_(rig.allocate<Word>(MemoryKind::pinned, 2 * (links + 1))),
        first_on_device_(rig.allocate<Word>(MemoryKind::device, 4 * links)),
        links_(links) {
    restart();
  }

  // The same shapes again, with other words.
  void restart() {
    shapes_ = random_;
    links_made_ = 0;
    place_ = first_on_host_;
    is_on_host_ = true;
    free_on_host_ = first_on_host_ + 2;
    free_on_device_ = first_on_device_;
    expected_ += 1000;
    std::fill_n(first_on_host_, 2 * (links_ + 1), 0);
    place_[0] = expected_;
    place_[1] = expected_ + 1;
  }

  bool is_finished() const { return links_made_ == links_; }

  // Valid until the next call. The last link leaves the words on the host.
  Batch next() {
    const bool is_last = ++links_made_ == links_;
    Batch batch;
    if (is_on_host_ && shapes_() % 4 != 0) batch.uploads = move_to(free_on_device_, uploads_);
    if (!is_on_host_ && shapes_() % 2 != 0) {
      arguments_ = {word(free_on_device_), word(place_), 2, 7};
      launch_ = {add_, arguments_};
      batch.launch = &launch_;
      place_ = std::exchange(free_on_device_, free_on_device_ + 2);
      expected_ += 7;
    }
    if (!is_on_host_ && (is_last || shapes_() % 2 != 0))
      batch.downloads = move_to(free_on_host_, downloads_);
    return batch;
  }

  bool is_right() const { return place_[0] == expected_ && place_[1] == expected_ + 1; }

 private:
  // In one copy or in two.
  std::span<const Copy> move_to(Word*& free, std::array<Copy, 2>& copies) {
    const std::size_t count = 1 + shapes_() % 2;
    for (std::size_t i = 0; i < count; ++i)
      copies[i] = {free + i, place_ + i, 2 * sizeof(Word) / count,
                   routes_[shapes_() % routes_.size()]};
    place_ = std::exchange(free, free + 2);
    is_on_host_ = !is_on_host_;
    return std::span(copies).first(count);
  }

  const std::vector<Route> routes_;
  const std::mt19937 random_;
  const Kernel* const add_;
  Word* const first_on_host_;
  Word* const first_on_device_;
  const std::size_t links_;

  std::mt19937 shapes_;
  std::size_t links_made_ = 0;
  Word* place_ = nullptr;
  bool is_on_host_ = true;
  Word* free_on_host_ = nullptr;
  Word* free_on_device_ = nullptr;
  Word expected_ = 0;

  std::array<Copy, 2> uploads_, downloads_;
  std::array<Word, 4> arguments_{};
  Launch launch_;
};

class ContractV2 : public ContractFixture {
 protected:
  std::size_t batches_in_flight() const { return rig->plugin->properties(0).batches_in_flight; }

  // Whether `submit` returns while an earlier batch is still running.
  bool queues_ahead() const { return !rig->infos[0].runs_in_submit && batches_in_flight() > 1; }

  // The driver may wait inside a pageable copy.
  std::vector<Route> asynchronous_routes() const {
    std::vector<Route> kept = routes;
    if (rig->is_simulated()) std::erase(kept, Route::pageable);
    return kept;
  }

  static unsigned seed() {
    const char* setting = std::getenv("BATON_SIM_SEED");
    return setting ? std::stoi(setting) : 0;
  }

  Chain make_chain(std::size_t links, unsigned variant = 0) {
    return {*rig, links, asynchronous_routes(), 100 * seed() + variant};
  }

  std::int64_t waits() const { return rig->is_simulated() ? rig->counter("waits") : 0; }

  void expect_exact_fills();
};

// The examples may carry any number of batches, start a thread for each, and have no clock.
using ContractV2BuiltIn = ContractV2;
// For the plugins that queue ahead: on the others, no batch waits in a queue.
using ContractV2Ahead = ContractV2;

TEST_P(ContractV2BuiltIn, AQueueCarries64Batches) { EXPECT_EQ(batches_in_flight(), 64); }

TEST_P(ContractV2, TicketsRiseAndStayCompleted) {
  EXPECT_TRUE(must(rig->queue->poll({})));
  must(rig->queue->wait({}));
  Chain chain = make_chain(100);
  std::vector<Ticket> tickets{Ticket{}};
  while (!chain.is_finished()) {
    const Ticket ticket = must(rig->queue->submit(chain.next()));
    EXPECT_GT(ticket, tickets.back());
    tickets.push_back(ticket);
  }
  must(rig->queue->wait(tickets.back()));
  EXPECT_TRUE(chain.is_right());
  const auto waits_before = waits();
  for (const Ticket ticket : tickets) {
    EXPECT_TRUE(must(rig->queue->poll(ticket)));
    must(rig->queue->wait(ticket));
  }
  EXPECT_EQ(waits(), waits_before);
}

TEST_P(ContractV2Ahead, AFullQueueOfBatchesRunsInOrderWithOneWait) {
  for (unsigned variant = 0; variant < 3; ++variant) {
    Chain chain = make_chain(batches_in_flight() - 1, variant);
    Gate gate(*rig);
    const auto waits_before = waits();
    Ticket last = must(rig->queue->submit({.launch = &gate.launch}));
    while (!chain.is_finished()) last = must(rig->queue->submit(chain.next()));
    EXPECT_FALSE(must(rig->queue->poll(last)));
    gate.release();
    must(rig->queue->wait(last));
    EXPECT_TRUE(chain.is_right());
    EXPECT_EQ(waits() - waits_before, rig->is_simulated() ? 1 : 0);
  }
}

TEST_P(ContractV2Ahead, AWaitCoversNoLaterBatch) {
  for (const Route route : asynchronous_routes()) {
    AddBatch add(*rig, 1, {&route, 1}, {&route, 1});
    Gate gate(*rig);
    const Ticket first = must(rig->queue->submit(add.next()));
    const Ticket second = must(rig->queue->submit({.launch = &gate.launch}));
    must(rig->queue->wait(first));
    EXPECT_TRUE(add.is_right());
    EXPECT_FALSE(must(rig->queue->poll(second)));
  }
}

TEST_P(ContractV2BuiltIn, AWarmChainAllocatesNothing) {
  AddBatch add(*rig, 2, asynchronous_routes(), asynchronous_routes());
  const Batch batch = add.next();
  const auto run_chain = [&] {
    Ticket last;
    for (int link = 0; link < 80; ++link) last = must(rig->queue->submit(batch));
    must(rig->queue->wait(last));
  };
  run_chain();
  const auto before = heap_allocations();
  run_chain();
  EXPECT_EQ(heap_allocations(), before);
  if (!rig->is_simulated()) return;
  const Counts none{{"allocations", 0}, {"signals_created", 0}, {"queues_created", 0}};
  EXPECT_EQ(rig->count(none, run_chain), none);
}

TEST_P(ContractV2, DestroyingAQueueWaitsForItsBatches) {
  Chain chain = make_chain(10);
  while (!chain.is_finished()) must(rig->queue->submit(chain.next()));
  rig->queue = nullptr;
  EXPECT_TRUE(chain.is_right());
}

TEST_P(ContractV2, AChainHopsBetweenQueuesAndTheDeviceDoesTheWaiting) {
  const std::array queues{rig->create_queue(), rig->create_queue(), rig->create_queue()};
  Chain chain = make_chain(std::max<std::size_t>(2 * batches_in_flight(), 16));
  // The second round uses again what the first one's batches left behind.
  for (int round = 0; round < 2; ++round, chain.restart()) {
    Gate gate(*rig);
    if (!queues_ahead()) gate.release();
    const auto waits_before = waits();
    v2::Predecessor last{rig->queue.get(), must(rig->queue->submit({.launch = &gate.launch}))};
    for (std::size_t link = 0; !chain.is_finished(); ++link) {
      Batch batch = chain.next();
      batch.after = {&last, 1};
      Queue* queue = queues[link % queues.size()].get();
      last = {queue, must(queue->submit(batch))};
    }
    EXPECT_EQ(waits(), waits_before);
    gate.release();
    must(last.queue->wait(last.ticket));
    EXPECT_TRUE(chain.is_right());
    for (const auto& queue : queues) must(queue->submit_and_wait({}));
  }
}

TEST_P(ContractV2, ABatchFollowsManyPredecessors) {
  constexpr std::size_t count = 7;  // More than an HSA barrier or engine copy can name.
  auto* source = rig->allocate<Word>(MemoryKind::pinned, count);
  auto* result = rig->allocate<Word>(MemoryKind::pinned, count);
  auto* on_device = rig->allocate<Word>(MemoryKind::device, count);
  std::array<std::unique_ptr<Queue>, count> queues;
  for (auto& queue : queues) queue = rig->create_queue();
  Word first = 0;
  for (const Route up : routes)
    for (const Route down : routes) {
      std::iota(source, source + count, first += count);
      std::vector<v2::Predecessor> predecessors;
      for (std::size_t i = 0; i < count; ++i) {
        const Copy upload{on_device + i, source + i, sizeof(Word), up};
        predecessors.push_back(
            {queues[i].get(), must(queues[i]->submit({.uploads = {&upload, 1}}))});
      }
      const Copy download{result, on_device, count * sizeof(Word), down};
      rig->run({.downloads = {&download, 1}, .after = predecessors});
      EXPECT_EQ(std::vector(result, result + count), counting_from(first, count));
    }
}

// The follower sees each ticket in any state: in flight, just retired, or long gone.
TEST_P(ContractV2, OthersFollowAndAwaitUploadsWhileTheQueuesUserIsAtWork) {
  constexpr std::size_t count = 40;
  const auto offered = asynchronous_routes();
  auto* source = rig->allocate<Word>(MemoryKind::pinned, count);
  auto* result = rig->allocate<Word>(MemoryKind::pinned, count);
  auto* on_device = rig->allocate<Word>(MemoryKind::device, count);
  std::iota(source, source + count, 1);
  const Launch launch{rig->kernel("count")};
  std::array<std::atomic<Ticket>, count> tickets;

  const auto other = rig->create_queue();
  std::jthread follower([&] {
    for (std::size_t i = 0; i < count; ++i) {
      tickets[i].wait({});
      const v2::Predecessor predecessor{rig->queue.get(), tickets[i]};
      const Copy download{result + i, on_device + i, sizeof(Word), offered[i / 2 % offered.size()]};
      Batch batch{.downloads = {&download, 1}};
      if (i % 2 == 0)
        batch.after = {&predecessor, 1};
      else
        must(rig->queue->wait_for_uploads(predecessor.ticket));
      must(other->submit_and_wait(batch));
    }
  });
  for (std::size_t i = 0; i < count; ++i) {
    const Copy upload{on_device + i, source + i, sizeof(Word), offered[i / 4 % offered.size()]};
    tickets[i] = must(rig->queue->submit({.uploads = {&upload, 1},
                                          .launch = i % 5 == 0 ? nullptr : &launch,
                                          .marks_uploads = true}));
    tickets[i].notify_one();
    if (i % 3 == 0) must(rig->queue->wait(tickets[i]));
  }
  follower.join();
  EXPECT_EQ(std::vector(result, result + count), counting_from(1, count));
}

TEST_P(ContractV2Ahead, AWaitForUploadsDoesNotWaitForTheKernel) {
  auto* source = rig->allocate<Word>(MemoryKind::pinned, 2);
  auto* result = rig->allocate<Word>(MemoryKind::pinned, 3);
  const auto other = rig->create_queue();
  for (const Route first : routes)
    for (const Route second : routes)
      for (const bool fills : {false, true}) {
        auto* on_device = rig->allocate<Word>(MemoryKind::device, 3);
        std::iota(source, source + 2, word(on_device));
        const Copy uploads[] = {{on_device, source, 8, first},
                                {on_device + 1, source + 1, 8, second}};
        const v2::Fill clear{on_device + 2, 8, std::byte{0}};  // New memory may hold anything.
        must(other->submit_and_wait({.fills = {&clear, 1}}));
        const v2::Fill fill{on_device + 2, 8, std::byte{0xff}};
        Gate gate(*rig);
        const Ticket ticket = must(rig->queue->submit({.uploads = uploads,
                                                       .fills = {&fill, fills ? 1U : 0U},
                                                       .launch = &gate.launch,
                                                       .marks_uploads = true,
                                                       .records_times = fills}));
        must(rig->queue->wait_for_uploads(ticket));
        const Copy download{result, on_device, 24};
        must(other->submit_and_wait({.downloads = {&download, 1}}));
        EXPECT_EQ(std::vector(result, result + 2), counting_from(word(on_device), 2));
        EXPECT_EQ(result[2] == ~Word{0}, fills);
        EXPECT_FALSE(must(rig->queue->poll(ticket)));
        gate.release();
        must(rig->queue->wait(ticket));
      }
}

void ContractV2::expect_exact_fills() {
  std::vector<std::pair<std::size_t, std::size_t>> offsets_and_sizes;
  std::size_t total = 0;
  for (const std::size_t size : {1, 15, 16, 17, 47, 4095, 4097, 9000})
    for (const std::size_t gap : {1, 2, 12}) {
      offsets_and_sizes.emplace_back(total + gap, size);
      total += gap + size;
    }
  // Beyond the pattern from which engines copy a fill.
  if (!rig->device->routes().kernel) {
    offsets_and_sizes.emplace_back(total + 1, (1 << 20) + 5);
    total += (1 << 20) + 6;
  }
  total += 16;

  auto* pinned = rig->allocate(MemoryKind::pinned, total);
  auto* on_device = rig->allocate(MemoryKind::device, total);
  std::memset(pinned, 0xee, total);
  std::vector<std::byte> expected(pinned, pinned + total);
  std::vector<v2::Fill> fills;
  for (const auto& [offset, size] : offsets_and_sizes) {
    fills.push_back({on_device + offset, size, static_cast<std::byte>(fills.size() * 11)});
    std::fill_n(&expected[offset], size, fills.back().value);
  }
  const Copy upload{on_device, pinned, total, routes.front()};
  const Copy download{pinned, on_device, total, routes.front()};
  must(rig->queue->submit({.uploads = {&upload, 1}}));
  rig->run({.fills = fills, .downloads = {&download, 1}});
  EXPECT_EQ(std::memcmp(pinned, expected.data(), total), 0);
}

TEST_P(ContractV2, FillsSetExactlyTheNamedBytes) {
  expect_exact_fills();
  if (!rig->device->routes().kernel) return;
  open({.copy_kernels = false});
  expect_exact_fills();
}

TEST_P(ContractV2, AllocationsHaveTheAlignmentAskedFor) {
  auto* pinned = rig->allocate<Word>(MemoryKind::pinned, 2);
  for (const auto kind : {MemoryKind::device, MemoryKind::pinned, MemoryKind::shared})
    for (const std::size_t alignment : {512, 8192, 2 << 20})
      for (const std::size_t count : {1, 700}) {
        auto* words = rig->allocate<Word>(kind, count, alignment);
        EXPECT_EQ(word(words) % alignment, 0);
        pinned[0] = word(words);
        const std::array arguments{word(words + count - 1), word(pinned), Word{1}, Word{1}};
        rig->run(Launch{rig->kernel("add"), arguments});
        EXPECT_EQ(kind == MemoryKind::device ? read_words(*rig, words + count - 1, 1).front()
                                             : words[count - 1],
                  word(words) + 1);
      }
}

// Only the order of the times is checked. A hostile driver may spoil those of engine copies.
TEST_P(ContractV2BuiltIn, TimedBatchesHaveAnIntervalForEachPhase) {
  using Clock = std::chrono::steady_clock;
  const bool may_spoil_copies = seed() != 0;
  const std::size_t count = batches_in_flight();
  Chain chain = make_chain(count);
  std::vector<std::pair<Ticket, std::array<bool, 3>>> expected;
  const auto before = Clock::now();
  while (!chain.is_finished()) {
    Batch batch = chain.next();
    const bool timed = batch.records_times = expected.size() % 4 != 0;
    batch.marks_uploads = expected.size() % 3 == 0;
    expected.push_back({must(rig->queue->submit(batch)),
                        {timed && !batch.uploads.empty(), timed && batch.launch,
                         timed && !batch.downloads.empty()}});
  }
  must(rig->queue->wait(expected.back().first));
  const auto after = Clock::now();
  EXPECT_TRUE(chain.is_right());

  for (const auto& [ticket, has_phase] : expected) {
    const v2::BatchTimes times = rig->queue->times(ticket);
    const std::array phases{times.uploads, times.launch, times.downloads};
    auto earliest = before;
    for (std::size_t i = 0; i < phases.size(); ++i) {
      if (!phases[i] && i != 1 && may_spoil_copies) continue;
      ASSERT_EQ(phases[i].has_value(), has_phase[i]) << "ticket " << ticket.number << ", " << i;
      if (!phases[i]) continue;
      EXPECT_TRUE(earliest <= phases[i]->start && phases[i]->start <= phases[i]->end &&
                  phases[i]->end <= after);
      earliest = phases[i]->end;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Plugins, ContractV2, every_plugin, plugin_name);
INSTANTIATE_TEST_SUITE_P(Plugins, ContractV2BuiltIn, built_in_plugins, plugin_name);
INSTANTIATE_TEST_SUITE_P(Plugins, ContractV2Ahead, testing::Values("amdgpu", "cuda", "example"),
                         plugin_name);

}  // namespace
}  // namespace baton::test
