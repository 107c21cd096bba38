#include "sim/kfd/events.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "sim/core/counters.h"
#include "sim/core/failures.h"
#include "sim/core/scheduler.h"
#include "sim/kfd/machine.h"

namespace baton::sim::kfd {
namespace {

// A signal event's id is also its slot in a page of mailboxes. ROCr takes id 0 for none.
constexpr uint32_t kFirstSignalEvent = 1;
constexpr uint32_t kFirstOtherEvent = 0x8000'0000;
constexpr uint32_t kFirstMinorWithAges = 14;

struct Event {
  uint32_t type;
  bool resets_itself;
  bool is_set = false;
  bool is_destroyed = false;
  int sleepers = 0;
  uint64_t age = 1;       // One more than the number of times that it was set.
  kfd_event_data news{};  // What an exception event tells its waiter.
};

using Events = std::map<uint32_t, std::shared_ptr<Event>>;

Events& events() {
  static Events& instance = *new Events;
  return instance;
}

void set(Event& event) {
  // A sleeper uses up an event that resets itself.
  event.is_set = !event.resets_itself || event.sleepers == 0;
  ++event.age;
  scheduler().notify_hosts();
}

void set_all_of_type(uint32_t type, const kfd_event_data& news) {
  for (const auto& [id, event] : events()) {
    if (event->type != type) continue;
    event->news = news;
    set(*event);
  }
}

// One thread's interest in one event. From interface 1.14 on, a caller may pass the age at which
// it last saw a signal event, so that several threads can sleep on it without missing a wake-up.
class EventWatch {
 public:
  EventWatch(std::shared_ptr<Event> event, kfd_event_data& data)
      : event_(std::move(event)), data_(data), first_age_(event_->age), was_set_(event_->is_set) {
    if (event_->resets_itself) event_->is_set = false;
    if (event_->type == KFD_IOC_EVENT_SIGNAL && machine().interface_minor >= kFirstMinorWithAges) {
      std::memcpy(&callers_age_, &data, sizeof callers_age_);
    }
    was_set_ |= callers_age_ != 0 && callers_age_ != first_age_;
  }

  Event& event() const { return *event_; }
  bool has_fired() const { return was_set_ || event_->age != first_age_; }
  bool is_lost() const { return event_->is_destroyed; }
  bool may_have_been_robbed() const { return callers_age_ == 0 && event_->sleepers > 0; }

  void report() const {
    if (!has_fired()) return;
    if (callers_age_ != 0) std::memcpy(&data_, &event_->age, sizeof event_->age);
    if (event_->type != KFD_IOC_EVENT_SIGNAL) {
      std::memcpy(&data_, &event_->news, offsetof(kfd_event_data, kfd_event_data_ext));
    }
  }

 private:
  std::shared_ptr<Event> event_;
  kfd_event_data& data_;
  uint64_t first_age_;
  uint64_t callers_age_ = 0;
  bool was_set_;
};

// Without ages, ROCr can lose a wake-up when it destroys a queue: two of its threads wait for one
// event, and the first to arrive takes what was meant for the second. Our mutex widens that race,
// so the second is sent back early, and ROCr then looks at its signals again.
std::chrono::milliseconds longest_sleep(const std::vector<EventWatch>& watches, uint32_t timeout) {
  constexpr uint32_t kSecondLook = 100;
  const bool is_second = std::ranges::any_of(watches, &EventWatch::may_have_been_robbed);
  // The value for no limit comes to 49 days.
  return std::chrono::milliseconds(is_second ? std::min(timeout, kSecondLook) : timeout);
}

}  // namespace

int create_event(kfd_ioctl_create_event_args& request) {
  const bool is_signal = request.event_type == KFD_IOC_EVENT_SIGNAL;
  uint32_t id = is_signal ? kFirstSignalEvent : kFirstOtherEvent;
  for (auto used = events().find(id); used != events().end() && used->first == id; ++used) ++id;
  if (is_signal) {
    if (id >= KFD_SIGNAL_EVENT_LIMIT || is_exhausted(Failure::Signals)) return ENOSPC;
    request.event_slot_index = id;
  }
  // ROCr has allocated the page of mailboxes itself, and only tests this for 0.
  request.event_page_offset = is_signal ? 1 : 0;
  request.event_id = request.event_trigger_data = id;
  events()[id] = std::make_shared<Event>(Event{request.event_type, request.auto_reset != 0});
  count(Counter::signals_created);
  return 0;
}

int destroy_event(uint32_t id) {
  const auto entry = events().extract(id);
  if (!entry) return EINVAL;
  entry.mapped()->is_destroyed = true;
  count(Counter::signals_destroyed);
  scheduler().notify_hosts();
  return 0;
}

int set_event(uint32_t id) {
  const auto entry = events().find(id);
  if (entry == events().end() || entry->second->type != KFD_IOC_EVENT_SIGNAL) return EINVAL;
  set(*entry->second);
  return 0;
}

int reset_event(uint32_t id) {
  const auto entry = events().find(id);
  if (entry == events().end() || entry->second->type != KFD_IOC_EVENT_SIGNAL) return EINVAL;
  entry->second->is_set = false;
  return 0;
}

int wait_for_events(kfd_ioctl_wait_events_args& request) {
  request.wait_result = KFD_IOC_WAIT_RESULT_FAIL;
  std::vector<EventWatch> watches;
  for (kfd_event_data& data :
       std::span(reinterpret_cast<kfd_event_data*>(request.events_ptr), request.num_events)) {
    const auto entry = events().find(data.event_id);
    if (entry == events().end()) return EINVAL;
    watches.emplace_back(entry->second, data);
  }
  const auto is_lost = [&] { return std::ranges::any_of(watches, &EventWatch::is_lost); };
  const auto has_fired = [&] {
    return request.wait_for_all != 0 ? std::ranges::all_of(watches, &EventWatch::has_fired)
                                     : std::ranges::any_of(watches, &EventWatch::has_fired);
  };
  if (!has_fired() && request.timeout != 0) {
    count(Counter::sleeps);
    const auto limit = longest_sleep(watches, request.timeout);
    for (const EventWatch& watch : watches) ++watch.event().sleepers;
    scheduler().park([&] { return has_fired() || is_lost(); }, limit);
    for (const EventWatch& watch : watches) --watch.event().sleepers;
  }
  if (is_lost()) return EIO;
  request.wait_result = has_fired() ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
  if (has_fired()) std::ranges::for_each(watches, &EventWatch::report);
  return 0;
}

void raise_memory_event(int gpu, uint64_t address) {
  kfd_event_data news{};
  news.memory_exception_data = {.failure = {.NotPresent = 1}, .va = address, .gpu_id = gpu_id(gpu)};
  set_all_of_type(KFD_IOC_EVENT_MEMORY, news);
}

void raise_reset_event(int gpu) {
  kfd_event_data news{};
  news.hw_exception_data = {.reset_type = KFD_HW_EXCEPTION_WHOLE_GPU_RESET,
                            .reset_cause = KFD_HW_EXCEPTION_GPU_HANG,
                            .memory_lost = 1,
                            .gpu_id = gpu_id(gpu)};
  set_all_of_type(KFD_IOC_EVENT_HW_EXCEPTION, news);
}

}  // namespace baton::sim::kfd
