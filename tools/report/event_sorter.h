// Puts any number of events in order of their start, in little memory: sorted runs go to a
// temporary file, and are then merged. A trace needs that, since a thread's events may be written
// long after.
#pragma once

#include "tools/report/trace.h"
#include "tools/system/file_descriptor.h"

namespace baton::tools {

class EventSorter {
 public:
  static constexpr std::size_t events_in_a_run = 1 << 17;  // 4 MiB.

  Result<> add(const Trace::Event& event) {
    run_.push_back(event);
    return run_.size() < events_in_a_run ? Result<>() : write_run();
  }

  // A call comes before device events that start with it.
  Result<> visit_in_order(const std::function<void(const Trace::Event&)>& visit);

 private:
  Result<> write_run();

  std::vector<Trace::Event> run_;
  std::optional<FileDescriptor> file_;
  std::uint64_t written_ = 0;  // Events.
};

}  // namespace baton::tools
