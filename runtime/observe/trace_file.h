// One process's trace on disk. Any thread may append.
//
// Every write ends with the closing brackets, and the next one overwrites them. So the file is
// whole JSON at all times, however the process ends.
#pragma once

#include <sys/types.h>

#include <mutex>
#include <string>

#include "baton/result.h"
#include "runtime/observe/hooks.h"

namespace baton::observe {

class TraceFile {
 public:
  // The pattern is LIBOMPTARGET_PROFILE's. A forked child never takes its parent's file.
  TraceFile(std::string pattern, bool is_forked_child);
  TraceFile(const TraceFile&) = delete;

  // Events count their time from here.
  Time origin() const { return origin_; }

  Result<> open();

  // Each event starts with a comma. Opens the file if need be. After a failure, which it reports,
  // it drops all events.
  void append(std::string_view events);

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
  bool has_failed_ = false;
};

}  // namespace baton::observe
