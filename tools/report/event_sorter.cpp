#include "tools/report/event_sorter.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "tools/report/wording.h"

namespace baton::tools {
namespace {

constexpr auto starts_earlier = [](const Trace::Event& one, const Trace::Event& other) {
  return std::pair(one.start, one.phase) < std::pair(other.start, other.phase);
};

const char* temporary_folder() {
  const char* folder = std::getenv("TMPDIR");
  return folder && *folder ? folder : "/tmp";
}

Failure temporary_file_failure() {
  return fail("is long, and needs a temporary file in {} (set TMPDIR to move it): {}",
              printable(temporary_folder()), std::strerror(errno));
}

// What is left of one run in the file.
struct RunCursor {
  std::uint64_t next_in_file = 0;
  std::uint64_t end_in_file = 0;
  std::vector<Trace::Event> at_hand;  // The earliest is last.

  Result<> refill(int file) {
    constexpr std::uint64_t events_in_a_read = 256;
    at_hand.resize(std::min(events_in_a_read, end_in_file - next_in_file));
    const std::size_t bytes = std::span(at_hand).size_bytes();
    if (std::cmp_not_equal(pread(file, at_hand.data(), bytes, next_in_file * sizeof(Trace::Event)),
                           bytes))
      return temporary_file_failure();
    next_in_file += at_hand.size();
    std::ranges::reverse(at_hand);
    return {};
  }
};

}  // namespace

Result<> EventSorter::write_run() {
  if (!file_) {
    std::string path = fmt::format("{}/baton-report-XXXXXX", temporary_folder());
    if (!file_.emplace(mkostemp(path.data(), O_CLOEXEC))) return temporary_file_failure();
    unlink(path.c_str());
  }
  std::ranges::sort(run_, starts_earlier);
  for (auto rest = std::as_bytes(std::span(run_)); !rest.empty();) {
    const ssize_t count = write(file_->get(), rest.data(), rest.size());
    if (count <= 0) return temporary_file_failure();
    rest = rest.subspan(count);
  }
  written_ += run_.size();
  run_.clear();
  return {};
}

Result<> EventSorter::visit_in_order(const std::function<void(const Trace::Event&)>& visit) {
  if (!file_) {
    std::ranges::sort(run_, starts_earlier);
    for (const Trace::Event& event : run_) visit(event);
    return {};
  }

  BATON_TRY(write_run());
  std::vector<RunCursor> runs;
  for (std::uint64_t first = 0; first < written_; first += events_in_a_run) {
    runs.push_back({first, std::min(first + events_in_a_run, written_)});
    BATON_TRY(runs.back().refill(file_->get()));
  }
  const auto comes_later = [](const RunCursor& one, const RunCursor& other) {
    return starts_earlier(other.at_hand.back(), one.at_hand.back());
  };
  std::ranges::make_heap(runs, comes_later);
  while (!runs.empty()) {
    std::ranges::pop_heap(runs, comes_later);
    // Runs seldom overlap, so one is followed for as long as it is ahead of all the others.
    RunCursor& run = runs.back();
    do {
      visit(run.at_hand.back());
      run.at_hand.pop_back();
      if (run.at_hand.empty()) BATON_TRY(run.refill(file_->get()));
    } while (!run.at_hand.empty() && !comes_later(run, runs.front()));
    if (run.at_hand.empty()) {
      runs.pop_back();
    } else {
      std::ranges::push_heap(runs, comes_later);
    }
  }
  return {};
}

}  // namespace baton::tools
