#include "test/table/stage.h"

#include <cstdlib>
#include <cstring>

namespace baton::test {
namespace {

using scheduler::expect;

void expect_unlocked() {
  expect(!scheduler::is_table_locked(), "the driver is called with the table locked");
}

template <class T>
void expect_success(const Result<T>& result) {
  if (!result) expect(false, result.error().message.c_str());
}

class LazyQueue final : public v2::Queue {
 public:
  explicit LazyQueue(bool runs_in_submit) : runs_in_submit_(runs_in_submit) {}

  Result<v2::Ticket> submit(const v2::Batch& batch) override {
    expect_unlocked();
    uploads_.assign(batch.uploads.begin(), batch.uploads.end());
    launch_ = batch.launch ? *batch.launch : Launch();
    downloads_.assign(batch.downloads.begin(), batch.downloads.end());
    ++last_.number;
    if (runs_in_submit_) BATON_TRY(wait(last_));
    return last_;
  }

  Result<> wait(v2::Ticket /*ticket*/) override {
    scheduler::step();
    run(uploads_);
    if (const auto* body = static_cast<const Actor::Body*>(launch_.kernel))
      body->run(launch_.arguments);
    run(downloads_);
    return {};
  }

  Result<> wait_for_uploads(v2::Ticket ticket) override {
    expect_unlocked();
    if (ticket == last_) run(uploads_);
    return {};
  }

  Result<bool> poll(v2::Ticket /*ticket*/) override { return false; }
  v2::BatchTimes times(v2::Ticket /*ticket*/) override { return {}; }
  void* native_handle() override { return nullptr; }

 private:
  static void run(std::vector<Copy>& copies) {
    for (const Copy& copy : copies) std::memcpy(copy.to, copy.from, copy.size);
    copies.clear();
  }

  const bool runs_in_submit_;
  v2::Ticket last_;
  std::vector<Copy> uploads_, downloads_;
  Launch launch_;
};

class LazyDevice final : public v2::Device {
 public:
  LazyDevice(Copying copying, std::size_t capacity) : copying_(copying), room_(capacity) {}

  Result<void*> allocate(MemoryKind /*kind*/, std::size_t size, std::size_t alignment) override {
    expect_unlocked();
    if (size > room_) return fail(ErrorKind::out_of_resources, "the device is full");
    room_ -= size;
    return std::aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
  }

  void release(MemoryKind /*kind*/, void* address, std::size_t size) override {
    expect_unlocked();
    if (during_next_release) std::exchange(during_next_release, nullptr)();
    room_ += size;
    std::free(address);
  }

  void* find_pinned(const void* host, std::size_t /*size*/) override {
    expect_unlocked();
    return const_cast<void*>(host);
  }

  Result<std::unique_ptr<v2::Queue>> create_queue(QueueUse /*use*/) override {
    expect_unlocked();
    return std::make_unique<LazyQueue>(copying_ == Copying::on_the_caller);
  }

  Routes routes() const override { return {}; }
  NativeHandles native_handles() override { return {}; }
  Result<void*> lock(void* /*host*/, std::size_t /*size*/) override { return fail("it cannot"); }
  void unlock(void* /*host*/) override {}
  Result<bool> reach(v2::Device& /*owner*/, const void* /*address*/) override { return false; }
  Result<std::unique_ptr<Module>> load(Image /*image*/) override { return fail("it cannot"); }

 private:
  const Copying copying_;
  std::size_t room_;
};

}  // namespace

std::unique_ptr<DeviceContext> open_lazy_device(Copying copying, std::size_t capacity,
                                                std::size_t cached_bytes) {
  static PinTable pins;
  static std::list<Settings> all_settings;
  Settings& chosen = all_settings.emplace_back();
  chosen.thresholds.cached_bytes = cached_bytes;
  if (copying == Copying::direct) chosen.thresholds.pinned_probe_bytes = 1;
  return std::make_unique<DeviceContext>(
      std::make_unique<LazyDevice>(copying, capacity),
      DeviceInfo{.runs_in_submit = copying == Copying::on_the_caller}, v2::DeviceProperties{}, pins,
      chosen);
}

Actor::Actor(MappingTable& table, DeviceContext& device)
    : claim_(table, *this),
      job_(device),
      mapping_(claim_, device.memory(MemoryKind::device), job_) {}

void Actor::start(ConstructKind kind, std::initializer_list<Clause> clauses) {
  constexpr std::size_t max_clauses = 4;
  std::array<void*, max_clauses> bases, begins;
  std::array<std::int64_t, max_clauses> sizes;
  std::array<std::uint64_t, max_clauses> types;
  std::size_t count = 0;
  for (const Clause& clause : clauses) {
    bases.at(count) = clause.base;
    begins[count] = clause.begin;
    sizes[count] = static_cast<std::int64_t>(clause.size);
    types[count++] = clause.type;
  }
  const Result<Lateness> begun =
      mapping_.begin(kind, {count, bases.data(), begins.data(), sizes.data(), types.data()}, {});
  expect_success(begun);
  if (!begun) scheduler::step_when([] { return false; });
  if (kind == ConstructKind::region) job_.launch = {&body_, mapping_.arguments()};
  is_running_ = true;
  expect_success(job_.start());
}

bool Actor::wait_for_step() {
  if (job_.in_flight()) expect_success(job_.wait_for_batch());
  while (!job_.in_flight()) {
    if (mapping_.end()) {
      mapping_.clear();
      is_running_ = false;
      return true;
    }
    expect_success(job_.start());
  }
  return false;
}

void Actor::data(ConstructKind kind, std::initializer_list<Clause> clauses) {
  start(kind, clauses);
  while (!wait_for_step()) continue;
}

void Actor::region(std::initializer_list<Clause> clauses, std::function<void(Arguments)> kernel) {
  body_.run = std::move(kernel);
  data(ConstructKind::region, clauses);
}

void Actor::parked_region(std::initializer_list<Clause> clauses,
                          std::function<void(Arguments)> kernel) {
  body_.run = std::move(kernel);
  parked_data(ConstructKind::region, clauses);
}

void Actor::parked_data(ConstructKind kind, std::initializer_list<Clause> clauses) {
  start(kind, clauses);
  Transaction(claim_).park();
}

void Actor::finish_parked() {
  const auto unparked = try_unpark();
  expect(unparked != Transaction::Unparked::attended_by_another, "a construct was left attended");
  expect((unparked == Transaction::Unparked::taken) == is_running_,
         "a parked construct is mistaken about having retired");
  while (is_running_) wait_for_step();
}

}  // namespace baton::test
