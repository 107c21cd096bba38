#include "test/table/scheduler.h"

#include <ucontext.h>

#include <array>
#include <utility>

#include "runtime/table/monitor.h"

namespace baton::test::scheduler {
namespace {

constexpr std::size_t max_threads = 3;

struct Coroutine {
  ucontext_t context;
  const Thread* body;
  const std::function<bool()>* is_ready;  // Null if it can always go on.
  const Coroutine* twin;                  // An earlier one with the same role, or null.
  bool has_stepped;
  std::array<char, 1 << 17> stack;
};

struct Pick {
  std::size_t taken;
  std::size_t choices;
};

struct {
  std::array<Coroutine, max_threads> coroutines;
  ucontext_t home;
  Coroutine* running = nullptr;
  std::vector<Pick> picks;  // The run repeats these, and then adds its own.
  std::size_t picks_made = 0;
  std::string order;
  std::string fault;
  bool is_locked = false;
  std::size_t notifications = 0;
} world;

// Null if no thread can go on.
Coroutine* pick() {
  std::array<Coroutine*, max_threads> ready{};
  std::size_t count = 0;
  for (Coroutine& each : world.coroutines)
    if (each.body && (!each.twin || each.twin->has_stepped || !each.twin->body) &&
        (!each.is_ready || (*each.is_ready)()))
      ready[count++] = &each;
  if (count == 0) return nullptr;
  if (count > 1 && world.picks_made == world.picks.size()) world.picks.push_back({0, count});
  Coroutine* picked = ready[count > 1 ? world.picks[world.picks_made++].taken : 0];
  picked->has_stepped = true;
  world.order += static_cast<char>('A' + (picked - world.coroutines.data()));
  return picked;
}

void switch_to(Coroutine* next) {
  Coroutine* previous = std::exchange(world.running, next);
  if (previous == next) return;
  swapcontext(previous ? &previous->context : &world.home, next ? &next->context : &world.home);
}

// Until its first step a thread touches nothing that is shared, so that part is no pick.
bool is_starting = false;

void run_body() {
  (*world.running->body)();
  world.running->body = nullptr;
  switch_to(is_starting ? nullptr : pick());
}

void start(Coroutine& coroutine, const Thread& body) {
  getcontext(&coroutine.context);
  coroutine.context.uc_stack = {coroutine.stack.data(), 0, coroutine.stack.size()};
  makecontext(&coroutine.context, run_body, 0);
  coroutine.body = &body;
  coroutine.twin = nullptr;
  coroutine.has_stepped = false;
  switch_to(&coroutine);
}

void pause(const std::function<bool()>* is_ready) {
  Coroutine* self = world.running;
  if (!self) return expect(!is_ready || (*is_ready)(), "a lone thread waits for ever");
  expect(!world.is_locked, "a thread waits for the device with the table locked");
  self->is_ready = is_ready;
  switch_to(is_starting ? nullptr : pick());
}

}  // namespace

Exploration explore(const std::function<void()>& trial) {
  world.picks.clear();
  world.fault.clear();
  for (std::size_t runs = 1;; ++runs) {
    world.picks_made = 0;
    world.order.clear();
    trial();
    if (!world.fault.empty()) return {runs, world.fault + ", in the order " + world.order};
    while (!world.picks.empty() && ++world.picks.back().taken == world.picks.back().choices)
      world.picks.pop_back();
    if (world.picks.empty()) return {runs};
  }
}

bool run_together(const std::vector<Thread>& threads, const std::vector<const void*>& roles) {
  is_starting = true;
  for (std::size_t i = 0; i < threads.size(); ++i) start(world.coroutines.at(i), threads[i]);
  is_starting = false;
  for (std::size_t i = 1; i < roles.size(); ++i)
    if (roles[i] == roles[i - 1]) world.coroutines.at(i).twin = &world.coroutines.at(i - 1);
  switch_to(pick());

  bool all_ended = true;
  for (Coroutine& coroutine : world.coroutines)
    all_ended &= !std::exchange(coroutine.body, nullptr);
  expect(all_ended, "the threads deadlock");
  return all_ended;
}

void step() { pause(nullptr); }
void step_when(const std::function<bool()>& is_ready) { pause(&is_ready); }
bool is_table_locked() { return world.is_locked; }

void expect(bool condition, const char* what_is_wrong) {
  if (!condition && world.fault.empty()) world.fault = what_is_wrong;
}

}  // namespace baton::test::scheduler

namespace baton {

using test::scheduler::world;

void Monitor::lock() {
  test::scheduler::step();
  world.is_locked = true;
}

void Monitor::unlock() { world.is_locked = false; }

void Monitor::wait() {
  unlock();
  test::scheduler::step_when([seen = world.notifications] { return world.notifications != seen; });
  world.is_locked = true;
}

void Monitor::notify_all() { ++world.notifications; }

}  // namespace baton
