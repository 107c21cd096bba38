// One process's trace on disk. Any thread may append, also from a signal handler.
//
// Every write ends with the closing brackets, and the next one overwrites them. So the file is
// whole JSON unless the process is killed in the middle of a write.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <mutex>
#include <string>

#include "common/base/no_cancellation.h"
#include "runtime/observe/observer.h"

namespace baton::observe {

class TraceFile {
 public:
  // Holds the file's lock. Meanwhile its thread takes no signal and cannot be cancelled, so a
  // handler that needs the lock never waits for the very code that it has interrupted.
  class Writer {
   public:
    explicit Writer(TraceFile& file);
    Writer(const Writer&) = delete;
    ~Writer();

    // Each event starts with a comma. Opens the file if need be. After a failure, which it
    // reports, it drops all events.
    void append(std::string_view events);

    // Says in the file that it lacks no event: from now on, nothing stays in a buffer.
    void mark_complete();

    // Drops what other threads append from now on: the end of the process would cut it short.
    void shut_out_other_threads();

   private:
    TraceFile& file_;
    sigset_t signals_blocked_before_;
    NoCancellation no_cancellation_;
  };

  // The pattern is LIBOMPTARGET_PROFILE's. A forked child never takes its parent's file, and
  // buffers nothing.
  TraceFile(std::string pattern, bool is_forked_child);
  TraceFile(const TraceFile&) = delete;

  // Events count their time from here.
  Time origin() const { return origin_; }

  Result<> open();

  // For a forked child, which must not touch the lock.
  void close_inherited();

 private:
  Result<std::string> choose_path() const;
  Result<bool> try_to_claim(const std::string& path);
  Result<> reopen_if_closed();
  Result<> write(std::string_view text);
  std::string header() const;

  const std::string pattern_;
  const bool is_forked_child_;
  const Time origin_ = now();
  const std::chrono::system_clock::time_point wall_origin_ = std::chrono::system_clock::now();

  std::mutex mutex_;
  std::string path_;
  std::string absolute_path_;
  std::pair<dev_t, ino_t> identity_;
  int descriptor_ = -1;    // Stays open until the process ends.
  std::int64_t size_ = 0;  // Without the closing brackets.
  bool is_complete_;
  bool has_failed_ = false;
  pid_t only_thread_ = 0;  // Not 0 once the others are shut out.
};

}  // namespace baton::observe
