// Those who are watching, as one. Each thread or construct has a set of its own.
#pragma once

#include <algorithm>

#include "runtime/observe/observer.h"

namespace baton::observe {

// The first call opens the profile and starts libomp, whose tool may call back, so hold no lock.
void start();

// The three kinds of observer, each in a file of its own.
std::unique_ptr<Observer> make_profile_observer();
std::unique_ptr<Observer> make_info_observer();
std::unique_ptr<Observer> make_tool_observer();

// What LIBOMPTARGET_INFO asks for, until the program sets other bits.
std::uint32_t info_bits();
void set_info_bits(std::uint32_t bits);

// Whether libomp has loaded an OMPT tool. May be called again, by several threads at once, and from
// the tool's own initializer.
bool connect_tool();
bool has_tool();  // After that: whether there is one, even if it wants none of our events.

class Observers {
 public:
  // Takes on whoever is watching now. False if nobody is.
  bool refresh() {
    if (const unsigned wanted = watching.load(std::memory_order_acquire); wanted != members_)
        [[unlikely]]
      take_on(wanted);
    return is_on();
  }

  bool is_on() const { return members_ != 0; }

  // An OMPT tool and the checker expect all events of an activity on the thread that began it.
  bool need_one_thread() const { return members_ & (tool | checker); }

  bool want_device_times() const {
    return std::ranges::any_of(observers_, &Observer::wants_device_times);
  }

  template <class Event, class... Values>
  void tell(Event event, const Values&... values) {
    for (const auto& observer : observers_) (*observer.*event)(values...);
  }

  // For an event outside any activity.
  template <class Event, class... Values>
  static void tell_once(Event event, const Values&... values) {
    if (Observers observers; observers.refresh()) observers.tell(event, values...);
  }

  enum Member : unsigned { profile = 1, info = 2, tool = 4, checker = 8 };
  static constinit inline std::atomic<unsigned> watching = 0;

 private:
  void take_on(unsigned members);

  unsigned members_ = 0;
  std::vector<std::unique_ptr<Observer>> observers_;
};

}  // namespace baton::observe
