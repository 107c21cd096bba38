// Follows one device through a trace, and finds when it was idle and whose doing that was.
//
// Idle time inside calls is the runtime's overhead, and calls that are under way together share it
// equally. A nowait construct is under way only until its last device event begins: it may retire
// much later, when the program next looks.
#pragma once

#include <queue>
#include <unordered_map>

#include "tools/report/trace.h"

namespace baton::tools {

class DeviceUse {
 public:
  // Fills in the device's times, and the sites' `overhead` and `idle_before`.
  DeviceUse(Trace::Device& device, std::span<Trace::Site> sites) : device_(device), sites_(sites) {}

  // Takes the device's calls and device events, in order of their start.
  void add(const Trace::Event& event, bool is_in_background);
  void finish() { advance_to(end_of_all_); }

 private:
  struct OpenCall {
    std::int64_t end;
    std::uint32_t site;
    std::uint32_t background_call;  // Its key in `in_background_`, or 0.
    double share_at_start;

    bool operator>(const OpenCall& other) const { return end > other.end; }
  };

  void add_device_event(const Trace::Event& event);
  void advance_to(std::int64_t time);
  void pass_time_until(std::int64_t time);
  void close(const OpenCall& call);

  Trace::Device& device_;
  std::span<Trace::Site> sites_;
  std::optional<std::int64_t> now_;
  std::int64_t end_of_all_ = 0;
  std::int64_t busy_until_ = 0;
  std::int64_t in_kernel_until_ = 0;
  std::optional<Trace::Event> last_to_end_;  // Of the device events so far.

  std::priority_queue<OpenCall, std::vector<OpenCall>, std::greater<>> by_end_;
  std::unordered_map<std::uint32_t, OpenCall> in_background_;
  std::size_t calls_under_way_ = 0;
  double share_ = 0;  // The overhead of a call that had been under way all along.
};

}  // namespace baton::tools
