// The trace that LIBOMPTARGET_PROFILE asks for; docs/trace.md gives the format. Any thread may
// record.
//
// Threads are dealt to a fixed number of buffers, which hold finished text. So memory is bounded,
// and no event depends on its thread or its library staying around.
//
// A signal handler may call exit() or offload while its thread is in the middle of recording. So
// nobody ever waits for a buffer: a thread that finds its own in use moves to another, and the
// finished part of a buffer can be written out by anyone.
#pragma once

#include <optional>

#include "common/engine/job.h"
#include "runtime/observe/site.h"
#include "runtime/observe/trace_file.h"

namespace baton::observe {

struct EventFacts {
  std::optional<std::uint32_t> queue;
  std::uint32_t left_by_thread = 0;  // Not 0 if it ran on in the background.
  std::size_t bytes_to = 0;
  std::size_t bytes_from = 0;
  std::size_t allocations = 0;
  std::size_t untimed_phases = 0;
  Job::Costs costs;
};

struct DeviceQueue {
  const ObservedDevice* device;
  std::uint32_t number;
  bool is_lane;
};

struct DeviceEvent {
  DeviceQueue queue;
  TimedPhase::Kind kind;
  v2::Interval time;
  std::size_t bytes = 0;
  const Launch* launch = nullptr;  // Of a kernel that has a grid.
};

struct Event {
  Time start;
  EventFacts facts;
  std::span<const DeviceEvent> on_devices;  // In order of time.
};

class Profile {
 public:
  // Opens the file, if the setting names one, or ends the program. Later calls do nothing.
  static void start();

  // Null if there is no profile. Never destroyed.
  static Profile* current() { return current_.load(std::memory_order_acquire); }

  static std::uint32_t thread_id();

  // When the calling thread last finished opening a device or loading an image.
  static Time end_of_setup();

  // The event ends now.
  void record(const Site& site, std::span<const SiteItem> items, const Event& event);
  void record_setup(const Site& site, Time start);

 private:
  class Buffer;

  explicit Profile(bool is_forked_child);
  Buffer& buffer_at(std::size_t turn);
  Buffer& claim_buffer();
  void flush(TraceFile::Writer& writer);
  static void begin_exit();
  [[gnu::destructor]] static void finish();
  static void warn_if_expected();
  static void restart_in_child();

  static constinit inline std::atomic<Profile*> current_ = nullptr;
  static constinit inline std::atomic<bool> has_started_ = false;
  static const pid_t loading_process_;  // Any other is a child that it has forked.

  const pid_t process_;
  TraceFile file_;
  std::atomic<bool> writes_at_once_;
  std::atomic<std::uint32_t> site_count_ = 0;
  std::atomic<std::uint64_t> next_flow_ = 1;
  std::atomic<std::size_t> next_turn_ = 0;
  std::array<std::atomic<Buffer*>, 64> buffers_ = {};
};

}  // namespace baton::observe
